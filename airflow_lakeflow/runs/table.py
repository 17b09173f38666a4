"""A run as a table of tasks, for a terminal or a task log."""

from collections.abc import Iterator
from typing import TextIO

from airflow_lakeflow.runs.model import Run, TaskRun
from airflow_lakeflow.runs.shown_state import STUBBED, shown_state
from airflow_lakeflow.semantics.states import FAILURES, NEVER_RAN, State
from airflow_lakeflow.terminal import Cell, paint, printable, table
from airflow_lakeflow.wording import duration

_MAX_ITERATIONS_SHOWN = 10


def state_colour(state: State | None) -> str:
    """The terminal colour of a state."""
    if state in FAILURES:
        return "yellow" if state in NEVER_RAN else "red"
    return {State.SUCCESS: "green", State.SUCCESS_WITH_FAILURES: "yellow"}.get(state or State.EXCLUDED, "dim")


def run_table(run: Run, stream: TextIO | None = None) -> str:
    """One line per task with why it ran or did not, then the job's result and any notes."""
    took = duration(run.seconds) + (f", repaired {len(run.repairs)}x" if run.repairs else "")
    result = paint(run.state or "RUNNING", state_colour(run.state), stream)
    lines = [
        table(("Task", "State", "Attempts", "Time", "Why"), _rows(run, ""), stream),
        "",
        f"Job {printable(run.job_key)}: {result} in {took}. {printable(run.message)}",
        *(f"Note: {printable(note)}" for note in run.notes),
    ]
    return "\n".join(line.rstrip() for line in lines)


def _rows(run: Run, indent: str) -> Iterator[list[Cell]]:
    for key, attempts in run.attempts.items():
        last = attempts[-1]
        yield _row(indent + key, attempts)
        loop = last.iteration_attempts()
        failed = [at for at, tries in loop.items() if tries[-1].state is not State.SUCCESS]
        for at in failed[:_MAX_ITERATIONS_SHOWN]:
            yield _row(f"{indent}  {loop[at][0].task_key}[{at}]", loop[at])
        if last.child:
            yield from _rows(last.child, indent + "  ")


def _row(label: str, attempts: list[TaskRun]) -> list[Cell]:
    last, ran = attempts[-1], [attempt for attempt in attempts if attempt.ran]
    result = last.result
    state = shown_state(last)
    why = [last.reason, result.message if result and (last.ran or not last.reason) else ""]
    return [
        label,
        (state, "cyan" if state == STUBBED else state_colour(last.state)),
        str(len(ran)) if ran else "-",
        duration((ran[-1].end_time or ran[-1].start_time) - ran[0].start_time) if ran else "-",
        " ".join(filter(None, why)),
    ]
