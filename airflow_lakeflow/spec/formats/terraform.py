"""`databricks_job` resources in Terraform state, raw or from `terraform show -json`.

State holds every block as a list, names repeated blocks in the singular, and fills unset fields with zeros.
Source: https://registry.terraform.io/providers/databricks/databricks/latest/docs/resources/job.
"""

from collections.abc import Iterator
from typing import Any

from airflow_lakeflow.spec.documents.located import Derived, mappings, section
from airflow_lakeflow.spec.validation import schema
from airflow_lakeflow.spec.validation.cleaning import whole_number

_PLURALS = {
    "task": "tasks",
    "job_cluster": "job_clusters",
    "parameter": "parameters",
    "environment": "environments",
    "library": "libraries",
}
_TERRAFORM_ONLY = frozenset({"always_running", "control_run_state", "timeouts", "provider_config"})
_ZERO_MATTERS = frozenset({"enabled", "default", "left", "right", "min_workers", "start_hour"})
_GIT_FIELDS = ("url", "provider", "branch", "tag", "commit")
_JOB = schema.Fields({**schema.TASK.fields, **schema.JOB.fields})
"""A job of API 2.0 holds its one task's fields itself."""


def terraform_jobs(state: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any], int | None]]:
    """Each job's resource name, its settings in the Jobs API's form, and its id."""
    for resource in _resources(section(state, "values", "root_module") or state):
        if resource.get("type") == "databricks_job" and resource.get("mode") != "data":
            instances = [section(instance, "attributes") for instance in mappings(resource.get("instances"))]
            for attributes in filter(None, instances or [section(resource, "values")]):
                settings = _block(attributes, _JOB)
                settings.pop("url", None)
                yield str(resource.get("name")), settings, whole_number(settings.pop("id", None))


def _resources(module: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield from mappings(module.get("resources"))
    for child in mappings(module.get("child_modules")):
        yield from _resources(child)


def _block(attributes: dict[str, Any], shape: schema.Fields) -> dict[str, Any]:
    block = Derived({}, attributes)
    for written, value in attributes.items():
        name = written if written in shape.fields else _PLURALS.get(written, written)
        if name in _GIT_FIELDS and f"git_{name}" in shape.fields:
            name = f"git_{name}"
        if (value or name in _ZERO_MATTERS) and name not in _TERRAFORM_ONLY:
            block[name] = _attribute(value, shape.fields.get(name))
    if shape is schema.CLUSTER and "autoscale" not in block:
        block.setdefault("num_workers", 0)
    return block


def _attribute(value: Any, kind: schema.Kind | None) -> Any:
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        return value
    shape = kind.item if isinstance(kind, schema.ListOf) else kind
    blocks = [
        _block(item, shape if isinstance(shape, schema.Fields) else schema.Fields({})) for item in value
    ]
    return blocks[0] if len(blocks) == 1 and not isinstance(kind, schema.ListOf) else blocks
