"""What makes a launch the same launch again: idempotency tokens, and the mark in a run's name."""

from __future__ import annotations

import re
import secrets
from hashlib import sha256
from typing import TYPE_CHECKING, NamedTuple

from airflow_lakeflow.version_compat import base_url

if TYPE_CHECKING:
    from airflow_lakeflow.runtime.context import RunContext

_MARK = re.compile(r"\[airflow (\w+)\.(-?\d+)\.(\w+)\.(\d+)\]$")

_test_runs: dict[str, str] = {}
"""What tells apart the DAG runs of `dag.test()`, whose start Airflow sets to their logical date."""


class Mark(NamedTuple):
    """Ends a submitted run's name. No response shows a run's token, so this is how a run is found."""

    task: str
    map_index: int
    round: str
    attempt: int

    def __str__(self) -> str:
        return f"[airflow {'.'.join(map(str, self))}]"

    @classmethod
    def read(cls, run_name: str) -> Mark | None:
        """The mark in a name, if it has one."""
        found = _MARK.search(run_name)
        return cls(found[1], int(found[2]), found[3], int(found[4])) if found else None


class Identity:
    """One round of a task instance: its tries from one clear to the next.

    `max_tries` changes with a clear and with nothing else. The DAG run's start, to the microsecond, stays
    while the DAG run goes on, and differs in a DAG run that was made again and in another Airflow.
    """

    def __init__(self, run: RunContext, *, resumed: bool) -> None:
        ti, start = run.ti, run.dag_run.start_date
        self.map_index: int = -1 if ti.map_index is None else ti.map_index
        self.task = _digest(base_url(), ti.dag_id, ti.run_id, ti.task_id)[:12]
        instance = _digest(ti.dag_id, ti.run_id, ti.task_id, self.map_index)
        self.instance = instance[:16]
        testing = run.context.get("test_mode") or start in (None, run.context.get("logical_date"))
        if testing and not resumed and (run.tries == 1 or instance not in _test_runs):
            _test_runs[instance] = secrets.token_hex()
        unique = _test_runs.get(instance) if testing else start.timestamp()
        self.round = _digest(instance, unique, ti.max_tries)[:40]

    def token(self, attempt: int = 1) -> str:
        """The idempotency token of an attempt. The API allows 64 characters."""
        return f"airflow-{self.round}-{attempt}"

    def mark(self, attempt: int) -> Mark:
        """The mark of an attempt's run."""
        return Mark(self.task, self.map_index, self.round[:8], attempt)


def _digest(*parts: object) -> str:
    return sha256("\0".join(map(str, parts)).encode()).hexdigest()
