"""Which files make up a bundle."""

import fnmatch
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from airflow_lakeflow.findings import Finding, Level
from airflow_lakeflow.spec.documents.located import where
from airflow_lakeflow.spec.documents.reading import YAML_SUFFIXES, absolute

ROOT_NAMES = ("databricks.yml", "databricks.yaml")


def root_file(folder: Path) -> Path | None:
    """The file that makes the folder a bundle. A root file of another name is known by its content."""
    return next((folder / name for name in ROOT_NAMES if (folder / name).is_file()), None)


def included_files(root: Path, document: dict[str, Any], errors: list[Finding]) -> list[Path]:
    """The files that a root file includes, in the order in which they load."""

    def refuse(message: str) -> None:
        errors.append(Finding("bad-include", Level.BLOCKED, message, location=where(document, "include")))

    entries = document.get("include") or []
    if not isinstance(entries, list) or not all(isinstance(entry, str) for entry in entries):
        refuse("include must be a list of paths.")
        return []
    files = {absolute(root): root}
    for entry in entries:
        if entry.startswith("/"):
            refuse(f"The include {entry!r} is absolute. Make it relative to this file.")
            continue
        matches = sorted(_glob(str(root.parent), entry.split("/")))
        if not matches and not _is_pattern(entry):
            refuse(f"The include {entry!r} matches no file. Correct or remove it.")
        for match in matches:
            if match.lower().endswith((*YAML_SUFFIXES, ".json")):
                files.setdefault(absolute(match), Path(os.path.normpath(match)))
            else:
                refuse(f"The include {entry!r} matches {match}, which is not YAML or JSON. Narrow it.")
    return list(files.values())[1:]


def _is_pattern(text: str) -> bool:
    return any(character in text for character in "*?[")


def _glob(folder: str, parts: list[str]) -> Iterator[str]:
    """Go's globs: `*` matches hidden files too, and `**` is no more than `*`."""
    paths = [folder]
    for part in parts:
        if _is_pattern(part):
            pattern = part.replace("[^", "[!")
            entries = (entry for path in filter(os.path.isdir, paths) for entry in Path(path).iterdir())
            paths = [str(entry) for entry in entries if fnmatch.fnmatchcase(entry.name, pattern)]
        else:
            paths = [f"{path}/{part}" for path in paths]
    return filter(os.path.exists, paths)
