"""Loading the specs that a command was given. Commands import this as they run, to keep `--help` quick."""

import re
from collections.abc import Sequence
from pathlib import Path

from airflow_lakeflow.cli.options import pairs
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.spec.jobs import Jobs
from airflow_lakeflow.spec.loading import load_jobs
from airflow_lakeflow.spec.model import Job

_NEXT_ASSIGNMENT = re.compile(r",(?=[\w-]+=)")
"""The Databricks CLI takes `--var a=1,b=2`."""


def read_jobs(
    specs: Sequence[Path], target: str | None, variables: list[str] | None, keys: Sequence[str] | None = None
) -> Jobs:
    """Every job, or those named by `keys`. Bad input is left in `Jobs.errors` for the command to report."""
    assignments = [part for text in variables or () for part in _NEXT_ASSIGNMENT.split(text)]
    jobs = load_jobs(*specs, target=target, variables=pairs(assignments, "--var"), lenient=True)
    return jobs.only(keys) if keys else jobs


def read_job(spec: Path, target: str | None, variables: list[str] | None, key: str | None = None) -> Job:
    """The only job, or the one named. Raises `InputError` if it cannot be read."""
    return read_jobs([spec], target, variables).one(key)


def require_other_file(save: Path | None, *inputs: Path | None) -> None:
    """Raise `InputError` if `--save` would replace a file that the command reads."""
    if save and save.resolve() in [path.resolve() for path in inputs if path]:
        raise InputError.of("bad-option", "--save would replace this input. Name another file.", file=save)
