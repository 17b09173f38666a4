"""One try of `LakeflowLocalOperator`."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.engine.simulation import simulate
from airflow_lakeflow.errors import LakeflowError
from airflow_lakeflow.findings import Level
from airflow_lakeflow.runs.model import Run
from airflow_lakeflow.runs.table import run_table
from airflow_lakeflow.runtime.context import RunContext, running
from airflow_lakeflow.semantics.selection import require_parameters
from airflow_lakeflow.semantics.states import SUCCEEDED
from airflow_lakeflow.spec.embedding import job_from_data
from airflow_lakeflow.spec.model import Job
from airflow_lakeflow.version_compat import fail_task

if TYPE_CHECKING:
    from airflow_lakeflow.operators.local import LakeflowLocalOperator


def run_job(operator: LakeflowLocalOperator, context: Any) -> dict[str, Any]:
    """Run the whole job, and return the run shaped like `runs/get`."""
    with running(operator, context) as run:
        job = _load(operator)
        run.job = copy(run.job)
        run.job.key, run.job.parameters = job.key, job.parameters
        require_parameters(job, run.job.overrides)
        record = _run(run, job)
        operator.log.info("\n%s", run_table(record))
        if record.state not in SUCCEEDED:
            run.ti.xcom_push(key="return_value", value=record.to_api())
            fail_task(f"Job {job.key} ended {record.state}. {record.message}")
        return record.to_api()


def _load(operator: LakeflowLocalOperator) -> Job:
    if isinstance(operator.spec, Mapping):
        return job_from_data(operator.spec)
    if isinstance(operator.spec, Job):
        job = operator.spec
    else:
        from airflow_lakeflow.spec.loading import load_jobs

        beside = Path(operator.dag.fileloc).parent / operator.spec
        spec = beside if beside.exists() else operator.spec
        jobs = load_jobs(spec, target=operator.target, variables=operator.variables, lenient=True)
        job = jobs.one(operator.job.key or None)
    if blocking := [finding for finding in job.findings if finding.level is Level.BLOCKED]:
        raise LakeflowError(blocking)
    return job


def _run(run: RunContext, job: Job) -> Run:
    config, log = run.job, run.operator.log
    shared: dict[str, Any] = {
        "parameters": run.overrides,
        "only": run.only or config.only,
        "excluded": config.excluded,
        "serverless_retries": config.serverless_retries,
        "trigger": run.trigger,
    }
    if run.scenario:
        return simulate(job, run.scenario, **shared)
    from airflow_lakeflow.engine.local.runner import run_locally
    from airflow_lakeflow.runtime.local.task import stoppable

    with stoppable(run.operator):
        return run_locally(job, stubs=config.stubs, echo=lambda line: log.info("%s", line), **shared)
