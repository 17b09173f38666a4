"""How much input is read before it is refused. Each limit is well above what Lakeflow itself allows."""

from typing import Any

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.findings import Location

MAX_FILE_BYTES = 256 * 2**20
MAX_DEPTH = 64
"""Levels of mappings and lists, and of variables that refer to further variables."""
MAX_TASKS = 10_000
FREE_EXPANSION = 500_000
"""Values that aliases or variables may add, beyond one for each character of the input."""

_CHARACTERS_PER_VALUE = 32


def measure(value: Any) -> tuple[int, int]:
    """How many values something holds, with long text counting as several, and how deep they nest."""
    if isinstance(value, str):
        return 1 + len(value) // _CHARACTERS_PER_VALUE, 0
    if not isinstance(value, dict | list):
        return 1, 0
    size, height = 1, 0
    for item in (*value, *value.values()) if isinstance(value, dict) else value:
        item_size, item_height = measure(item)
        size, height = size + item_size, max(height, item_height)
    return size, height + 1


def too_deep(location: Location) -> InputError:
    """The error for nesting past `MAX_DEPTH`."""
    message = f"Values are nested more than {MAX_DEPTH} levels deep, which no job needs. Flatten them."
    return InputError.of("too-deep", message, file=location.file, line=location.line)
