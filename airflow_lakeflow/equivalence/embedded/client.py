"""Real Airflow with no set-up: a warm child process with a temporary home and an SQLite database."""

import hashlib
import shutil
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple, Self

from airflow_lakeflow.equivalence.embedded.rpc import Child, private_environment


class TaskResult(NamedTuple):
    """One task instance, after its last try."""

    task_id: str
    map_index: int
    state: str | None
    try_number: int
    xcoms: dict[str, Any]
    log: str
    """What all its tries logged and printed."""
    start: datetime | None
    end: datetime | None
    pid: int | None


class RunResult(NamedTuple):
    """One DAG run."""

    dag_id: str
    run_id: str
    state: str
    instances: list[TaskResult]
    logical_date: datetime | None
    data_interval: tuple[datetime | None, datetime | None]
    run_type: str
    conf: dict[str, Any]
    order: Sequence[str] = ()
    """The task id of each try, in the order in which an embedded Airflow ran them."""

    @property
    def states(self) -> dict[str, str | None]:
        """The state of each task that was not expanded."""
        return {each.task_id: each.state for each in self.instances if each.map_index < 0}

    def task(self, task_id: str, map_index: int = -1) -> TaskResult:
        """One task instance."""
        return {(each.task_id, each.map_index): each for each in self.instances}[task_id, map_index]

    def mapped(self, task_id: str) -> list[TaskResult]:
        """The instances of an expanded task, in order."""
        return [each for each in self.instances if each.task_id == task_id and each.map_index >= 0]


class EmbeddedAirflow:
    """Runs DAGs in the installed Airflow, apart from the user's own settings and database.

    Airflow's own code decides what runs, and runs it, one task at a time as `dag.test()` does. So
    concurrency limits, `dagrun_timeout` and a deferred task's timeout have no effect.

    :param env: More environment variables, such as `AIRFLOW_CONN_...` or `AIRFLOW__CORE__...`.
    """

    worker = "airflow_lakeflow.equivalence.embedded.inside.worker"
    """The module that the child process runs."""

    def __init__(self, env: Mapping[str, str] | None = None) -> None:
        self.home = Path(tempfile.mkdtemp(prefix="lakeflow-airflow-"))
        self._remove_home = weakref.finalize(self, shutil.rmtree, self.home, ignore_errors=True)
        (self.home / "dags").mkdir()
        self._environment = private_environment(self.home, env or {})
        self._child: Child | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """End the process and remove its files."""
        if self._child:
            self._child.close()
        self._remove_home()

    def run(
        self,
        dag: Path | str,
        dag_id: str | None = None,
        conf: Mapping[str, Any] | None = None,
        logical_date: datetime | None = None,
        *,
        env: Mapping[str, str] | None = None,
        last: Sequence[str] = (),
    ) -> RunResult:
        """Make one manual run, to its end. A retry follows at once.

        :param dag: A DAG file, or its source as a string of several lines.
        :param dag_id: Needed if the file holds several DAGs.
        :param logical_date: Now, unless given. An earlier run with the same date is replaced.
        :param env: Environment variables for this run only, such as connections.
        :param last: Tasks to hold back until nothing else can move, and then to run in this order.
        """
        result: RunResult = self.call(
            "run",
            file=self.file(dag),
            dag_id=dag_id,
            conf=dict(conf or {}),
            logical_date=logical_date,
            last=list(last),
            env=env,
        )
        return result

    def file(self, dag: Path | str) -> Path:
        """The absolute path of a DAG file. Source is first written to a file."""
        if isinstance(dag, Path) or "\n" not in dag:
            return Path(dag).absolute()
        path = self.home / "dags" / f"dag_{hashlib.sha256(dag.encode()).hexdigest()[:16]}.py"
        path.write_text(dag, "utf-8")
        return path

    def call(self, function: str, **arguments: Any) -> Any:
        """Call a function of the worker, starting the process if none is running."""
        if self._child is None or self._child.process.returncode is not None:
            self._child = Child(self.worker, self._environment)
        return self._child.call(function, **arguments)
