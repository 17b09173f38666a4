"""Plan values as Python expressions, laid out as `ruff format` would. Users' text stays a string."""

import os
from collections.abc import Iterable, Mapping
from math import isfinite
from pathlib import Path
from typing import Any

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.translate.plan import Call, ConfigField, Name, Output

WIDTH = 88
CONFIG_VARIABLE = "job"


def quoted(text: str) -> str:
    """A string literal."""
    if text.isprintable() and '"' not in text and "\\" not in text:
        return f'"{text}"'
    if text.count('"') > text.count("'"):
        return repr(str(text))
    return '"' + "".join('\\"' if char == '"' else repr(char)[1:-1] for char in text) + '"'


class Expressions:
    """Prints the values of one plan, and collects the imports that they need."""

    def __init__(self, config: Call, variables: Mapping[str, str], folder: Path) -> None:
        self.imports: dict[str, set[str]] = {}
        self.variables = variables
        """The variable that holds each node."""
        self._config, self._folder = config, folder

    def name(self, target: str) -> str:
        """Import `module:name`."""
        module, _, name = target.partition(":")
        self.imports.setdefault(module, set()).add(name.partition(".")[0])
        return name

    def call(self, function: str, keywords: Mapping[str, Any], indent: str = "") -> str:
        """A call with one keyword argument per line."""
        inner = indent + "    "
        lines = [f"{inner}{key}={self.value(item, inner, len(key) + 1)},\n" for key, item in keywords.items()]
        return f"{function}(\n{''.join(lines)}{indent})"

    def value(self, value: Any, indent: str = "", used: int = 0) -> str:
        """A value that starts `used` columns after the indent, on one line if it fits."""
        if isinstance(value, str):
            return quoted(value)
        if not (parts := self._parts(value)):
            return self._atom(value)
        opening, items, closing = parts
        inner = indent + "    "
        texts = [label + self.value(item, inner, len(label)) for label, item in items]
        flat = f"{opening}{', '.join(texts)}{closing}"
        if not texts or (len(indent) + used + _width(flat) < WIDTH and "\n" not in flat):
            return flat
        return f"{opening}\n{inner}" + f",\n{inner}".join(texts) + f",\n{indent}{closing}"

    def _parts(self, value: Any) -> tuple[str, Iterable[tuple[str, Any]], str] | None:
        if isinstance(value, dict | Mapping):
            return "{", [(f"{self.value(key)}: ", item) for key, item in value.items()], "}"
        if type(value) in (list, tuple):
            return "[", [("", item) for item in value], "]"
        if isinstance(value, Call) and value is not self._config:
            keywords = [(f"{name}=", item) for name, item in value.keywords.items()]
            return f"{self.name(value.target)}(", [("", item) for item in value.arguments] + keywords, ")"
        return None

    def _atom(self, value: Any) -> str:
        if value is self._config:
            return CONFIG_VARIABLE
        if isinstance(value, float) and not isfinite(value):
            return f'float("{value}")'
        if value is None or isinstance(value, int | float):
            return repr(value).replace("e+", "e")
        if isinstance(value, ConfigField):
            return f"{CONFIG_VARIABLE}.{value.name}"
        if isinstance(value, Output):
            return f"{self.variables[value.node_id]}.output"
        if isinstance(value, Name):
            return self.name(value.target)
        if isinstance(value, Path):
            relative = Path(os.path.relpath(value.resolve(), self._folder.resolve())).as_posix()
            return f"{self.name('pathlib:Path')}(__file__).parent / {quoted(relative)}"
        raise InputError.of("not-printable", f"{value!r} cannot be written into a DAG file; use LakeflowDag.")


def _width(text: str) -> int:
    # Wide characters take two columns, so assume the worst.
    return len(text) if text.isascii() else len(text.encode())
