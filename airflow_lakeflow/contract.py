"""What the planner, the operators, the runtime and the checker agree on.

DAG files and Airflow's database hold these ids and keys, so none may change its spelling.
"""

from enum import StrEnum


class Role(StrEnum):
    """What a node does, as far as the states of a run are concerned."""

    TASK = "task"
    """Mirrors a Lakeflow task that does work, and may fail. In `mode="job"`, the whole job."""
    CONDITION = "condition"
    """Mirrors an if/else task. It may fail."""
    OUTCOME = "outcome"
    """Succeeds if its one upstream, a condition, gave `arguments["outcome"]`; otherwise skips itself."""
    DISABLED = "disabled"
    """Mirrors a disabled or left-out task: it always skips itself."""
    GATE = "gate"
    """Does nothing and never fails. The scheduler resolves it from its trigger rule."""
    STEP = "step"
    """A worker task that never fails by itself, such as a loop's inputs."""
    ITERATION = "iteration"
    """The mapped task of a for each. Its instances may fail, and with no items it is skipped."""
    LOOP = "loop"
    """Mirrors a for each task: it fails if an iteration did, or if the inputs were bad."""


WAIT = "lakeflow.wait"
"""Holds a run back until a data trigger fires."""
NO_RUNS = "lakeflow.no_runs"
START = "lakeflow.start"
"""Where a job starts, if that is later than its DAG run."""
END = "lakeflow.end"
RESULT = "lakeflow.result"
DEADLINE = "lakeflow.deadline"
PROBLEM = "lakeflow.problem"
"""The one task of a job that could not be translated."""


class LoopPart(StrEnum):
    """The nodes that a for each has besides its own."""

    INPUTS = "inputs"
    PAGES = "pages"
    ITERATION = "iteration"
    DONE = "done"


def part_id(owner: str, part: str) -> str:
    """The id of a node that serves another: a loop's part, an if/else's outcome, or a gate."""
    return f"{owner}.{part}"


def settled_id(number: int) -> str:
    """The id of a gate behind which several tasks wait for the same ancestors."""
    return f"lakeflow.settled_{number}"


def completion_id(status: str) -> str:
    """The id of the node that announces a run to the jobs that wait for its SUCCESS, FAILED or DONE."""
    return f"lakeflow.completed.{status.lower()}"


SCENARIO_CONF = "lakeflow_scenario"
ONLY_CONF = "lakeflow_only"

RECORD_XCOM = "lakeflow"
RUN_ID_XCOM = "run_id"
URL_XCOM = "run_page_url"

SPARE_TRIES = 3
"""Extra Airflow tries on the Databricks backend, for when a worker dies. They never repeat any work."""
