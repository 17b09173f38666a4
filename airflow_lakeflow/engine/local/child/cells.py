"""Running a notebook's cells in one namespace."""

import linecache
from pathlib import Path
from types import CoroutineType
from typing import Any

from airflow_lakeflow.engine.local.child.dbutils import DBUtils, NotebookExit
from airflow_lakeflow.spec.code.notebooks import NotebookCell, NotebookError, read_cells, run_target

_ALLOW_TOP_LEVEL_AWAIT = 0x2000
"""`ast.PyCF_ALLOW_TOP_LEVEL_AWAIT`, without the cost of importing `ast`."""


def run_notebook(path: Path, namespace: dict[str, Any], fresh: dict[str, Any], dbutils: DBUtils) -> None:
    """Run every cell. A restart of Python resets `namespace` to `fresh`. An exit raises `NotebookExit`."""
    for cell in read_cells(path):
        if cell.kind == "python":
            _run_python(cell, namespace)
        elif cell.kind == "install":
            print(f"Not run locally, where packages come from this environment: {cell.text}")
        elif cell.kind == "run":
            target = run_target(cell, dbutils.notebook.root, dbutils.notebook.workspace_root)
            with dbutils.widgets.given(dict(cell.arguments)):
                try:
                    run_notebook(target, namespace, fresh, dbutils)
                except NotebookExit as stop:
                    # It ends only the notebook that `%run` named.
                    print(f"Notebook exited: {stop.value}")
        else:
            raise NotebookError(f"{cell.place} is {cell.text}, and only Python runs locally.")
        if dbutils.library.restart_wanted:
            dbutils.library.restart_wanted = False
            namespace.clear()
            namespace.update(fresh)


def _run_python(cell: NotebookCell, namespace: dict[str, Any]) -> None:
    if cell.number:
        linecache.cache[cell.filename] = (0, None, cell.code.splitlines(keepends=True), cell.filename)
    result = eval(compile(cell.code, cell.filename, "exec", _ALLOW_TOP_LEVEL_AWAIT), namespace)
    if isinstance(result, CoroutineType):
        import asyncio

        asyncio.run(result)
