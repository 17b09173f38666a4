"""Reading a workspace for an export. Every request is a GET."""

from collections.abc import Iterator
from typing import Any

from airflow_lakeflow.errors import InputError, LakeflowError
from airflow_lakeflow.runs.pages import Json, merged, merged_job

RETRY_SECONDS = 60
"""How long one request is retried. An export can be resumed, so it need not sit out a long outage."""


class RefusedError(Exception):
    """The workspace answers, but will not give this one object."""

    def __init__(self, message: str, *, gone: bool = False) -> None:
        super().__init__(message)
        self.gone = gone


class WorkspaceReader:
    """Uses Databricks' SDK for credentials and retries, and keeps responses raw so that no field is lost."""

    def __init__(self, profile: str | None = None) -> None:
        try:
            from databricks.sdk.core import ApiClient, Config
        except ImportError:
            message = "This command needs Databricks' SDK. Install it with `pip install databricks-sdk`."
            raise InputError.of("no-sdk", message) from None
        try:
            config = Config(profile=profile, retry_timeout_seconds=RETRY_SECONDS)
        except (ValueError, OSError) as error:
            message = f"{error}\nName a --profile, or set DATABRICKS_HOST and its credentials."
            raise InputError.of("no-credentials", message.replace("\n", " ")) from None
        self._client = ApiClient(config)
        self.host: str = config.host
        workspace_id = getattr(config, "workspace_id", None)
        self._headers = {"X-Databricks-Workspace-Id": str(workspace_id)} if workspace_id else {}

    def get(self, path: str, /, **query: Any) -> Json:
        """One response."""
        from databricks.sdk import errors

        try:
            answer = self._client.do("GET", f"/api/{path}", query=query, headers=dict(self._headers))
        except (errors.NotFound, errors.PermissionDenied, errors.BadRequest) as error:
            raise RefusedError(_cause(error), gone=isinstance(error, errors.NotFound)) from None
        except (OSError, ValueError) as error:
            raise self.failure(f"{path} failed: {_cause(error.__cause__ or error)}") from None
        if not isinstance(answer, dict):
            raise self.failure(f"{path} did not answer with an object.")
        return answer

    def failure(self, message: str) -> LakeflowError:
        """The error that stops an export."""
        advice = "Run the same command again to resume."
        return LakeflowError.of("export-failed", f"{self.host}: {message.rstrip('.')}. {advice}")

    def pages(self, path: str, **query: Any) -> Iterator[Json]:
        """Every page of a response."""
        seen = set()
        while True:
            page = self.get(path, **query)
            token = page.pop("next_page_token", None)
            if (page.pop("has_more", False) and not token) or token in seen:
                raise RefusedError(f"{path} has more to give, but no way to the next page.")
            yield page
            if not token:
                return
            seen.add(token)
            query["page_token"] = token

    def job(self, job_id: int) -> Json:
        """A job in full."""
        job = merged_job(list(self.pages("2.2/jobs/get", job_id=job_id)))
        tasks = job["settings"].get("tasks", ())
        keys = {task["task_key"] for task in tasks}
        parents = {edge["task_key"] for task in tasks for edge in task.get("depends_on", ())}
        if len(keys) < len(tasks) or parents - keys:
            raise RefusedError("Its tasks came back incomplete, as when it is edited while it is read.")
        return job

    def run(self, run_id: int) -> Json:
        """A run in full, with the iterations of each for each under that task's `iterations`."""
        run = self._run(run_id, include_history=True)
        for task in run.get("tasks", ()):
            if "for_each_task" in task and task.get("run_id"):
                loop = self._run(task["run_id"], include_resolved_values=True)
                task["iterations"] = loop.get("iterations", [])
        return run

    def _run(self, run_id: int, **query: bool) -> Json:
        return merged(list(self.pages("2.2/jobs/runs/get", run_id=run_id, **query)))


def _cause(error: BaseException) -> str:
    """Without the dump of the request and the configuration that the SDK appends."""
    return str(error).partition("\n")[0].partition(". Config: ")[0][:300]
