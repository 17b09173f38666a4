"""Standing in for a task that cannot or should not run locally."""

import json
import threading
import traceback
from collections.abc import Callable, Mapping
from functools import partial
from queue import SimpleQueue
from typing import Any, NamedTuple

from airflow_lakeflow.engine.bodies import Attempt, Finish, Stop
from airflow_lakeflow.engine.event_loop import EventLoop
from airflow_lakeflow.engine.local.values import AttemptValues
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.semantics.references.values import TaskError
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.semantics.task_types import task_type
from airflow_lakeflow.spec.code.runnable import PARAMETER_FIELDS


class StubbedTask(NamedTuple):
    """What a stub function receives."""

    task_key: str
    parameters: Any
    """The task's parameters as its code would get them: a dict or a list."""
    settings: Mapping[str, Any]
    """The whole task, with references resolved and job parameters pushed down."""
    executions: int
    """How many attempts came before."""
    item: Any
    """The input of this iteration of a for each, otherwise None."""
    values_of: Callable[[str], Mapping[str, Any]]
    """The task values of an upstream task."""


Stub = Callable[[StubbedTask], Mapping[str, Any] | None] | Mapping[str, Any] | None
"""None, the task values to set, or a function that returns either. One that raises fails the attempt."""


def start_stub(stub: Stub, attempt: Attempt, values: AttemptValues, loop: EventLoop, finish: Finish) -> Stop:
    """Play one attempt. A function gets a thread, which a stop abandons, as Python cannot end it."""

    def end(returned: Any) -> None:
        finish(_result(returned, values))

    def call(function: Callable[[StubbedTask], Any]) -> None:
        try:
            returned = function(_task(attempt, partial(_values_on_loop, values, loop)))
        except BaseException as error:
            returned = error
        loop.post(partial(end, returned))

    if callable(stub):
        threading.Thread(target=call, args=(stub,), daemon=True).start()
    else:
        loop.call_soon(partial(end, stub))
    return lambda: Result(State.CANCELED, stubbed=True)


def _task(attempt: Attempt, values_of: Callable[[str], Mapping[str, Any]]) -> StubbedTask:
    body = attempt.settings.get(task_type(attempt.settings), {})
    parameters: Any = next((body[field] for field in PARAMETER_FIELDS if body.get(field)), {})
    item = attempt.iteration.item if attempt.iteration else None
    return StubbedTask(attempt.task_key, parameters, attempt.settings, attempt.executions, item, values_of)


def _values_on_loop(values: AttemptValues, loop: EventLoop, task_key: str) -> Mapping[str, Any]:
    answers: SimpleQueue[Mapping[str, Any] | TaskError] = SimpleQueue()

    def look_up() -> None:
        try:
            answers.put(json.loads(json.dumps(dict(values.of(task_key)))))
        except TaskError as error:
            answers.put(error)

    loop.post(look_up)
    if isinstance(answer := answers.get(), TaskError):
        raise answer
    return answer


def _result(returned: Any, values: AttemptValues) -> Result:
    if isinstance(returned, BaseException):
        message = f"The stub raised {type(returned).__name__}: {returned}"
        return Result(State.FAILED, message, "".join(traceback.format_exception(returned)), stubbed=True)
    try:
        if returned is not None and not isinstance(returned, Mapping):
            raise TaskError(f"A stub gives task values as a dict, or None, not {type(returned).__name__}.")
        for name, value in (returned or {}).items():
            values.set(str(name), value)
    except TaskError as error:
        return Result(State.FAILED, str(error), stubbed=True)
    own = json.loads(json.dumps(values.own))
    return Result(State.SUCCESS, "Stubbed: its own code did not run.", values=own, stubbed=True)
