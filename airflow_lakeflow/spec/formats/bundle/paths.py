"""Local paths in a job, turned into the workspace paths that deployment gives them."""

import posixpath
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from airflow_lakeflow.findings import Location
from airflow_lakeflow.semantics.task_types import NOTEBOOK
from airflow_lakeflow.spec.code.locations import NOTEBOOK_SUFFIXES
from airflow_lakeflow.spec.documents.located import locate
from airflow_lakeflow.spec.documents.reading import absolute
from airflow_lakeflow.spec.draft import Draft, TaskDraft
from airflow_lakeflow.spec.formats.bundle.namespace import Namespace
from airflow_lakeflow.spec.local_files import code_field, is_relative
from airflow_lakeflow.spec.model import DeployValue

_PIP_PATH = re.compile(r"(-[re]) +(\S.*)")
_ARTIFACT = re.compile(r"\$\{artifact:([^{}]*)\}")


def with_local_artifacts(value: Any) -> Any:
    """Settings in which each wheel or JAR to be uploaded has its local path, as the CLI prints it."""
    if isinstance(value, dict):
        return {key: with_local_artifacts(item) for key, item in value.items()}
    if isinstance(value, list):
        return [with_local_artifacts(item) for item in value]
    return found[1] if isinstance(value, str) and (found := _ARTIFACT.fullmatch(value)) else value


class Paths:
    """Translates the paths in one bundle's jobs."""

    def __init__(self, names: Namespace) -> None:
        self.names = names
        self.remote = str(names.resolver.expand("${workspace.file_path}"))
        self._root = f"{names.sync_root.as_posix()}/"
        self._folders: dict[str | None, str] = {}

    def translate(self, draft: Draft) -> None:
        """Rewrite a cleaned job's relative paths, and remember which local file each task runs."""
        draft.workspace_root = self.names.resolver.mark(self.remote)
        if "git_source" in draft.settings:
            return
        for task in draft.all_tasks():
            self._code(draft, task)
            for holder, name, way in _file_fields(task):
                if is_relative(holder[name]):
                    holder[name] = self._library(draft, holder[name], locate(task.raw, *way), name, task.key)
        for entries, at in _dependency_lists(draft):
            entries[:] = [self._dependency(draft, entry, at) for entry in entries]

    def _code(self, draft: Draft, task: TaskDraft) -> None:
        found = code_field(task)
        if not found or not is_relative(found[0][found[1][-1]]):
            return
        holder, way = found
        local = self._inside(draft, holder[way[-1]], locate(task.raw, *way), task.key)
        stem, suffix = posixpath.splitext(local)
        if way[0] == NOTEBOOK and suffix.lower() not in NOTEBOOK_SUFFIXES:
            message = "The Databricks CLI needs a local notebook's file extension, such as .py. Add it."
            draft.note("notebook-extension", message, locate(task.raw, *way), task.key)
        else:
            task.local_file = local
            local = stem if way[0] == NOTEBOOK and not local.endswith(".designer.ipynb") else local
        holder[way[-1]] = posixpath.normpath(f"{self.remote}/{local}")

    def _dependency(self, draft: Draft, entry: str, at: Location) -> str:
        if (flag := _PIP_PATH.fullmatch(entry)) and is_relative(flag[2]):
            return f"{flag[1]} {self._library(draft, flag[2], at, 'requirements', None)}"
        is_file = entry.startswith(".") or (entry.endswith((".whl", ".jar")) and " " not in entry)
        if not is_file or not is_relative(entry):
            return entry
        return self._library(draft, entry, at, "jar" if entry.endswith(".jar") else "whl", None, prefix="./")

    def _library(
        self, draft: Draft, path: str, at: Location, kind: str, task: str | None, prefix: str = ""
    ) -> str:
        if kind not in ("whl", "jar"):
            return posixpath.normpath(f"{self.remote}/{self._inside(draft, path, at, task)}")
        local = self._relative(path, at)
        if "{" in local or "}" in local:
            return local
        placeholder = f"${{artifact:{'' if local.startswith('.') else prefix}{local}}}"
        name = posixpath.basename(local)
        uploaded = self.names.resolver.expand(f"${{workspace.artifact_path}}/.internal/{name}")
        self.names.resolver.open[placeholder] = DeployValue("artifact", kind, str(uploaded), "path")
        return placeholder

    def _inside(self, draft: Draft, path: str, at: Location, task: str | None) -> str:
        local = self._relative(path, at)
        if local.partition("/")[0] == "..":
            message = (
                f"{path} is outside the folder that the bundle deploys. Move it, or add it to sync.paths."
            )
            draft.error("outside-bundle", message, at, task)
        return local

    def _relative(self, path: str, at: Location) -> str:
        """A path as written in the file at `at`, from the sync root."""
        if at.file not in self._folders:
            file = self.names.config.file if self.names.config.resolved or not at.file else at.file
            self._folders[at.file] = Path(absolute(file)).parent.as_posix()
        whole = posixpath.normpath(f"{self._folders[at.file]}/{path}".replace("\\", "/"))
        inside = whole.startswith(self._root)
        return whole.removeprefix(self._root) if inside else posixpath.relpath(whole, self._root)


def _file_fields(task: TaskDraft) -> Iterator[tuple[dict[str, Any], str, tuple[str | int, ...]]]:
    """Each file that a task names besides its code: the mapping, the field, and the way from the task."""
    for position, library in enumerate(task.settings.get("libraries", ())):
        for name in library.keys() & {"whl", "jar", "requirements"}:
            yield library, name, ("libraries", position, name)
    for position, entry in enumerate(task.settings.get("ai_runtime_task", {}).get("deployments", ())):
        if "command_path" in entry:
            yield entry, "command_path", ("ai_runtime_task", "deployments", position, "command_path")


def _dependency_lists(draft: Draft) -> Iterator[tuple[list[str], Location]]:
    for position, environment in enumerate(draft.settings.get("environments", ())):
        for name in ("dependencies", "java_dependencies"):
            if entries := environment.get("spec", {}).get(name):
                yield entries, locate(draft.raw, "environments", position, "spec", name)
