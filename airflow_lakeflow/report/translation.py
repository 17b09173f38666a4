"""What `translate` prints."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from airflow_lakeflow.findings import Finding, Level
from airflow_lakeflow.terminal import LEVEL_COLOURS, Cell, print_json, print_table, printable
from airflow_lakeflow.translate.printing.folder import Translated
from airflow_lakeflow.translate.printing.signed_files import FileState

_DONE = {FileState.CURRENT: "unchanged", FileState.MISSING: "written", FileState.OUTDATED: "updated"}


def print_translation(
    results: Sequence[Translated],
    findings: Iterable[Finding],
    unreadable: Iterable[str],
    other_files: Iterable[Path],
    *,
    check: bool,
    as_json: bool,
) -> None:
    """One line, or one JSON entry, for each job."""
    results = [*results, *(Translated(key, Level.BLOCKED, []) for key in unreadable)]
    if as_json:
        jobs = {job.job_key: {"file": job.file and str(job.file), "verdict": job.verdict} for job in results}
        print_json({"jobs": jobs, "findings": [finding.to_json() for finding in findings]})
        return
    rows: list[list[Cell]] = []
    for job in results:
        file = f"{job.file} ({job.state if check else _DONE[job.state]})" if job.file and job.state else "-"
        rows.append([job.job_key, (job.verdict.value, LEVEL_COLOURS[job.verdict]), file])
    print_table(("Job", "Verdict", "DAG file"), rows)
    for path in other_files:
        print(f"Wrote {printable(str(path))}")
