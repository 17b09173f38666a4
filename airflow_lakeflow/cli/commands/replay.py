"""`airflow-lakeflow replay`."""

from __future__ import annotations

import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from airflow_lakeflow.cli import options
from airflow_lakeflow.cli.inputs import read_job, read_jobs
from airflow_lakeflow.cli.saved_runs import RunPaths
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.semantics.retries import SERVERLESS_RETRIES
from airflow_lakeflow.terminal import print_json

if TYPE_CHECKING:
    from airflow_lakeflow.runs.files import RunFile
    from airflow_lakeflow.spec.model import Job


def command(
    runs: RunPaths,
    spec: Annotated[
        Path | None,
        Option("--spec", metavar="SPEC", help="The job that ran, so that attempts are counted too."),
    ] = None,
    job: options.JobKey = None,
    target: options.Target = None,
    var: options.Variables = None,
    excluded: options.Excluded = None,
    serverless_retries: options.ServerlessRetries = SERVERLESS_RETRIES,
    as_json: options.AsJson = False,
) -> None:
    """Check recorded runs against Lakeflow's rules and the translation. A disagreement exits 1."""
    from airflow_lakeflow.equivalence.replay.check import replay
    from airflow_lakeflow.report.replay import replay_text
    from airflow_lakeflow.runs.files import read_runs

    if not spec and (job or target or var):
        raise InputError.of(
            "bad-option", "--job, --target and --var choose within --spec, which is not given."
        )
    files = read_runs(*runs)
    given = read_job(spec, target, var, job) if spec else None
    job_of = _exported_jobs()
    replays = [
        replay(file.run, given or job_of(file), excluded=excluded, serverless_retries=serverless_retries)
        for file in files
    ]
    readings = sorted({one.reading for one in replays if one.reading})
    if as_json:
        found = [one.to_json() | file.location._asdict() for one, file in zip(replays, files, strict=True)]
        print_json({"runs": found, "readings": readings})
    else:
        print(replay_text(replays, sys.stdout))
    verdicts = {one.agrees for one in replays}
    raise Exit(int(False in verdicts or True not in verdicts or len(readings) > 1))


def _exported_jobs() -> Callable[[RunFile], Job | None]:
    """Each run's job from its export. One that cannot be read leaves the run to its own record."""

    @cache
    def load(path: Path) -> Job | None:
        return next(iter(read_jobs([path], None, None).values()), None)

    return lambda file: load(file.job_file) if file.job_file else None
