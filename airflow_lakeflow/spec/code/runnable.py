"""Which tasks can run on this machine, and with which of its files."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.findings import Finding, Level
from airflow_lakeflow.semantics.selection import select
from airflow_lakeflow.semantics.task_types import NOTEBOOK, RUN_JOB, SCRIPT, WHEEL, task_type
from airflow_lakeflow.spec.code.locations import code_path
from airflow_lakeflow.spec.code.notebooks import NotebookError, all_cells, find_file, local_paths
from airflow_lakeflow.wording import suggest

if TYPE_CHECKING:
    from airflow_lakeflow.spec.model import Job, Task

PARAMETER_FIELDS = ("base_parameters", "parameters", "named_parameters", "job_parameters")


class NotLocalError(Exception):
    """A task cannot run on this machine. The message says why."""


def local_problems(job: Job, only: Sequence[str] = (), stubs: Iterable[str] = ()) -> dict[str, str]:
    """For each selected task that cannot run locally and is not stubbed, why and the fix.

    The keys are the names that a stub takes: a task's key, a nested task's own key, or `JOB/KEY` in a child
    job. Stubs that name nothing are ignored.
    """
    selection = select(job, only)
    return problems_among(job, [task for task in job.tasks if not selection.skips(task.task_key)], stubs)


def problems_among(job: Job, tasks: Iterable[Task], stubs: Iterable[str]) -> dict[str, str]:
    """`local_problems` for the given top-level tasks."""
    stubbed, problems = stub_targets(job, stubs), {}
    # Many tasks share one notebook or wheel.
    check = cache(_code_problem)
    for owner, task in _working_tasks(job, tasks, stubbed, set()):
        name = _stub_name(job, owner, task)
        identity = tuple((field, task.body[field]) for field in _CODE_FIELDS if field in task.body)
        why = check(task.type, identity, task.local_file, owner.root, owner.workspace_root)
        if why := why or placeholder_problem(owner, _own_parameters(owner, task)):
            problems[name] = f"{why} To go on without it, stub it: --stub {name}"
    return problems


def stub_targets(job: Job, stubs: Iterable[str]) -> dict[tuple[str, str], str]:
    """The name in `stubs` for each (job key, task key). Naming a for each stubs its nested task."""
    names = _stub_names(job)
    return {names[name]: name for name in stubs if name in names}


def require_stubs(job: Job, stubs: Iterable[str]) -> None:
    """Raise `InputError` if a stub names no task that has code."""
    names = _stub_names(job)
    for name in sorted(set(stubs) - names.keys()):
        if any(task.task_key == name for task in job.all_tasks()):
            raise InputError.of("unknown-stub", f"{name!r} is an if/else task, which has no code to stub.")
        raise InputError.of("unknown-stub", f"Job {job.key!r} has no task {name!r}.{suggest(name, names)}")


def reading_blockers(job: Job) -> list[Finding]:
    """What kept the job or a child job from being read faithfully, such as a variable with no value."""
    return [found for one in job.with_children() for found in one.findings if found.level is Level.BLOCKED]


def placeholder_problem(job: Job, parameters: Iterable[Any]) -> str | None:
    """Why parameters cannot be given to local code, if one holds a value that only a workspace knows."""
    for text in parameters if job.deploy_values else ():
        local = local_paths(str(text), job.root, job.workspace_root)
        if found := next((name for name in job.deploy_values if name in local), None):
            return (
                f"A parameter holds {found}, which only a workspace can fill. Set it with --var or --param."
            )
    return None


def locate(
    settings: Mapping[str, Any], local_file: str | None, root: Path | None, workspace_root: str | None
) -> dict[str, Any]:
    """A task's code: its `file`, or a wheel's `target` and import `paths`. Raises `NotLocalError`."""
    kind = task_type(settings)
    body = settings.get(kind, {})
    if kind == WHEEL:
        from airflow_lakeflow.spec.code.wheels import find_entry_point

        package = body.get("package_name", "")
        if entry := find_entry_point(package, body.get("entry_point", ""), root):
            return entry._asdict()
        raise NotLocalError(f"Package {package!r} is not among the job's files, built there or installed.")
    if kind == RUN_JOB:
        raise NotLocalError("The job that it starts was not read together with this one.")
    if kind not in (NOTEBOOK, SCRIPT):
        raise NotLocalError(f"A {kind or 'task with no type'} runs only on Databricks.")
    name = local_file or code_path(kind, body).path
    if file := find_file(name, root, root, workspace_root):
        return {"file": str(file)}
    raise NotLocalError(f"{name} is not {f'under {root}' if root else 'on this machine'}.")


_CODE_FIELDS = ("notebook_path", "python_file", "package_name", "entry_point")


def _code_problem(
    kind: str, body: tuple[tuple[str, str], ...], file: str | None, root: Path | None, workspace: str | None
) -> str | None:
    if any("{{" in text for _, text in body):
        return None  # Known only once its references are resolved.
    try:
        code = locate({kind: dict(body)}, file, root, workspace)
        for cell in all_cells(Path(code["file"]), root, workspace) if kind == NOTEBOOK else ():
            if cell.kind == "other":
                return f"{cell.place} is {cell.text}, and only Python runs locally."
    except (NotLocalError, NotebookError) as error:
        return str(error)
    return None


def _own_parameters(job: Job, task: Task) -> Iterator[Any]:
    for given in (task.body.get(field) or () for field in PARAMETER_FIELDS):
        if isinstance(given, Mapping):
            yield from (text for name, text in given.items() if name not in job.parameters)
        else:
            yield from given


def _working_tasks(
    job: Job, tasks: Iterable[Task], stubbed: Collection[tuple[str, str]], seen: set[str]
) -> Iterator[tuple[Job, Task]]:
    """The tasks whose own code would be started, in child jobs too."""
    for task in (outer.nested or outer for outer in tasks):
        if task.is_condition or (job.key, task.task_key) in stubbed:
            continue
        if not task.child:
            yield job, task
        elif task.child.key not in seen:
            seen.add(task.child.key)
            skips = select(task.child).skips
            chosen = [inner for inner in task.child.tasks if not skips(inner.task_key)]
            yield from _working_tasks(task.child, chosen, stubbed, seen)


def _stub_name(top: Job, owner: Job, task: Task) -> str:
    return task.task_key if owner is top else f"{owner.key}/{task.task_key}"


def _stub_names(top: Job) -> dict[str, tuple[str, str]]:
    return {
        _stub_name(top, job, task): (job.key, (task.nested or task).task_key)
        for job in top.with_children()
        for task in job.all_tasks()
        if not (task.nested or task).is_condition
    }
