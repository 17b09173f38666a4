"""Which task values have to cross from one run to another in `mode="tasks"`."""

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from airflow_lakeflow.findings import Finding, Level
from airflow_lakeflow.semantics.references.syntax import Reference
from airflow_lakeflow.semantics.selection import ancestors
from airflow_lakeflow.semantics.task_types import NOTEBOOK, SET_VALUES, SQL, WHEEL
from airflow_lakeflow.spec.code.locations import code_path
from airflow_lakeflow.spec.code.notebooks import MAX_BYTES, find_file
from airflow_lakeflow.spec.code.value_uses import Uses, find_uses
from airflow_lakeflow.spec.model import Job, Task

_UNKNOWN = Uses(unread=["?"])


def _setter(task: Task) -> Task | None:
    """The task whose code sets this one's values. Those of a for each are its nested task's."""
    work = task.nested or task
    return work if work.type in SET_VALUES else None


class _LocalFiles:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.read, self.names = cache(self._read), cache(self._names)

    def _read(self, path: str) -> tuple[str, str] | None:
        file = find_file(path, None, self._job.root, self._job.workspace_root)
        with suppress(OSError):
            if file and file.stat().st_size <= MAX_BYTES:
                text = file.read_text("utf-8-sig", "replace")
                # UTF-16 would hide every word of the file.
                return None if "\0" in text else (file.as_posix(), text)
        return None

    def _names(self, folder: str) -> frozenset[str]:
        try:
            return frozenset(os.listdir(folder))  # noqa: PTH208
        except OSError:
            return frozenset()


class ValuePlan:
    """Finds the uses of task values in references and in code. `tasks` are those that can run."""

    def __init__(self, job: Job, tasks: list[Task], references: list[Reference]) -> None:
        self._job, self._tasks, self._references = job, tasks, references
        self.arguments: dict[str, dict[str, Any]] = defaultdict(dict)
        """`LakeflowTaskOperator`'s bridge arguments, by task key."""
        self._by_key = {task.task_key: task for task in job.all_tasks()}
        self._files = _LocalFiles(job)
        self._code: dict[str, Uses] = {}

    def plan(self) -> Iterator[Finding]:
        """Fill `arguments`, and say what it costs and what cannot be carried."""
        job = self._job
        self._follow_references()
        unchecked = []
        for outer in self._tasks:
            task = outer.nested or outer
            if not outer.depends_on or task.type not in SET_VALUES or "warehouse_id" in task.body:
                continue
            uses = self._uses(task)
            for producer, name in sorted(uses.gets, key=repr):
                yield from self._carry(outer, task, producer, name)
            if uses.unread and code_path(task.type, task.body).workspace_path:
                self.arguments[task.task_key]["check_code"] = True
            elif uses.unread:
                unchecked.append(outer)
        yield from self._guess(unchecked) if unchecked else ()
        if bridged := sum(map(self._bridge_tasks, self.arguments)):
            message = (
                f"Task values cross between runs through {bridged} extra notebook task(s), each about 7 to "
                "30 s of serverless time. Put the notebook in the workspace once with `airflow-lakeflow "
                "bridge`."
            )
            yield job.finding("bridge", Level.EXACT, message)

    def _follow_references(self) -> None:
        for reference in self._references:
            match reference.path:
                case ("tasks", producer, "values", name):
                    self._publish(producer, [name])
                case ("tasks", producer, "output", *_) if producer in self._by_key:
                    self.arguments[producer]["publishes_output"] = True

    def _publish(self, producer: str, names: list[str]) -> None:
        if names and producer in self._by_key and (setter := _setter(self._by_key[producer])):
            arguments = self.arguments[setter.task_key]
            arguments["publishes"] = sorted({*arguments.get("publishes", ()), *names})

    def _read(self, task: Task, producer: Task, names: list[str]) -> None:
        names = names if _setter(producer) else []
        self._publish(producer.task_key, names)
        reads = self.arguments[task.task_key].setdefault("reads", {})
        reads[producer.task_key] = sorted({*reads.get(producer.task_key, ()), *names})

    def _carry(self, outer: Task, task: Task, named: str | None, name: str | None) -> Iterator[Finding]:
        """Plan one `taskValues.get`. A name that is computed stands for every one that it could be."""
        if named is None:
            producers = self._above(outer)
        else:
            producers = [self._by_key[named]] if named in self._by_key and named != task.task_key else []
        for producer in producers:
            uses = self._uses(setter) if (setter := _setter(producer)) else Uses()
            known = not uses.unread and None not in uses.sets
            if name is not None:
                self._read(task, producer, [name] if named or not known or name in uses.sets else [])
            elif known:
                self._read(task, producer, list(filter(None, uses.sets)))
            else:
                message = (
                    f"Its code computes the key that it gives to taskValues.get, and the keys that "
                    f"{producer.task_key} sets are not known, so a value could be lost between runs. "
                    "Write the keys as literals, pass the value as a parameter, or use --mode mirror."
                )
                yield self._job.finding("task-values-computed", Level.BLOCKED, message, task)
                return

    def _guess(self, unchecked: list[Task]) -> Iterator[Finding]:
        """Code that can be read neither now nor at run time gets all the values known to be set above it."""
        setters = {
            key for key, task in self._by_key.items() if task.type in SET_VALUES and self._uses(task).sets
        }
        for outer in unchecked if setters else ():
            task = outer.nested or outer
            for producer in self._above(outer):
                if producer.task_key in setters:
                    yield from self._carry(outer, task, producer.task_key, None)
        notebooks = [outer.task_key for outer in unchecked if (outer.nested or outer).type == NOTEBOOK]
        keys = notebooks or [outer.task_key for outer in unchecked]
        message = (
            f"The code of {', '.join(keys[:5])}{' and others' if keys[5:] else ''} is not here and cannot be "
            "fetched at run time, so it was not checked for taskValues.get, which raises ValueError for a "
            "task outside its run. Translate beside the sources, or use --mode mirror."
        )
        # Databricks documents taskValues.get for notebooks only.
        yield self._job.finding("task-values-unchecked", Level.DIFFERS if notebooks else Level.EXACT, message)

    def _above(self, outer: Task) -> list[Task]:
        keys = sorted(ancestors(self._job, [outer.task_key]) - {outer.task_key})
        tasks = (self._job.by_key[key].nested or self._job.by_key[key] for key in keys)
        return [task for task in tasks if task.type in SET_VALUES]

    def _uses(self, task: Task) -> Uses:
        root = self._job.root
        if root is None or not (task.local_file or task.type == WHEEL):
            return _UNKNOWN
        if task.task_key not in self._code:
            self._code[task.task_key] = self._read_code(task, root.absolute())
        return self._code[task.task_key]

    def _read_code(self, task: Task, root: Path) -> Uses:
        if task.local_file:
            roots = [root.as_posix(), f"{root.as_posix()}/src"]
            return find_uses((root / task.local_file).as_posix(), self._files, roots)
        from airflow_lakeflow.spec.code.wheels import find_entry_point

        package, name = task.body.get("package_name", ""), task.body.get("entry_point", "")
        if entry := find_entry_point(package, name, root):
            module = entry.target.partition(":")[0].replace(".", "/")
            for folder in entry.paths:
                for file in (f"{folder}/{module}.py", f"{folder}/{module}/__init__.py"):
                    if self._files.read(file):
                        return find_uses(file, self._files, entry.paths)
        return _UNKNOWN

    def _bridge_tasks(self, key: str) -> int:
        arguments = self.arguments[key]
        rows = "publishes_output" in arguments and "query" in self._by_key[key].settings.get(SQL, ())
        return len(arguments.get("reads", ())) + ("publishes" in arguments or rows)
