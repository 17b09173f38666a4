"""The way in: files, folders and bundles to `Job` models."""

import gc
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.findings import Finding, Level, Location
from airflow_lakeflow.spec.assembly import assemble, build
from airflow_lakeflow.spec.documents.limits import MAX_DEPTH, measure, too_deep
from airflow_lakeflow.spec.formats.discovery import discover
from airflow_lakeflow.spec.formats.jobs_api import api_draft
from airflow_lakeflow.spec.jobs import Jobs
from airflow_lakeflow.spec.local_files import LocalFiles
from airflow_lakeflow.spec.model import Job
from airflow_lakeflow.spec.validation.cleaning import clean, plain
from airflow_lakeflow.spec.validation.tasks import check
from airflow_lakeflow.wording import suggest

__all__ = ["Jobs", "job_from_settings", "load_jobs", "without_garbage_collection"]


def load_jobs(
    *specs: str | Path,
    target: str | None = None,
    variables: Mapping[str, Any] | None = None,
    lenient: bool = False,
) -> Jobs:
    """Read every job in the given specs, with no credentials and no network.

    :param specs: Files, bundles, folders of either, or `-` for standard input.
    :param target: The bundle target or dbx environment. By default, the bundle's own default.
    :param variables: Values of bundle variables, which beat every other source.
    :param lenient: Leave bad input in `Jobs.errors` and `Jobs.unreadable`, instead of raising `InputError`.
        A variable that no bundle has is raised either way, since it is the caller's mistake.
    """
    with without_garbage_collection():
        jobs = _read([Path(spec) for spec in specs], target, variables or {})
    if jobs.unreadable and not lenient:
        raise InputError(jobs.errors)
    return jobs


def job_from_settings(settings: Mapping[str, Any], key: str | None = None, job_id: int | None = None) -> Job:
    """Clean and check one job's Jobs API settings, as `load_jobs` does. Raises `InputError`."""
    try:
        document = plain(dict(settings))
    except RecursionError:
        raise too_deep(Location()) from None
    if measure(document)[1] > MAX_DEPTH:
        raise too_deep(Location())
    draft = api_draft(document, "Untitled")
    draft.key = key or draft.key
    draft.job_id = draft.job_id if job_id is None else job_id
    clean(draft)
    check(draft)
    if draft.errors:
        raise InputError(draft.errors)
    return build(draft, {})


def _read(specs: list[Path], target: str | None, variables: Mapping[str, Any]) -> Jobs:
    found = discover(specs, target, variables)
    for name in () if found.errors else variables:
        if name not in found.variables:
            hint = suggest(name, found.variables) or " Remove it."
            raise InputError.of("unknown-variable", f"No bundle here has a variable {name!r}.{hint}")
    files = LocalFiles()
    for draft in found.drafts:
        # A job that could not even be cleaned would only gain false errors.
        if draft.settings or not draft.errors:
            check(draft)
            files.match(draft)
    jobs = assemble(found.drafts)
    jobs.remarks = list(dict.fromkeys(found.remarks))
    if target and jobs and not any(draft.target for draft in found.drafts):
        message = f"The target {target!r} changes nothing, as none of these jobs is in a bundle."
        jobs.remarks.append(Finding("unused-target", Level.EXACT, message))
    of_jobs = set(jobs.errors)
    for error in dict.fromkeys(found.errors):
        if error not in of_jobs:
            jobs.unreadable.setdefault(error.location.file or "", []).append(error)
    return jobs


@contextmanager
def without_garbage_collection() -> Iterator[None]:
    """Reading makes millions of objects and no garbage, so the collector would only slow it down."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
