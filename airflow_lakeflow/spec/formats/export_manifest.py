"""The file that marks a folder as the work of `airflow-lakeflow export`."""

from pathlib import Path
from typing import Any

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.spec.documents.reading import read_mapping

MANIFEST = "export.json"
EXPORT_FORMAT = 1


def read_manifest(folder: Path) -> dict[str, Any]:
    """What an export says about the folder, or nothing if no export wrote it."""
    try:
        manifest = read_mapping(folder / MANIFEST)
    except InputError:
        return {}
    return manifest if "complete" in manifest else {}
