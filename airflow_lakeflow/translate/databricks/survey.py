"""One walk over the settings that go to Databricks, for all the checks that look at every part of them."""

from collections.abc import Mapping
from typing import Any

from airflow_lakeflow.semantics.references.syntax import find_references


class Survey:
    """What JSON data holds, at any depth."""

    def __init__(self, data: Any) -> None:
        self.mappings: list[tuple[str, Mapping[str, Any]]] = []
        """Each mapping, with the name of the field whose value it is, or "" if it is an item of a list."""
        self._names: set[Any] = set()
        self._values: list[str] = []
        self._walk("", data)
        self.references = list(find_references([text for text in self._values if "{{" in text]))
        self.text = "\n".join([*self._values, *map(str, self._names)])
        """Every string and every field name as it is, each on a line of its own."""

    def _walk(self, field: str, value: Any) -> None:
        if isinstance(value, dict):
            self.mappings.append((field, value))
            self._names.update(value)
            for name, item in value.items():
                if isinstance(item, str):
                    self._values.append(item)
                elif not isinstance(item, int):
                    self._walk(name, item)
        elif isinstance(value, list | tuple):
            for item in value:
                self._walk("", item)
        elif isinstance(value, str):
            self._values.append(value)
