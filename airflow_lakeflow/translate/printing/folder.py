"""Translating many jobs into a folder."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.findings import Finding, Level, Location, verdict
from airflow_lakeflow.spec.model import Job
from airflow_lakeflow.translate.plan import Plan
from airflow_lakeflow.translate.printing.signed_files import FileState, file_state, write_dag_file
from airflow_lakeflow.translate.printing.source import print_source
from airflow_lakeflow.wording import first_few

_KEPT = {
    FileState.EDITED: "The file was edited after it was generated, so it is left as it is. "
    "Move it away to generate it again.",
    FileState.FOREIGN: "A file that translate did not write is in the way, and is left as it is. "
    "Move it, or choose another folder.",
}


class Translated(NamedTuple):
    """What became of one job."""

    job_key: str
    verdict: Level
    findings: list[Finding]
    file: Path | None = None
    """Where the job's DAG is, if there is one."""
    state: FileState | None = None
    """What was in that place before."""


def require_code_inside(jobs: Iterable[Job], folder: Path) -> None:
    """Raise `InputError` unless the code that the local backend would run travels with the DAG files."""
    for job in jobs:
        if job.root and not job.root.resolve().is_relative_to(folder.resolve()):
            message = (
                f"With --backend local the workers need the code of {job.key}. Move its spec under {folder}."
            )
            raise InputError.of("bad-option", message)


def translate_into(plans: Iterable[Plan], folder: Path, *, check: bool = False) -> list[Translated]:
    """Write a DAG file for each plan that is not blocked. With `check`, only compare."""
    if not check:
        folder.mkdir(parents=True, exist_ok=True)
    return [_translate(plan, folder / f"{plan.dag_id}.py", check) for plan in plans]


def other_files(results: Iterable[Translated], folder: Path) -> Iterator[Finding]:
    """Point out generated files that no job accounts for. They may be another bundle's, so they stay."""
    ours = {result.file for result in results}
    unclaimed = (path for path in sorted(folder.glob("*.py")) if path not in ours and path.is_file())
    others = [path.name for path in unclaimed if file_state(path) is FileState.OUTDATED]
    if others:
        message = (
            f"No job here produced {first_few(others, 5)}. "
            "If a job was renamed or removed, delete its file, or Airflow goes on running it."
        )
        yield Finding("other-dag-files", Level.EXACT, message, location=Location(str(folder)))


def _translate(plan: Plan, path: Path, check: bool) -> Translated:
    findings, where = list(plan.findings), Location(str(path))
    if plan.verdict is Level.BLOCKED:
        if file_state(path) is FileState.OUTDATED:
            message = "This file is from an earlier translation, and Airflow will go on running it."
            findings.append(Finding("stale-dag-file", Level.BLOCKED, message, plan.job_key, None, where))
        return Translated(plan.job_key, Level.BLOCKED, findings)
    source = print_source(plan, path.parent)
    state = file_state(path, source) if check else write_dag_file(path, source)
    if state in _KEPT:
        findings.append(Finding("file-kept", Level.BLOCKED, _KEPT[state], plan.job_key, None, where))
        return Translated(plan.job_key, verdict(findings), findings, None, state)
    return Translated(plan.job_key, plan.verdict, findings, path, state)
