"""What tasks do under a scenario. The engine and the operators both follow scripts through these."""

from collections.abc import Mapping
from typing import Any

from airflow_lakeflow.engine.bodies import Attempt, Finish, Stop
from airflow_lakeflow.engine.event_loop import EventLoop
from airflow_lakeflow.engine.scenarios.model import TaskScript
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.semantics.conditions import evaluate
from airflow_lakeflow.semantics.for_each import resolve_inputs
from airflow_lakeflow.semantics.references.scope import Scope
from airflow_lakeflow.semantics.references.values import TaskError, check_value
from airflow_lakeflow.semantics.states import State

DEFAULT_SECONDS = 1
_MESSAGES = {"failed": "The scenario fails it.", "canceled": "The scenario cancels it."}


def timed_out(timeout: float | None) -> Result:
    """The result of an attempt that ran past its `timeout_seconds`."""
    return Result(State.TIMEDOUT, f"Timed out after {timeout:g} s." if timeout else "Timed out.")


def play(script: TaskScript, executions: int, timeout: float | None) -> tuple[Result, float]:
    """The result of one scripted attempt, and how many seconds it takes."""
    ending = script.ending(executions)
    seconds = DEFAULT_SECONDS if script.seconds is None else script.seconds
    if ending == "timedout" or (timeout and seconds > timeout):
        result, seconds = timed_out(timeout), timeout or seconds
    else:
        result = Result(State(ending.upper()), _MESSAGES.get(ending, ""))
    try:
        for name, value in script.values.items():
            check_value(name, value)
    except TaskError as error:
        return Result(State.FAILED, str(error)), seconds
    return result._replace(values=script.values, output=dict(script.output.items())), seconds


def start_scripted(script: TaskScript, attempt: Attempt, loop: EventLoop, finish: Finish) -> Stop:
    """Play one attempt on an event loop."""
    result, seconds = play(script, attempt.executions, attempt.timeout)
    timer = loop.call_at(loop.now() + seconds, lambda: finish(result))

    def stop() -> Result:
        timer.cancel()
        return result

    return stop


def run_condition(
    condition: Mapping[str, Any], scope: Scope, script: TaskScript | None, executions: int
) -> tuple[Result, dict[str, Any] | None]:
    """An if/else task's result, and its operands as resolved."""
    if script and script.ending(executions) != "success":
        return play(script, executions, None)[0], None
    if script and script.outcome:
        return Result(State.SUCCESS, f"The scenario makes it {script.outcome}.", outcome=script.outcome), None
    left, op, right, outcome = evaluation = evaluate(condition, scope)
    return Result(State.SUCCESS, f"{evaluation}.", outcome=outcome), {"left": left, "op": op, "right": right}


def loop_inputs(for_each: Mapping[str, Any], scope: Scope, script: TaskScript | None) -> list[Any]:
    """The items of a for each."""
    return script.inputs if script and script.inputs is not None else resolve_inputs(for_each, scope)
