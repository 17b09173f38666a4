"""Task values: their limits, and how they are spelt when a reference puts them in text."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

MAX_VALUE_BYTES = 48 * 1024
MAX_VALUES_PER_RUN = 250


class TaskError(Exception):
    """A rule fails the task at run time, before or instead of its own code."""


def compact_json(value: Any) -> str:
    """JSON with no spaces, as Lakeflow writes it."""
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


def as_text(value: Any) -> str:
    """A value as a reference yields it: strings bare, everything else as compact JSON."""
    return value if isinstance(value, str) else compact_json(value)


def check_value(name: str, value: Any) -> None:
    """Raise `TaskError` for a value that Lakeflow would refuse to store."""
    try:
        size = len(compact_json(value).encode())
    except (TypeError, ValueError) as error:
        raise TaskError(f"Task value {name!r} is not JSON: {error}") from None
    if size > MAX_VALUE_BYTES:
        raise TaskError(f"Task value {name!r} is {size:,} bytes of JSON; the limit is {MAX_VALUE_BYTES:,}.")


def input_text(item: Any) -> str:
    """`{{input}}` for one for each item. Observed: numbers inside an object come out as Java doubles."""
    return _with_doubles(item) if isinstance(item, Mapping) else as_text(item)


def input_field_text(value: Any) -> str:
    """`{{input.key}}` for one field of an object item."""
    return value if isinstance(value, str) else _with_doubles(value)


def _with_doubles(value: Any) -> str:
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{compact_json(k)}:{_with_doubles(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_with_doubles, value)) + "]"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _java_double(float(Decimal(value)))
    return compact_json(value)


def _java_double(number: float) -> str:
    """`Double.toString`, which turns to scientific notation outside 0.001 to 10,000,000."""
    exact = Decimal(repr(number))
    if not exact.is_finite():
        return str(exact)
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return repr(number)
    first, *rest = exact.normalize().as_tuple().digits
    return f"{'-' if number < 0 else ''}{first}.{''.join(map(str, rest)) or 0}E{exact.adjusted()}"
