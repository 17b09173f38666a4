"""The embedded Airflow's process. Airflow is imported late, once its printing cannot reach the pipe."""

import gc
import os
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest.mock import patch

from airflow_lakeflow.equivalence.embedded.rpc import serve
from airflow_lakeflow.files import write_atomically

_FUNCTIONS = {
    "run": "embedded.inside.scheduling:run",
    "clear": "embedded.inside.scheduling:clear_and_resume",
    "load": "embedded.inside.parsing:load",
    "describe": "user_dags.reader:describe",
    "fire_times": "user_dags.reader:fire_times",
}


@cache
def prepare_database() -> None:
    """Give this Airflow its empty SQLite database. Migrating takes seconds, so a copy is kept."""
    import airflow
    from airflow import settings
    from sqlalchemy import event

    def unsynchronized(connection: Any, _: object) -> None:
        connection.execute("PRAGMA synchronous=OFF")

    event.listen(settings.engine, "connect", unsynchronized)
    database = Path(os.environ["AIRFLOW_HOME"], "airflow.db")
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    kept = caches / "airflow-lakeflow" / f"airflow-{airflow.__version__}.sqlite"
    if database.exists():
        return
    if kept.exists():
        database.write_bytes(kept.read_bytes())
        return
    from airflow.utils.db import upgradedb

    upgradedb()
    # Processes that get here together each write a whole copy. A read-only home only costs time.
    with suppress(OSError), closing(sqlite3.connect(database)) as connection:
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(kept, connection.serialize())


def _call(target: str, env: Mapping[str, str] | None = None, **arguments: Any) -> Any:
    prepare_database()
    module, name = target.split(":")
    function = getattr(import_module(f"airflow_lakeflow.equivalence.{module}"), name)
    with patch.dict(os.environ, env or {}):
        return function(**arguments)


if __name__ == "__main__":
    gc.set_threshold(200_000)  # Starting Airflow makes millions of objects, and frees few.
    serve({name: partial(_call, target) for name, target in _FUNCTIONS.items()})
