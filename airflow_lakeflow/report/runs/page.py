"""The page that draws runs: as a graph, a timeline, a list, and a matrix of many."""

from collections.abc import Mapping, Sequence
from typing import Any

from airflow_lakeflow.report.html.shell import ASSETS, GRAPH_SCRIPTS, render_page
from airflow_lakeflow.report.runs.backfill_matrix import interval_label
from airflow_lakeflow.runs.model import Run, TaskRun
from airflow_lakeflow.runs.recorded import edges_of
from airflow_lakeflow.runs.shown_state import shown_state
from airflow_lakeflow.semantics.task_types import FOR_EACH, is_serverless, task_type

_SCRIPTS = ("details.js", "timeline.js", "tables.js", "runs.js")
_MAX_TEXT = 5000


def runs_page(runs: Sequence[Run]) -> str:
    """One page for any number of runs, of any jobs, with the child runs that they hold."""
    queue: list[tuple[Run, int | None]] = [(run, None) for run in runs]
    drawn = []
    for position, (run, parent) in enumerate(queue):
        tasks = [_task(attempts) for attempts in run.attempts.values()]
        for task, last in zip(tasks, run, strict=True):
            items = zip(task.get("items", ()), last.last_iterations(), strict=True)
            for entry, attempt in [(task, last), *items]:
                if attempt.child:
                    entry["child"] = len(queue)
                    queue.append((attempt.child, position))
        drawn.append(_run(run) | {"parent": parent, "tasks": tasks})
    names = list(dict.fromkeys(run.job_key for run in runs))
    return render_page(
        names[0] if len(names) == 1 else f"Runs of {len(names)} jobs",
        data={"runs": drawn, "matrix": len(runs) > 1},
        styles=[ASSETS / "runs.css"],
        scripts=[*GRAPH_SCRIPTS, *(ASSETS / name for name in _SCRIPTS)],
    )


def _run(run: Run) -> dict[str, Any]:
    return {
        # A workspace names a run as it likes, so there the job's id tells which runs belong together.
        "group": str(run.job_id) if run.kind == "recorded" and run.job_id else run.job_key,
        "job": run.job_key,
        "id": str(run.run_id),
        "kind": run.kind,
        "interval": interval_label(run.trigger.backfill),
        "state": run.state or "RUNNING",
        "message": run.message,
        "start": run.start_time,
        "end": run.end_time,
        "queued": run.queued,
        "repairs": run.repairs,
        "parameters": list((run.defaults | run.overrides).items()),
        "notes": run.notes,
    }


def _task(attempts: Sequence[TaskRun]) -> dict[str, Any]:
    last = attempts[-1]
    items = [
        _work(tries) | {"key": f"{tries[0].task_key}[{position}]"}
        for position, tries in last.iteration_attempts().items()
    ]
    return _work(attempts) | _present(
        key=last.task_key,
        type=task_type(last.settings).removesuffix("_task").replace("_", " "),
        compute=_compute(last.settings),
        runIf=last.settings.get("run_if"),
        after=edges_of(last),
        reason=last.reason,
        because=last.because,
        cause=last.cause,
        items=items,
    )


def _work(attempts: Sequence[TaskRun]) -> dict[str, Any]:
    """What tasks and iterations have in common."""
    last, result = attempts[-1], attempts[-1].result
    found = _present(
        state=shown_state(last),
        ran=last.ran,
        resolved=last.resolved,
        attempts=[_attempt(attempt) for attempt in attempts if attempt.ran and attempt.start_time],
    )
    if result is None:
        return found
    return found | _present(
        message=result.message[:_MAX_TEXT],
        trace=result.trace[-_MAX_TEXT:],
        values=list(result.values.items()),
        outcome=result.outcome,
        exit=(result.exit_value or "")[:_MAX_TEXT],
    )


def _attempt(attempt: TaskRun) -> dict[str, Any]:
    result = attempt.result
    return _present(
        state=shown_state(attempt),
        start=attempt.start_time,
        end=attempt.end_time,
        repair=attempt.repair,
        phases={phase: seconds for phase, seconds in attempt.phases.items() if seconds},
        message=result and result.message[:200],
        log=result and result.log_file,
    )


def _compute(settings: Mapping[str, Any]) -> str:
    kind = task_type(settings)
    body = settings.get(kind) or {}
    if kind == FOR_EACH:
        return _compute(body.get("task") or {})
    if is_serverless(settings):
        return "serverless"
    if "new_cluster" in settings:
        return "new cluster"
    named = (
        ("job cluster", settings.get("job_cluster_key")),
        ("cluster", settings.get("existing_cluster_id")),
        ("warehouse", body.get("warehouse_id")),
    )
    return next((f"{what} {name}" for what, name in named if name), "")


def _present(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
