"""The names that a bundle's resources have once deployed."""

import posixpath
import re

from airflow_lakeflow.spec.formats.bundle.interpolation import PLACEHOLDER

SCHEMA_FIELDS = frozenset(
    {
        ("volumes", "schema_name"),
        ("registered_models", "schema_name"),
        ("pipelines", "schema"),
        ("pipelines", "target"),
    }
)

_NAME_FIELDS = {"clusters": "cluster_name", "dashboards": "display_name", "alerts": "display_name"}
_PREFIXED = frozenset({"jobs", "pipelines", "models", "clusters", "dashboards", "alerts", "sql_warehouses"})
_PREFIXED_AS_IDENTIFIER = frozenset({"schemas", "registered_models", "model_serving_endpoints"})
_THREE_PARTS = "{catalog_name}.{schema_name}.{name}"
_DERIVED = {
    ("schemas", "id"): "{catalog_name}.{name}",
    ("volumes", "id"): _THREE_PARTS,
    ("volumes", "volume_path"): "/Volumes/{catalog_name}/{schema_name}/{name}",
    ("registered_models", "id"): _THREE_PARTS,
    ("catalogs", "id"): "{name}",
    ("model_serving_endpoints", "id"): "{name}",
    ("secret_scopes", "id"): "{name}",
}


def name_field(kind: str) -> str:
    """The field that holds a resource's name."""
    return _NAME_FIELDS.get(kind, "name")


def deployed_name(kind: str, name: str, prefix: str) -> str:
    """A resource's name with the `name_prefix` preset applied in the way of its kind."""
    if kind in _PREFIXED:
        return prefix + name or ("Untitled" if kind == "jobs" else "")
    if kind == "experiments":
        return posixpath.join(posixpath.dirname(name), prefix + posixpath.basename(name))
    return _as_identifier(prefix) + name if kind in _PREFIXED_AS_IDENTIFIER else name


def derived_field(kind: str, key: str, field: str) -> str | None:
    """An id or a path that follows from the resource's own fields, written as references to them."""
    template = _DERIVED.get((kind, "id" if field == "full_name" else field))
    return template and template.replace("{", f"${{resources.{kind}.{key}.")


def _as_identifier(prefix: str) -> str:
    """`[dev ann] ` becomes `dev_ann_`."""
    words = re.findall(rf"(?:{PLACEHOLDER.pattern}|[^\W_])+", prefix.replace("[", ""))
    return "_".join(words) + ("_" if prefix.rstrip(" ").endswith("]") else "")
