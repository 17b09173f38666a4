"""`run_if` over many scenarios at once. Each integer is a set of scenarios, one per bit."""

from functools import cache
from itertools import product
from typing import NamedTuple

from airflow_lakeflow.semantics.outline import TaskOutline
from airflow_lakeflow.semantics.run_if import Edge, decide
from airflow_lakeflow.semantics.selection import Selection
from airflow_lakeflow.semantics.states import Reading, RunIf, State


class Edges(NamedTuple):
    """The scenarios in which some dependency is of each class."""

    succeeded: int = 0
    failed: int = 0
    excluded: int = 0


class Decisions(NamedTuple):
    """The scenarios in which a task runs, is excluded, or ends UPSTREAM_FAILED."""

    runs: int
    excluded: int
    upstream_failed: int


def truth_table(variables: int) -> list[int]:
    """For each variable, the scenarios out of all 2**variables in which it is set."""
    columns: list[int] = []
    for index in range(variables):
        width = 1 << index
        columns = [column | column << width for column in columns]
        columns.append(((1 << width) - 1) << width)
    return columns


@cache
def _table(run_if: RunIf, reading: Reading) -> list[tuple[tuple[bool, ...], State | None]]:
    classes = (Edge.SUCCEEDED, Edge.FAILED, Edge.EXCLUDED)
    rows = product((False, True), repeat=len(classes))
    return [
        (row, decide(run_if, [e for e, on in zip(classes, row, strict=True) if on], reading)) for row in rows
    ]


def decide_many(run_if: RunIf, edges: Edges, reading: Reading, scenarios: int) -> Decisions:
    """`decide` for every scenario in `scenarios`."""
    absent = [scenarios & ~present for present in edges]
    found: dict[State | None, int] = {None: 0, State.EXCLUDED: 0, State.UPSTREAM_FAILED: 0}
    for row, decision in _table(run_if, reading):
        masks = [edges[index] if on else absent[index] for index, on in enumerate(row)]
        if all(masks):
            found[decision] |= masks[0] & masks[1] & masks[2]
    return Decisions(*found.values())


class Sweep:
    """Carries `scenarios` through a job. Decide and finish each selected task after its dependencies."""

    def __init__(self, selection: Selection, scenarios: int) -> None:
        self._selection, self.scenarios = selection, scenarios
        self._ended: dict[tuple[str, str | None], Edges] = {}

    def decide(self, task: TaskOutline, reading: Reading) -> Decisions:
        """What the dependencies that have finished make of a task."""
        succeeded = failed = excluded = 0
        for edge in self._selection.deciding_edges(task):
            ended = self._ended[edge]
            succeeded |= ended.succeeded
            failed |= ended.failed
            excluded |= ended.excluded
        return decide_many(task.run_if, Edges(succeeded, failed, excluded), reading, self.scenarios)

    def finish(self, task: TaskOutline, decisions: Decisions, fails: int, false: int) -> None:
        """End a task. If it runs, it fails in the scenarios `fails`, and an if/else is false in `false`."""
        (runs, excluded, stopped), key = decisions, task.task_key
        succeeded, failed = runs ^ (fails := runs & fails), stopped | fails
        self._ended[key, None] = Edges(succeeded, failed, excluded)
        if task.is_condition:
            true = succeeded ^ (false := succeeded & false)
            self._ended[key, "true"] = Edges(true, failed, excluded | false)
            self._ended[key, "false"] = Edges(false, failed, excluded | true)
