"""Which file on this machine holds a task's code."""

import os
import posixpath
import re
from functools import cache
from pathlib import Path
from typing import Any

from airflow_lakeflow.semantics import task_types
from airflow_lakeflow.spec.code.locations import CODE_FIELDS, NOTEBOOK_SUFFIXES
from airflow_lakeflow.spec.draft import Draft, TaskDraft

_NOT_RELATIVE = re.compile(r"/|[a-zA-Z][a-zA-Z0-9+.-]*:|\$\{|\{\{")
_DBX_LOCAL = re.compile(r"file:(?:fuse:)?//(?!/)")


def is_relative(path: str) -> bool:
    """Whether a path is neither absolute, nor a URL, nor begun by something that may be either."""
    return not _NOT_RELATIVE.match(path)


def code_field(task: TaskDraft) -> tuple[dict[str, Any], tuple[str, ...]] | None:
    """The mapping that holds the path of the task's code, and the way to that path from the task."""
    if not task.types or task.types[0] not in CODE_FIELDS:
        return None
    way = (task.types[0], *CODE_FIELDS[task.types[0]])
    holder = task.settings
    for name in way[:-1]:
        holder = holder.get(name, {})
    return (holder, way) if way[-1] in holder else None


class LocalFiles:
    """Finds the code of tasks whose path says only where it is in a workspace or a repository."""

    def __init__(self) -> None:
        self._under, self._project_folders = cache(_under), cache(_project_folders)

    def match(self, draft: Draft) -> None:
        """Set `local_file` for the tasks that have none, where the file exists."""
        for task in draft.all_tasks():
            if draft.root and task.local_file is None and (found := code_field(task)):
                holder, way = found
                notebook = way[0] == task_types.NOTEBOOK
                task.local_file = self._match(draft.root, draft.workspace_root, holder[way[-1]], notebook)

    def _match(self, root: Path, workspace_root: str | None, path: str, notebook: bool) -> str | None:
        if path.startswith("/"):
            if workspace_root is None:
                return None
            path, prefix = posixpath.normpath(path), workspace_root.rstrip("/") + "/"
            inside = path.removeprefix(prefix).lstrip("/")
            return self._under(root, inside, notebook) if path.startswith(prefix) else None
        path = _DBX_LOCAL.sub("", path, count=1)
        for level, base in enumerate(self._project_folders(root) if is_relative(path) else ()):
            if found := self._under(base, posixpath.normpath(path), notebook):
                return "../" * level + found
        return None


def _under(root: Path, path: str, notebook: bool) -> str | None:
    """The existing file at `path` from `root`. A notebook's path may lack its suffix."""
    # Unlike pathlib's, these tests take a name that is too long or holds a NUL as not there.
    exists = os.path.isfile if notebook else os.path.exists
    options = [path + suffix for suffix in (*NOTEBOOK_SUFFIXES, ".R", "")] if notebook else [path]
    return next((option for option in options if exists(f"{root}/{option}")), None)


def _project_folders(root: Path) -> list[Path]:
    """The folder and those above it in its Git repository, or else only the one above."""
    folders = [root, *root.parents]
    top = next((level for level, folder in enumerate(folders) if (folder / ".git").exists()), 1)
    return folders[: top + 1]
