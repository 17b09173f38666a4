"""Files to parsed values."""

import json
import os
import sys
from pathlib import Path
from typing import Any

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.findings import Finding
from airflow_lakeflow.spec.documents.json_reader import read_json
from airflow_lakeflow.spec.documents.limits import MAX_FILE_BYTES
from airflow_lakeflow.spec.documents.located import section

STDIN = Path("-")
YAML_SUFFIXES = (".yml", ".yaml")


def file_name(path: Path) -> str:
    """What findings call the file."""
    return "<stdin>" if path == STDIN else str(path)


def absolute(path: str | Path) -> str:
    """The path from the root. Links are not followed, so a linked file's neighbours stay the same."""
    return os.path.abspath(path)  # noqa: PTH100


def read_mapping(path: Path) -> dict[str, Any]:
    """The mapping that a file holds, or an empty one if it holds anything else. Raises `InputError`."""
    return section(next(iter(parse(read_text(path), path, [])), None))


def read_text(path: Path) -> str:
    """A file's text, from UTF-8 or UTF-16. Raises `InputError`."""
    try:
        data = _read_bytes(path)
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise InputError.of("file-error", f"{error.strerror}.", file=file_name(path)) from None
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        message = "The file is neither UTF-8 nor UTF-16. Save it as UTF-8."
        raise InputError.of("bad-encoding", message, file=file_name(path), line=line) from None


def _read_bytes(path: Path) -> bytes:
    size = 0 if path == STDIN else path.stat().st_size
    if path == STDIN:
        data = sys.stdin.buffer.read(MAX_FILE_BYTES + 1)
    elif size <= MAX_FILE_BYTES:
        with path.open("rb") as file:
            # A pipe has no size.
            data = file.read(size or MAX_FILE_BYTES + 1)
    if size > MAX_FILE_BYTES or len(data) > MAX_FILE_BYTES:
        message = f"The file is larger than {MAX_FILE_BYTES >> 20} MiB. Split it into a folder of files."
        raise InputError.of("too-large", message, file=file_name(path))
    return data


def parse(text: str, path: Path, notes: list[Finding]) -> list[Any]:
    """The JSON or YAML documents in a file's text. Raises `InputError`."""
    suffix = path.suffix.lower()
    if suffix == ".json" or (suffix not in YAML_SUFFIXES and text[:4096].lstrip()[:1] in ("{", "[")):
        return read_json(text, file_name(path), notes)
    from airflow_lakeflow.spec.documents.yaml_reader import read_yaml

    return read_yaml(text, file_name(path), notes)
