"""A local Spark session, started when the code first uses `spark` or imports pyspark."""

import os
import sys
from contextlib import suppress
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any


class LocalSpark:
    """Makes the session. It is an import hook too, as `col` and `getActiveSession` expect one to exist."""

    def __init__(self, scratch: Path) -> None:
        self._scratch, self._session = scratch, None
        self._warehouse = Path(os.environ.get("LAKEFLOW_SPARK_WAREHOUSE", "spark-warehouse")).absolute()
        os.environ["LAKEFLOW_SPARK_WAREHOUSE"] = str(self._warehouse)
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Any, target: ModuleType | None = None) -> ModuleSpec | None:
        """Load pyspark as usual, then start the session."""
        spec = PathFinder.find_spec(name) if name == "pyspark" else None
        if spec and spec.loader:
            load = spec.loader.exec_module

            def load_and_start(module: ModuleType) -> None:
                load(module)
                # Code that imports pyspark may never need Java. If it does, `spark` raises this again.
                with suppress(Exception):
                    self.session()

            spec.loader.exec_module = load_and_start  # type: ignore[method-assign]
        return spec

    def session(self) -> Any:
        """The one session of this process."""
        try:
            sql = import_module("pyspark").sql
        except ImportError:
            raise ImportError("`spark` needs pyspark and Java: pip install pyspark") from None
        if self._session is None:
            self._session = self._start(sql)
        return self._session

    def _start(self, sql: Any) -> Any:
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        settings = {
            "spark.master": "local[*]",
            "spark.local.dir": str(self._scratch),
            "spark.sql.warehouse.dir": str(self._warehouse),
            "spark.sql.shuffle.partitions": "4",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
        }
        session = sql.SparkSession.builder.config(map=settings).getOrCreate()
        session.sparkContext.setLogLevel("ERROR")
        sql.DataFrame.display = display
        for folder in [self._warehouse, *self._warehouse.glob("*.db")]:
            self._register_tables(session, folder)
        return session

    def _register_tables(self, session: Any, folder: Path) -> None:
        """Spark's catalog ends with its process, so tell it of the tables that earlier tasks saved.

        Only a managed table can be overwritten or dropped with its files, and Spark creates none over files
        that exist. So each is created empty elsewhere, then pointed at its files.
        """
        schema = f"`{'default' if folder == self._warehouse else folder.stem}`"
        tables = [done.parent for done in folder.glob("*/_SUCCESS") if any(done.parent.rglob("*.parquet"))]
        if folder == self._warehouse and not tables:
            return
        session.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}")
        session.sql(f"ALTER SCHEMA {schema} SET LOCATION {str(self._scratch / folder.name)!r}")
        for table in tables:
            name = f"{schema}.`{table.name}`"
            session.catalog.createTable("lakeflow_found", str(table), "parquet")
            session.sql(f"CREATE TABLE {name} LIKE lakeflow_found")
            session.sql("DROP TABLE lakeflow_found")
            session.sql(f"ALTER TABLE {name} SET LOCATION {str(table)!r}")
            if any(table.glob("*=*")):
                session.catalog.recoverPartitions(name)
        session.sql(f"ALTER SCHEMA {schema} SET LOCATION {str(folder)!r}")


def display(value: Any = None, *_: Any, **__: Any) -> None:
    """Print a DataFrame's first rows, or any other value."""
    if type(value).__module__.startswith("pyspark.sql") and hasattr(value, "show"):
        value.show(truncate=False)
    else:
        print(value)
