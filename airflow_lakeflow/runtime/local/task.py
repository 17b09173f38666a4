"""One try of a task's real code, on the worker."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.engine.bodies import Attempt
from airflow_lakeflow.engine.execution import child_result, child_trigger
from airflow_lakeflow.engine.local.runner import run_attempt, run_locally
from airflow_lakeflow.engine.scenarios.playing import timed_out
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.runs.table import run_table
from airflow_lakeflow.runtime.context import RunContext, too_late
from airflow_lakeflow.runtime.records import argument
from airflow_lakeflow.semantics.references.scope import CurrentTask
from airflow_lakeflow.semantics.references.values import TaskError
from airflow_lakeflow.semantics.retries import RetryPolicy
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.semantics.task_types import RUN_JOB
from airflow_lakeflow.spec.code.runnable import local_problems, placeholder_problem, stub_targets
from airflow_lakeflow.spec.embedding import job_from_data
from airflow_lakeflow.version_compat import fail_task, terminate_task

if TYPE_CHECKING:
    from airflow_lakeflow.operators.base import LakeflowOperator
    from airflow_lakeflow.operators.task import LakeflowTaskOperator


@contextmanager
def stoppable(operator: LakeflowOperator) -> Iterator[None]:
    """While local processes run, a kill unwinds the task, and that ends them."""
    operator.stop = terminate_task
    try:
        yield
    finally:
        operator.stop = None


def run_code(
    run: RunContext,
    operator: LakeflowTaskOperator,
    task: CurrentTask,
    settings: Mapping[str, Any] | TaskError,
    policy: RetryPolicy,
) -> Result:
    """Run the task's own code, its stub, or the job that it starts."""
    _refuse_unless_all_can_run(run)
    left = None if run.deadline is None else run.deadline - time.time()
    if left is not None and left <= 0:
        return too_late()
    if isinstance(settings, TaskError):
        return Result(State.FAILED, str(settings))
    job, timeout = run.job, min(filter(None, (policy.timeout, left)), default=None)
    if operator.child and operator.task_key not in job.stubs:
        return _run_child(run, operator.child, settings[RUN_JOB].get("job_parameters", {}), timeout)
    attempt = Attempt(
        job_key=job.key,
        task_key=operator.task_key,
        run_id=task.run_id,
        job_run_id=run.run_id,
        executions=run.ti.try_number - 1,
        settings=settings,
        values_of=run.records.values,
        upstream=lambda: list({argument(above, "task_key") for above in run.records.above(operator.task_id)}),
        timeout=timeout,
        iteration=run.iteration,
        root=job.root and job.root.resolve(),
        workspace_root=job.workspace_root,
        local_file=operator.local_file,
    )
    with stoppable(operator):
        return run_attempt(attempt, stubs=job.stubs, echo=lambda line: operator.log.info("%s", line))


def _run_child(
    run: RunContext, data: Mapping[str, Any], parameters: Mapping[str, str], timeout: float | None
) -> Result:
    operator, own = run.operator, data["settings"].get("timeout_seconds")
    cut_short = timeout is not None and not (own and own <= timeout)
    child = job_from_data(
        {**data, "settings": {**data["settings"], "timeout_seconds": timeout if cut_short else own}}
    )
    stubs = {name.removeprefix(f"{child.key}/"): stub for name, stub in run.job.stubs.items() if "/" in name}
    with stoppable(operator):
        child_run = run_locally(
            child,
            parameters=parameters,
            stubs={name: stubs[name] for name in stub_targets(child, stubs).values()},
            excluded=run.job.excluded,
            serverless_retries=run.job.serverless_retries,
            trigger=child_trigger(time.time()),
            echo=lambda line: operator.log.info("%s", line),
        )
    operator.log.info("\n%s", run_table(child_run))
    return timed_out(timeout) if cut_short and child_run.state is State.TIMEDOUT else child_result(child_run)


def _refuse_unless_all_can_run(run: RunContext) -> None:
    """A run of real code is refused before anything starts if some task of the job cannot run here."""
    job = run.job
    tasks = {key: task for key, task in run.records.by_key.items() if argument(task, "settings")}
    data = {
        "key": job.key,
        "root": job.root,
        "workspace_root": job.workspace_root,
        "deploy_values": job.deploy_values,
        "local_files": {key: argument(task, "local_file") for key, task in tasks.items()},
        "children": {key: argument(task, "child") for key, task in tasks.items()},
        "settings": {
            "tasks": [{**argument(task, "settings"), "task_key": key} for key, task in tasks.items()]
        },
    }
    whole = job_from_data(data)
    problems = local_problems(whole, (), job.stubs)
    if problem := placeholder_problem(whole, (job.parameters | run.overrides).values()):
        problems[job.key] = problem
    if problems:
        fail_task(
            "No task of this job was started.\n" + "\n".join(f"{key}: {why}" for key, why in problems.items())
        )
