"""One try of `LakeflowLocalOperator`."""

from collections.abc import Callable, Mapping
from copy import copy
from pathlib import Path
from typing import Any, Protocol

from airflow_lakeflow.errors import LakeflowError
from airflow_lakeflow.files import beside
from airflow_lakeflow.findings import Level
from airflow_lakeflow.runs.model import Run
from airflow_lakeflow.runs.table import run_table
from airflow_lakeflow.runtime.context import RunContext
from airflow_lakeflow.runtime.readiness import await_turn
from airflow_lakeflow.semantics.selection import require_parameters
from airflow_lakeflow.semantics.states import SUCCEEDED
from airflow_lakeflow.spec.embedding import job_from_data
from airflow_lakeflow.spec.model import Job
from airflow_lakeflow.version_compat import fail_task


class _Source(Protocol):
    spec: str | Path | Job | Mapping[str, Any]
    target: str | None
    variables: Mapping[str, str] | None


def run_job(run: RunContext, source: _Source, carry_out: Callable[..., Run]) -> dict[str, Any]:
    """Run the whole job, and return the run shaped like `runs/get`."""
    job = _load(run, source)
    config = run.job = copy(run.job)
    config.key, config.parameters = job.key, job.parameters
    require_parameters(job, config.overrides)
    run.warn_if_undated([job.settings])
    await_turn(run)
    record = carry_out(
        job,
        parameters=run.overrides,
        only=run.only or config.only,
        excluded=config.excluded,
        serverless_retries=config.serverless_retries,
        trigger=run.trigger,
    )
    run.log.info("\n%s", run_table(record))
    if record.state not in SUCCEEDED:
        run.ti.xcom_push(key="return_value", value=record.to_api())
        fail_task(f"Job {job.key} ended {record.state}. {record.message}")
    return record.to_api()


def _load(run: RunContext, source: _Source) -> Job:
    if isinstance(job := source.spec, Mapping):
        return job_from_data(job)
    if not isinstance(job, Job):
        from airflow_lakeflow.spec.loading import load_jobs

        spec = beside(run.context["dag"].fileloc, job)
        job = load_jobs(spec, target=source.target, variables=source.variables, lenient=True).one(
            run.job.key or None
        )
    if blocking := [finding for finding in job.findings if finding.level is Level.BLOCKED]:
        raise LakeflowError(blocking)
    return job
