"""Which workspace files a job's tasks run, and where an export keeps each."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from airflow_lakeflow.semantics.task_types import FOR_EACH, NOTEBOOK, SCRIPT, SQL
from airflow_lakeflow.spec.code.locations import LANGUAGE_SUFFIXES, code_path
from airflow_lakeflow.spec.code.notebooks import parse_cells
from airflow_lakeflow.workspace.api_error import unusable
from airflow_lakeflow.workspace.client import Client, Json


class Source(NamedTuple):
    """A notebook or a file."""

    name: str
    """Its place in the export."""
    content: bytes


def source_paths(settings: Json) -> Iterator[str]:
    """The workspace paths of a job's code. Code in Git, in a volume or in cloud storage is left there."""
    default = "GIT" if "git_source" in settings else "WORKSPACE"
    for outer in settings.get("tasks", ()):
        task = outer.get(FOR_EACH, {}).get("task", outer)
        for code in (code_path(kind, task[kind]) for kind in (NOTEBOOK, SCRIPT, SQL) if kind in task):
            in_workspace = code.workspace_path and (code.source or default) == "WORKSPACE"
            if in_workspace and code.path.startswith("/") and "{{" not in code.path:
                yield plain_path(code.path)


def plain_path(path: str) -> str:
    """One spelling of a workspace path. As it is absolute and has no `..`, it cannot leave a folder."""
    path = posixpath.normpath("/" + path.lstrip("/"))
    return path.removeprefix("/Workspace") if path.startswith("/Workspace/") else path


def fetch_source(client: Client, path: str, staging: Path) -> Source:
    """A notebook in source form or a file as it is, downloaded unless `staging` already has it."""
    status = client.call("GET", "2.0/workspace/get-status", {"path": path})
    if status.get("object_type") not in ("NOTEBOOK", "FILE"):
        raise unusable("2.0/workspace/get-status", "It is neither a notebook nor a file.")
    is_notebook = status["object_type"] == "NOTEBOOK"
    name = f"sources{path}{LANGUAGE_SUFFIXES.get(status.get('language', ''), '') if is_notebook else ''}"
    if (staging / name).is_file():
        return Source(name, (staging / name).read_bytes())
    return Source(name, client.download(path, "SOURCE" if is_notebook else "AUTO"))


def run_targets(path: str, source: Source) -> Iterator[str]:
    """The notebooks that a Python notebook takes in with `%run`."""
    if source.name.endswith(".py") and b"%run" in source.content:
        for cell in parse_cells(source.content.decode(errors="replace"), Path(source.name)):
            if cell.kind == "run" and cell.text:
                yield plain_path(posixpath.join(posixpath.dirname(path), cell.text))
