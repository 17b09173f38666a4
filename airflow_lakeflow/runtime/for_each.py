"""A for each on workers: listing its items, giving each iteration its own, and judging the whole."""

from math import ceil
from typing import Any

from airflow_lakeflow.contract import LoopPart
from airflow_lakeflow.engine.scenarios.playing import loop_inputs, timed_out
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.runtime.context import RunContext, too_late
from airflow_lakeflow.runtime.entry import running
from airflow_lakeflow.runtime.nodes import Node
from airflow_lakeflow.runtime.records import Record
from airflow_lakeflow.semantics.for_each import loop_result
from airflow_lakeflow.semantics.references.scope import Iteration
from airflow_lakeflow.semantics.references.values import TaskError
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.version_compat import fail_task, max_map_length, skip_task


def list_slots(node: Node, context: Any, inputs: str) -> list[int]:
    """Record the items, and return one page of slots. Failing here would make the loop upstream_failed."""
    with running(node, context) as run:
        run.check_tasks_mode()
        key = run.records.loop_of(node).task_key
        try:
            scope = run.scope(run.current_task(run.ti.try_number, 1)._replace(name=key))
            items = loop_inputs({"inputs": run.backend.fill(inputs)}, scope, run.backend.script(key))
            pages = ceil(len(items) / max_map_length()) or 1
            if pages > 1 and run.records.loop_part(node, LoopPart.PAGES) is None:
                raise TaskError(f"{len(items)} items are more than [core] max_map_length allows.")
            slots = ceil(len(items) / pages)
            result = Result(State.SUCCESS, values={"items": items, "slots": slots})
        except TaskError as error:
            result = Result(State.FAILED, str(error))
        result = too_late() if run.is_late() else result
        run.publish(result)
        return list(range(result.values.get("slots", 0)))


def list_pages(node: Node, context: Any) -> list[int]:
    """The position of the first item of each page."""
    with running(node, context) as run:
        values = inputs_record(run).result.values
        return list(range(0, len(values["items"]), values["slots"])) if values.get("items") else [0]


def inputs_record(run: RunContext) -> Record:
    """What the inputs step of this task's loop recorded."""
    step = run.records.loop_part(run.node, LoopPart.INPUTS)
    return run.records.pushed(step.task_id) or fail_task(f"{step.task_id} left no items. Clear it.")


def enter_iteration(run: RunContext, position: int) -> None:
    """Give the run its item, and hold it to the loop's timeout as well as the job's."""
    record = inputs_record(run)
    items = record.result.values["items"]
    if position >= len(items):
        skip_task("The last page has no item for this slot.")
    run.iteration, run.iterations = Iteration(position, items[position]), len(items)
    limits = [limit for limit in (run.deadline, _loop_deadline(run, record)) if limit is not None]
    run.deadline = min(limits, default=None)


def loop_start(run: RunContext, inputs: Record) -> float:
    """When the loop, or its repair, started on the run's clock."""
    if inputs.repair == run.repair_count:
        return inputs.end
    return run.backend.on_clock(run.dag_run.start_date)


def _loop_deadline(run: RunContext, inputs: Record) -> float | None:
    timeout = run.records.loop_part(run.node, LoopPart.INPUTS).timeout_seconds
    return loop_start(run, inputs) + timeout if timeout else None


def judge_loop(node: Node, context: Any) -> None:
    """Give the for each its state."""
    with running(node, context) as run:
        inputs, mapped = inputs_record(run), run.records.loop_part(node, LoopPart.ITERATION)
        result, end = inputs.result, None
        if result.state is State.SUCCESS:
            states = run.records.states(mapped.task_id)
            ended = [states.get(position) for position in range(len(result.values["items"]))]
            if not set(ended) <= {"success", "failed", "skipped", "upstream_failed"}:
                # A clear of only the failed tasks leaves the gate above this one as it was.
                fail_task("The iterations have not finished. Clear this task again when they have.")
            result = Result(*loop_result([State.SUCCESS if s == "success" else State.FAILED for s in ended]))
            result, end = _with_deadlines(run, inputs, mapped.task_id, result)
        if result.state is State.FAILED and inputs.result.state is State.SUCCESS:
            run.log.info("To repair the loop, clear the failed instances of %s.", mapped.task_id)
        run.publish(result, end=end)
        run.conclude(result)


def _with_deadlines(
    run: RunContext, inputs: Record, mapped_id: str, result: Result
) -> tuple[Result, float | None]:
    """Relabel a loop that a timeout stopped, and say when it ended."""
    own = _loop_deadline(run, inputs)
    if own is None and run.deadline is None:
        return result, None
    ends = (record.end for record in run.records.iterations(mapped_id) if record.repair == run.repair_count)
    end = max(ends, default=loop_start(run, inputs))
    if result.state is not State.SUCCESS and own is not None and end > own:
        result, end = timed_out(own - loop_start(run, inputs)), own
    if result.state is not State.SUCCESS and run.deadline is not None and end > run.deadline:
        result = too_late()
    return result, end
