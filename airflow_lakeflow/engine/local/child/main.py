"""The process in which a task's code runs. It imports little, since every attempt pays for it."""

import _thread
import json
import os
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from airflow_lakeflow.engine.local.child.dbutils import DBUtils, NotebookExit, Secrets
from airflow_lakeflow.engine.local.child.guard import fork_task
from airflow_lakeflow.engine.local.child.notebook_globals import notebook_names, provide_modules

_MAX_TRACE = 20_000
_MAX_MESSAGE = 500


class Channel:
    """Requests to the runner, one line of JSON each way."""

    def __init__(self, descriptor: int) -> None:
        os.set_inheritable(descriptor, False)
        self._reader = os.fdopen(descriptor, "rb", closefd=False)
        self._writer = os.fdopen(descriptor, "wb", closefd=False)
        self._lock = _thread.allocate_lock()

    def receive(self) -> Any:
        """The runner's next message."""
        return json.loads(self._reader.readline())

    def ask(self, *request: Any) -> Any:
        """Send a request, and return the answer or raise the runner's refusal as a `ValueError`."""
        with self._lock:
            self._writer.write(json.dumps(request).encode() + b"\n")
            self._writer.flush()
            refusal, answer = self.receive()
        if refusal:
            raise ValueError(refusal)
        return answer


def main(descriptor: int, scratch: str) -> None:
    """Run the program that the runner sends, and tell it how that ended."""
    fork_task(scratch)
    channel, process, secrets = Channel(descriptor), os.getpid(), Secrets()
    program = channel.receive()
    dbutils = DBUtils(program, channel.ask, secrets)
    try:
        _run(program, dbutils, Path(scratch))
    except NotebookExit as stop:
        print(f"Notebook exited: {stop.value}")
        channel.ask("exit", secrets.redact(stop.value))
    except BaseException as error:
        clean_exit = isinstance(error, SystemExit) and not error.code and program["kind"] != "notebook_task"
        if os.getpid() != process:
            raise
        if clean_exit:
            # Source: https://github.com/kedro-org/kedro/pull/3191
            print("Note: some Databricks runtimes fail a task that calls sys.exit, even with status 0.")
            return
        message, trace = map(secrets.redact, _describe(error))
        print(trace, end="", file=sys.stderr)
        channel.ask("fail", message[:_MAX_MESSAGE], trace[-_MAX_TRACE:])
        # Threads that the code left behind must not keep a failed task going.
        os._exit(1)


def _run(program: dict[str, Any], dbutils: DBUtils, scratch: Path) -> None:
    names = notebook_names(dbutils, scratch)
    provide_modules(names)
    # Classes defined by the code must be found under `__main__` to be pickled.
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(names)
    paths = [_unpacked(path, scratch) for path in program["paths"]]
    sys.path[:0] = paths
    # For the Python processes that the code starts, Spark's workers among them.
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*paths, os.environ.get("PYTHONPATH")]))
    sys.argv = [program.get("file") or program["target"], *program["arguments"]]
    os.chdir(program["folder"])
    if program["kind"] == "notebook_task":
        from airflow_lakeflow.engine.local.child.cells import run_notebook

        run_notebook(Path(program["file"]), vars(module), dict(vars(module)), dbutils)
    elif "file" in program:
        module.__file__ = program["file"]
        exec(compile(Path(program["file"]).read_bytes(), program["file"], "exec"), vars(module))
    else:
        from pkgutil import resolve_name

        resolve_name(program["target"])()


def _unpacked(path: str, scratch: Path) -> str:
    """A wheel is unpacked, since extension modules and data files do not load from a zip."""
    if not path.endswith(".whl"):
        return path
    import zipfile

    scratch.mkdir(mode=0o700, exist_ok=True)
    with zipfile.ZipFile(path) as wheel:
        wheel.extractall(scratch / "wheels")
    return str(scratch / "wheels")


def _describe(error: BaseException) -> tuple[str, str]:
    """One line about an error, and its traceback without this package's frames."""
    import traceback

    report, ours = traceback.TracebackException.from_exception(error), str(Path(__file__).parent)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(ours)]
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}".removesuffix(": "), "".join(report.format())
