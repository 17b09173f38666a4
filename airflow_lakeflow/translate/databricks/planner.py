"""What a job needs in order to run on Databricks, and what changes there."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from airflow_lakeflow.findings import Finding, Level
from airflow_lakeflow.semantics.selection import Selection
from airflow_lakeflow.semantics.task_types import CONDITION, RUN_JOB
from airflow_lakeflow.spec.embedding import deploy_values_to_data
from airflow_lakeflow.spec.model import Job, Task
from airflow_lakeflow.translate.databricks import findings as checks
from airflow_lakeflow.translate.databricks.task_values import ValuePlan
from airflow_lakeflow.translate.options import Mode, Options

_SUBMITTED = frozenset(
    {"job_clusters", "environments", "environment_variables", "git_source", "run_as", "tags", "queue"}
    | {"budget_policy_id", "usage_policy_id", "performance_target", "duration_target", "access_control_list"}
)
_NOTICES = (*checks.ALERTS, "notification_settings")
_ELSEWHERE = frozenset(
    {"name", "description", "tasks", "parameters", "timeout_seconds", "max_concurrent_runs", "permissions"}
    | {"schedule", "trigger", "triggers", "continuous", *_NOTICES}
    | {"format", "edit_mode", "deployment", "parent_path", "lifecycle"}
)
"""Translated by other means, or about the saved job and not its runs."""


class DatabricksPart(NamedTuple):
    """The Databricks backend's share of a plan."""

    findings: list[Finding]
    config: dict[str, Any]
    """Further `JobConfig` arguments."""
    task_arguments: dict[str, dict[str, Any]]
    """Further `LakeflowTaskOperator` arguments, by task key."""
    job_arguments: dict[str, Any]
    """Further `LakeflowRunNowOperator` arguments."""


def plan_databricks(job: Job, options: Options, selection: Selection) -> DatabricksPart:
    """Plan the Databricks side of one job."""
    config: dict[str, Any] = {"deploy_values": deploy_values_to_data(job)}
    if options.mode is Mode.JOB:
        credentials = checks.credential_findings(job, None, repr(job.parameters))
        return DatabricksPart([*checks.placeholder_findings(job, job.name), *credentials], config, {}, {})
    tasks = [task for task in job.tasks if not selection.skips(task.task_key)]
    work = [task.nested or task for task in tasks if task.type != CONDITION]
    # A job of one task has a run that spans it, which can send the job's notices.
    alone = len(job.tasks) == 1 and work == list(job.tasks) and work[0].type != RUN_JOB
    notices = alone and checks.has_alerts(job.settings)
    config["settings"] = _submitted(job, notices=notices)
    carried = [config["settings"], job.parameters, [task.settings for task in tasks]]
    text = repr(carried)
    values = ValuePlan(job, tasks, text)
    findings = [
        *checks.path_findings(job, work),
        *checks.placeholder_findings(job, text),
        *checks.credential_findings(job, carried, text),
        *checks.compute_findings(job, work),
        *(
            checks.alert_findings(job, tasks, notices)
            if "_notifications" in text + repr([*job.settings])
            else ()
        ),
        *checks.identity_findings(job, carried, text),
        *_unknown_fields(job),
        *values.plan(),
    ]
    if "libraries" in text and "job_clusters" in job.settings:
        for key, libraries in _inherited_libraries(job, selection):
            values.arguments[key]["shared_libraries"] = libraries
    return DatabricksPart(findings, config, values.arguments, {})


def _submitted(job: Job, *, notices: bool) -> dict[str, Any]:
    """The job-level settings in the form that `runs/submit` takes."""
    settings = {
        name: value
        for name, value in job.settings.items()
        if value and (name in _SUBMITTED or (notices and name in _NOTICES))
    }
    if git := settings.get("git_source"):
        settings["git_source"] = {k: v for k, v in git.items() if k not in ("git_snapshot", "job_source")}
    if grants := [*settings.get("access_control_list", ()), *job.settings.get("permissions", ())]:
        settings["access_control_list"] = list(map(_grant, grants))
    return settings


def _grant(entry: dict[str, Any]) -> dict[str, Any]:
    level = entry.get("permission_level") or entry.get("level")
    # Whoever submits a run owns it.
    level = "CAN_MANAGE" if level == "IS_OWNER" else level
    return {name: value for name, value in entry.items() if name != "level"} | {"permission_level": level}


def _unknown_fields(job: Job) -> Iterator[Finding]:
    for name in sorted(job.settings.keys() - _SUBMITTED - _ELSEWHERE):
        message = (
            f"runs/submit is not known to take the job's {name}, so it is left out. --mode job keeps it."
        )
        yield job.finding("field-not-submitted", Level.DIFFERS, message)


def _inherited_libraries(job: Job, selection: Selection) -> Iterator[tuple[str, list[Any]]]:
    """On a shared cluster a task also finds the libraries that the tasks above it installed."""
    installed: dict[str, dict[tuple[str, str], Any]] = {}
    for outer in job.ordered:
        task: Task = outer.nested or outer
        above = installed[outer.task_key] = {}
        for edge in outer.depends_on:
            above |= installed[edge.task_key]
        cluster = task.settings.get("job_cluster_key")
        if not cluster or selection.skips(outer.task_key):
            continue
        own = {(cluster, repr(library)): library for library in task.settings.get("libraries", ())}
        if more := [library for key, library in above.items() if key[0] == cluster and key not in own]:
            yield task.task_key, more
        above |= own
