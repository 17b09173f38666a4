"""This package as a wheel, built from whatever is installed, with no build tool and no network.

Format: https://packaging.python.org/en/latest/specifications/binary-distribution-format/
"""

import csv
import hashlib
import io
import zipfile
from base64 import urlsafe_b64encode
from collections.abc import Mapping
from importlib.metadata import distributions
from pathlib import Path

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.version import __version__

PACKAGE = "airflow_lakeflow"
WHEEL_NAME = f"{PACKAGE}-{__version__}-py3-none-any.whl"

_INFO = f"{PACKAGE}-{__version__}.dist-info"
_WHEEL = b"Wheel-Version: 1.0\nGenerator: airflow-lakeflow\nRoot-Is-Purelib: true\nTag: py3-none-any\n"


def build_wheel() -> bytes:
    """The wheel. The same code gives the same bytes, from a checkout or from an installed wheel."""
    root = Path(__file__).parents[2]
    files = {}
    for path in root.rglob("*"):
        name = path.relative_to(root.parent)
        if path.is_file() and not any(part[0] == "." or part == "__pycache__" for part in name.parts):
            files[name.as_posix()] = path.read_bytes()
    files = dict(sorted(files.items())) | _metadata()
    return zipped(files | {f"{_INFO}/RECORD": _record(files)})


def zipped(files: Mapping[str, bytes]) -> bytes:
    """A zip that depends only on its files' names, order and content."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            # AWS asks for files in plugins.zip to be readable and executable by all.
            entry.create_system, entry.external_attr = 3, 0o100755 << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _metadata() -> dict[str, bytes]:
    installed = next((one for one in distributions(name=PACKAGE) if one.version == __version__), None)
    if installed is None:
        message = f"Version {__version__} is running but is not installed. Install it, then try again."
        raise InputError.of("not-installed", message)
    texts = {name: installed.read_text(name) for name in ("METADATA", "entry_points.txt", "licenses/LICENSE")}
    files = {f"{_INFO}/{name}": text.encode() for name, text in texts.items() if text}
    return files | {f"{_INFO}/WHEEL": _WHEEL}


def _record(files: Mapping[str, bytes]) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for name, content in files.items():
        digest = urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
        writer.writerow([name, f"sha256={digest}", len(content)])
    writer.writerow([f"{_INFO}/RECORD", "", ""])
    return text.getvalue().encode()
