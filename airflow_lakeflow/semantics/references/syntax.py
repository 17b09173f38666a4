"""The syntax of dynamic value references, such as `{{job.parameters.day}}`.

Source: https://docs.databricks.com/aws/en/jobs/dynamic-value-references. Broken syntax and unknown
namespaces, `{{secrets/...}}` among them, are plain text. A bad path in a known namespace is an error.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import Any, NamedTuple

TIME_PARTS = frozenset(
    {"iso_date", "iso_datetime", "iso_weekday", "is_weekday", "timestamp_ms"}
    | {"year", "month", "day", "hour", "minute", "second"}
)
DEPRECATED = {
    "job_id": ("job", "id"),
    "run_id": ("task", "run_id"),
    "parent_run_id": ("job", "run_id"),
    "task_key": ("task", "name"),
    "task_retry_count": ("task_retry_count",),
    "start_date": ("start_date",),
    "start_time": ("start_time",),
}
_NAMESPACES = frozenset({"job", "task", "tasks", "workspace", "input", "backfill"})

_ANY, _END = "*", ""
_LEAF: dict[str, Any] = {_END: {}}
_TIME = dict.fromkeys(sorted(TIME_PARTS), _LEAF)
_COMMIT = {"version": _LEAF, "commit_timestamp": {"iso_datetime": _LEAF}}
_TASK = dict.fromkeys(("run_id", "execution_count", "notebook_path"), _LEAF)
_PATHS: dict[str, Any] = {
    "job": {
        **dict.fromkeys(("id", "name", "run_id", "repair_count"), _LEAF),
        "parameters": {_ANY: _LEAF},
        "start_time": _TIME,
        "trigger": {
            "type": _LEAF,
            "time": _TIME,
            "file_arrival": {"location": _LEAF},
            "table_update": {"updated_tables": _LEAF, **_COMMIT, _ANY: _COMMIT},
            "model": {"updates": _LEAF},
            "job_completion": {"completed_jobs": _LEAF},
        },
    },
    "task": {"name": _LEAF, **_TASK},
    "tasks": {
        _ANY: {
            **_TASK,
            "result_state": _LEAF,
            "error_code": _LEAF,
            "values": {_ANY: _LEAF},
            "output": {
                **dict.fromkeys(("rows", "alert_state", "catalog_name", "schema_name"), _LEAF),
                "first_row": {**_LEAF, _ANY: _LEAF},
            },
        }
    },
    "workspace": {"id": _LEAF, "url": _LEAF},
    "input": {**_LEAF, _ANY: _LEAF},
    "backfill": {part: _LEAF for part in _TIME if part not in ("hour", "minute", "second")},
    **dict.fromkeys(("task_retry_count", "start_date", "start_time"), _LEAF),
}

_BRACES = re.compile(r"\{\{([^{}]*)\}\}")
# Square brackets are not in the docs, but Databricks Labs' own jobs (Lakebridge) run with them.
_SEGMENT = re.compile(r"`[^`]+`|\[[\w-]+\]|[\w-]+")
_PATH = re.compile(rf"(?:{_SEGMENT.pattern})(?:\.(?:{_SEGMENT.pattern}))*")
_DATE_MATH = re.compile(
    r"\(\s*(job\.start_time|job\.trigger\.time)\s*([+-])\s*([0-9]{1,9})\."
    r"(minute|hour|day|week|month|year)s?\s*\)\.\[?(\w+)\]?"
)


class Reference(NamedTuple):
    """One reference. `path` has bare names, and a deprecated name is replaced by its successor."""

    text: str
    path: tuple[str, ...]
    shift: tuple[int, str] | None = None
    """Date arithmetic on a time, as a signed amount and a singular unit."""

    @property
    def names_unknown_field(self) -> bool:
        """Whether it asks a task for a field that is neither documented nor a misspelling of one that is."""
        if self.path[0] != "tasks" or len(self.path) != 3:
            return False
        return not get_close_matches(self.path[2], _PATHS["tasks"][_ANY], n=1)

    @property
    def problem(self) -> str | None:
        """Why Lakeflow would refuse this path in any job, or None."""
        level = _PATHS
        for depth, segment in enumerate((*self.path, _END)):
            found = level.get(segment, level.get(_ANY) if segment else None)
            if found is None:
                names = ["<name>" if name == _ANY else name for name in level if name]
                expected = f"one of {', '.join(names)}" if names else "nothing"
                return (
                    f"{self.text} is not a valid reference: {'.'.join(self.path[:depth])} takes {expected}."
                )
            level = found
        return None


@lru_cache(maxsize=4096)
def _parse(text: str) -> Reference | None:
    inner = text[2:-2].strip()
    if inner in DEPRECATED:
        return Reference(text, DEPRECATED[inner])
    if math := _DATE_MATH.fullmatch(inner):
        time, sign, amount, unit, part = math.groups()
        return Reference(text, (*time.split("."), part), (int(sign + amount), unit))
    if not _PATH.fullmatch(inner):
        return None
    path = tuple(name[1:-1] if name[0] in "`[" else name for name in _SEGMENT.findall(inner))
    return Reference(text, path) if path[0] in _NAMESPACES else None


def find_references(value: Any) -> Iterator[Reference]:
    """Every reference in a string, or in the strings inside lists and the values of mappings."""
    pending = [value]
    while pending:
        if isinstance(item := pending.pop(), str):
            if "{{" in item:
                yield from filter(None, (_parse(match[0]) for match in _BRACES.finditer(item)))
        elif isinstance(item, dict | Mapping):  # The test for a plain dict is the quick one.
            pending += reversed([*item.values()])
        elif isinstance(item, list | tuple):
            pending += reversed(item)


def substitute(value: Any, lookup: Callable[[Reference], str]) -> Any:
    """A copy of `value` with each reference replaced. What is put in is not scanned again."""

    def replace(match: re.Match[str]) -> str:
        reference = _parse(match[0])
        return lookup(reference) if reference else match[0]

    if isinstance(value, str):
        return _BRACES.sub(replace, value) if "{{" in value else value
    if isinstance(value, Mapping):
        return {key: substitute(item, lookup) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [substitute(item, lookup) for item in value]
    return value
