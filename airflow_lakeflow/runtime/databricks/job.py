"""One try of `LakeflowRunNowOperator`: start the saved job, find its run again, or repair it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.errors import LakeflowError
from airflow_lakeflow.runs.decode import repairs_of, result_of
from airflow_lakeflow.runtime.context import RunContext, running
from airflow_lakeflow.runtime.databricks.failure_log import report_run
from airflow_lakeflow.runtime.databricks.launch_notes import Note, Notes
from airflow_lakeflow.runtime.databricks.lookups import forget_workspace, saved_job, workspace_of
from airflow_lakeflow.runtime.databricks.tokens import Identity
from airflow_lakeflow.runtime.databricks.waiter import Waiter
from airflow_lakeflow.runtime.schedule.run_trigger import check_one_owner
from airflow_lakeflow.semantics.references.scope import Scope
from airflow_lakeflow.semantics.references.syntax import Reference, substitute
from airflow_lakeflow.semantics.references.values import TaskError, as_text
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.version_compat import fail_task
from airflow_lakeflow.wording import suggest
from airflow_lakeflow.workspace.api_error import ApiError
from airflow_lakeflow.workspace.client import Json
from airflow_lakeflow.workspace.run_watcher import Watch, lasted

if TYPE_CHECKING:
    from airflow_lakeflow.operators.run_now import LakeflowRunNowOperator

_SKIPPED = (State.MAXIMUM_CONCURRENT_RUNS_REACHED, State.EXCLUDED, State.DISABLED)


def run_job(operator: LakeflowRunNowOperator, context: Any, event: Mapping[str, Any] | None = None) -> int:
    """Carry out one try, or the rest of it after a deferral. Returns the run's id."""
    forget_workspace(operator.job)
    if operator.job_id is not None and not str(operator.job_id).strip().isdecimal():
        fail_task(f"job_id is {operator.job_id!r}, which is not a number. For a name, use job_name.")
    if operator.job_id is not None:
        operator.job.job_id = int(operator.job_id)
    operator.job.name = operator.job_name or operator.job.name
    with running(operator, context) as run:
        job_run = _JobRun(run, operator, resumed=bool(event))
        with job_run.waiter.guarded():
            return job_run.finish(job_run.waiter.progress(event) or job_run.begin())


class _JobRun:
    def __init__(self, run: RunContext, operator: LakeflowRunNowOperator, *, resumed: bool) -> None:
        self._run, self._operator, self._log = run, operator, operator.log
        self._client, self._identity = workspace_of(run.job).client, Identity(run, resumed=resumed)
        self.waiter = Waiter(run, self._client, deferrable=run.job.deferrable)
        self._notes = Notes(run, self._identity, self._client, self.waiter)
        self._accepted = {State.SUCCESS} if operator.strict else {State.SUCCESS, State.SUCCESS_WITH_FAILURES}

    def begin(self) -> dict[str, Any]:
        """See to it that this round has its one run or repair, and say what to wait for."""
        note = self._notes.read()
        try:
            if note is None:
                note = self._launch()
            elif not self._notes.is_current(note):
                note = self._after_clear(note)
            elif note.run_id is None:
                note = self._notes.launch(note.request)
            else:
                self._log.info("Re-attaching to run %s.", note.run_id)
        except ApiError as error:
            if not error.refused:
                raise
            raise LakeflowError.of("run-refused", f"Databricks refused the run. {error}") from None
        if note.repairs:
            self._repair(note)
        # Without the note, a further try would replay this round's own token and find only a plain launch.
        forgettable = note.request["idempotency_token"] == self._identity.token() and not note.repairs
        return {"run_id": note.run_id, "repairs": note.repairs, "forgettable": forgettable}

    def finish(self, progress: Mapping[str, Any]) -> int:
        """Wait for the run, and end the task as it ended."""
        limit = self._operator.execution_timeout
        watch = Watch(progress["run_id"], progress["repairs"], limit.total_seconds() if limit else None)
        found = self.waiter.until_ended(watch, dict(progress))
        result = result_of(found)
        assert result
        failures = "".join(f"\n{line}" for line in report_run(self._client, found))
        subject = f"Run {watch.run_id} of {found.get('run_name', self._run.job.key)}"
        if result.state in _SKIPPED:
            fail_task(f"{subject} did no work: Lakeflow skipped it ({result.state}). {result.message}")
        if result.state is State.CANCELED and watch.timeout and lasted(found) >= watch.timeout:
            fail_task(f"{subject} was cancelled at the execution_timeout of {watch.timeout:g} s.")
        if result.state not in self._accepted:
            fail_task(f"{subject} ended {result.state}. {result.message}{failures}")
        if failures:
            self._log.warning("%s ended %s. These tasks failed:%s", subject, result.state, failures)
        if progress["forgettable"]:
            self._notes.delete()
        return watch.run_id

    def _launch(self, request: Json | None = None) -> Note:
        request = request or self._request()
        check_one_owner(self._run, self._client)
        return self._notes.launch(request | {"idempotency_token": self._identity.token()})

    def _after_clear(self, earlier: Note) -> Note:
        """Choose between a repair and a new run, once the earlier run is over."""
        run_id = self._notes.run_id(earlier)
        if run_id is None:
            return self._launch()
        if adopted := self._adopt(earlier, run_id):
            return adopted
        found = self.waiter.end_earlier(run_id)
        result = found and result_of(found)
        if result and result.state in self._accepted:
            return self._launch()
        request, tasks = self._same_request(earlier, found or {}), found.get("tasks", ()) if found else ()
        began = result and result.state not in _SKIPPED and any(task.get("start_time") for task in tasks)
        if found and began and len({task["task_key"] for task in tasks}) > 1:
            return self._notes.write(request, run_id, len(repairs_of(found)) + 1)
        self._log.info("Run %s cannot be repaired, so the job runs anew with the same parameters.", run_id)
        return self._launch(request)

    def _same_request(self, earlier: Note, found: Json) -> Json:
        """The earlier request for the job as it is now, whose defaults may have changed since."""
        job = saved_job(self._run.job)
        current = _defaults(job)
        original = {item["name"]: item.get("default", "") for item in found.get("job_parameters", ())}
        parameters = {name: text for name, text in original.items() if current.get(name, text) != text}
        parameters |= earlier.request.get("job_parameters", {})
        return (
            earlier.request
            | {"job_id": job["job_id"]}
            | ({"job_parameters": parameters} if parameters else {})
        )

    def _adopt(self, earlier: Note, run_id: int) -> Note | None:
        """Follow a run that no try has seen yet, or a repair that a person made in the workspace."""
        try:
            found = self._client.get_run(run_id)
        except ApiError as error:
            if not error.missing:
                raise
            return None
        result, repairs = result_of(found), len(repairs_of(found))
        unseen = earlier.run_id is None and result is None
        repaired = repairs > earlier.repairs and (result is None or result.state in self._accepted)
        return self._notes.write(earlier.request, run_id, repairs) if unseen or repaired else None

    def _repair(self, note: Note) -> None:
        """A repair takes no token, so each request for one follows a look at the run's history."""
        assert note.run_id

        def repair_unless_made() -> None:
            found = self._client.get_run(note.run_id or 0)
            if len(repairs := repairs_of(found)) >= note.repairs:
                return
            check_one_owner(self._run, self._client)
            request = {"run_id": note.run_id, "rerun_all_failed_tasks": True, "rerun_dependent_tasks": True}
            request |= {"latest_repair_id": repairs[-1]["id"]} if repairs else {}
            request |= {name: note.request[name] for name in note.request.keys() & {"job_parameters"}}
            self._log.info("Repairing run %s.", note.run_id)
            self._client.request("POST", "2.2/jobs/runs/repair", request)

        try:
            self._client.patiently(repair_unless_made)
        except ApiError as error:
            if not error.refused:
                raise
            # An earlier request whose answer was lost may have arrived in between.
            if error.missing or len(repairs_of(self._client.get_run(note.run_id))) < note.repairs:
                self._notes.write(note.request, note.run_id, note.repairs - 1)
                message = (
                    f"Run {note.run_id} cannot be repaired now. {error} Clear again, or start a new DAG run."
                )
                raise LakeflowError.of("repair-refused", message) from None

    def _request(self) -> Json:
        run, job = self._run, saved_job(self._run.job)
        defaults = _defaults(job)
        # A value in the conf that equals the spec's default still counts where the saved job has another.
        asked = {name: text for name, text in run.job.parameters.items() if run.conf.get(name) == text}
        given = {name: text for name, text in run.deployed(asked).items() if defaults.get(name, text) != text}
        given |= run.deployed(run.overrides)
        given |= {name: as_text(value) for name, value in (self._operator.parameters or {}).items()}
        for name in sorted(given.keys() - defaults.keys()):
            message = f"Job {job['job_id']} does not declare the parameter {name!r}.{suggest(name, defaults)}"
            raise LakeflowError.of("unknown-parameter", message)
        scope = Scope(0, "", 0, lambda: run.start_time, run.trigger, run.records.facts)
        values = substitute(defaults | given, lambda reference: _trigger_text(scope, reference))
        parameters = {name: text for name, text in values.items() if name in given or text != defaults[name]}
        optional = {"job_parameters": parameters, "only": list(run.only or run.job.only)}
        return {"job_id": job["job_id"]} | {name: value for name, value in optional.items() if value}


def _defaults(job: Json) -> dict[str, str]:
    return {item["name"]: item.get("default", "") for item in job["settings"].get("parameters", ())}


def _trigger_text(scope: Scope, reference: Reference) -> str:
    """Resolve what `run-now` would get wrong, as it knows nothing of what started the DAG run."""
    if reference.path[0] != "backfill" and reference.path[:2] != ("job", "trigger"):
        return reference.text
    try:
        return scope.text(reference)
    except TaskError as error:
        raise LakeflowError.of("bad-reference", str(error)) from None
