"""The plan's three files."""

import json
from collections.abc import Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from airflow_lakeflow.files import write_atomically
from airflow_lakeflow.report.estate.csv import plan_csv
from airflow_lakeflow.report.estate.page import plan_page


def write_plan(plan: Mapping[str, Any], folder: Path) -> list[Path]:
    """Write all three before replacing any, so that a full disk cannot leave files of two different plans."""
    # The byte order mark is how Excel tells UTF-8. A file's name may have no UTF-8 form.
    contents = {
        "plan.html": plan_page(plan).encode(errors="replace"),
        "plan.csv": plan_csv(plan).encode("utf-8-sig", errors="replace"),
        "plan.json": json.dumps(plan).encode() + b"\n",
    }
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial-", dir=folder) as staging:
        for name, content in contents.items():
            write_atomically(Path(staging, name), content)
        return [Path(staging, name).replace(folder / name) for name in contents]
