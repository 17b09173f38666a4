"""Putting a job from a spec on the stand-in, as `databricks bundle deploy` would on a workspace."""

from __future__ import annotations

import os
import posixpath
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.spec.code.locations import LANGUAGE_SUFFIXES
from airflow_lakeflow.spec.model import DeployValue, Job
from airflow_lakeflow.testing.standin.api.objects import KINDS
from airflow_lakeflow.workspace.user_names import short_names

if TYPE_CHECKING:
    from airflow_lakeflow.testing.standin.service import StandIn

_RESOURCES = {
    "alerts": "alert_v2",
    "clusters": "cluster",
    "dashboards": "dashboard",
    "pipelines": "pipeline",
    "sql_warehouses": "warehouse",
}
_LANGUAGES = {suffix: language for language, suffix in LANGUAGE_SUFFIXES.items()}


class Deployer:
    """Creates each thing that jobs refer to once, so that a lookup by name finds exactly one."""

    def __init__(self, standin: StandIn) -> None:
        self._standin = standin
        self._jobs: dict[tuple[object, ...], int] = {}
        self._objects: dict[tuple[str, str], str] = {}
        self._uploaded: set[tuple[Path, str]] = set()

    def deploy(self, job: Job) -> int:
        """Save a job, unless it has been, and return its id."""
        identity = (job.bundle, job.target, job.key, job.job_id)
        if identity not in self._jobs:
            for task in job.all_tasks():
                if task.child:
                    self.deploy(task.child)
            if job.root and job.workspace_root:
                self._upload(job.root, self._filled(job.workspace_root, job))
            self._jobs[identity] = self._standin.add_job(self._filled(job.settings, job), job.job_id)
        return self._jobs[identity]

    def _filled(self, value: Any, job: Job) -> Any:
        if isinstance(value, dict):
            return {name: self._filled(item, job) for name, item in value.items()}
        if isinstance(value, list):
            return [self._filled(item, job) for item in value]
        if not isinstance(value, str):
            return value
        for placeholder, wanted in job.deploy_values.items():
            if placeholder in value:
                value = value.replace(placeholder, self._value(wanted, job))
        return str(value)

    def _value(self, wanted: DeployValue, job: Job) -> str:
        if wanted.source == "current_user":
            user = self._standin.user
            return {"id": "1", **short_names(user)}.get(wanted.field, user)
        name: str = self._filled(wanted.name, job)
        if wanted.source == "artifact":
            self._standin.add_file(path := name.replace("*", "built"))
            return path
        kind = _RESOURCES.get(wanted.type, wanted.type)
        if (kind, name) not in self._objects:
            self._objects[kind, name] = self._create(kind, name, job)
        return self._objects[kind, name]

    def _create(self, kind: str, name: str, job: Job) -> str:
        if kind not in ("job", "jobs"):
            return self._standin.add_object(kind, name) if kind in KINDS else name
        children = (task.child for task in job.all_tasks() if task.child)
        child = next((one for one in children if self._filled(one.name, one) == name), None)
        return str(self.deploy(child) if child else self._standin.add_job({"name": name}))

    def _upload(self, root: Path, workspace_root: str) -> None:
        if (root, workspace_root) in self._uploaded:
            return
        self._uploaded.add((root, workspace_root))
        for folder, folders, files in os.walk(root):
            folders[:] = [] if "pyvenv.cfg" in files else [name for name in folders if name[0] != "."]
            for file in (Path(folder, name) for name in files if Path(name).suffix.lower() in _LANGUAGES):
                content = file.read_bytes()
                path = posixpath.join(workspace_root, file.relative_to(root).as_posix())
                if b"Databricks notebook source" in content.partition(b"\n")[0]:
                    language = _LANGUAGES[file.suffix.lower()]
                    self._standin.add_file(path.removesuffix(file.suffix), content, language)
                else:
                    self._standin.add_file(path, content)
