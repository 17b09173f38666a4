"""One try of a watcher: end as its Lakeflow task did or, if it has been cleared, have that task repaired."""

import json
import time
from collections.abc import Sequence
from typing import Any, NoReturn

from airflow_lakeflow.contract import RECORD_XCOM, RUN_ID_XCOM, START, URL_XCOM
from airflow_lakeflow.errors import LakeflowError
from airflow_lakeflow.graphs import closure
from airflow_lakeflow.runs.decode import task_run_from_api
from airflow_lakeflow.runs.recorded import edges_of
from airflow_lakeflow.runtime.backend import Event
from airflow_lakeflow.runtime.context import RunContext
from airflow_lakeflow.runtime.databricks.backend import workspace_of
from airflow_lakeflow.runtime.databricks.launch_notes import Note, Notes
from airflow_lakeflow.runtime.databricks.one_owner import check_one_owner
from airflow_lakeflow.runtime.entry import running
from airflow_lakeflow.runtime.mirror.task_log import report_task
from airflow_lakeflow.runtime.nodes import Node
from airflow_lakeflow.runtime.readiness import come_back, is_marked
from airflow_lakeflow.runtime.records import Record
from airflow_lakeflow.semantics.states import AIRFLOW_STATE, State
from airflow_lakeflow.trigger_rules import FAILED, SKIPPED, STATES, SUCCESS
from airflow_lakeflow.triggers.mirror import LakeflowTaskTrigger, Wish
from airflow_lakeflow.triggers.mirror_board import Board, Shown
from airflow_lakeflow.version_compat import fail_task, interrupt_task, reschedule_task, skip_task
from airflow_lakeflow.workspace.api_error import missing_ok
from airflow_lakeflow.workspace.client import Json
from airflow_lakeflow.workspace.mirror import Lookout, Sighting
from airflow_lakeflow.workspace.repairs import repair_once

_PATIENCE_SECONDS = 30
"""How long a cleared watcher leaves the repair to another, before it looks again."""


def show_task(node: Node, context: Any, event: Event) -> Any:
    """Carry out one try, or the rest of it after a wait in the triggerer."""
    with running(node, context) as run:
        return _Watcher(run).carry_out(event)


class _Watcher:
    def __init__(self, run: RunContext) -> None:
        self._run, self._key, self._workspace = run, run.node.task_key, workspace_of(run)
        self._client, self._board = self._workspace.client, Board(run.ti, run.node.task_key)
        self._shown = self._board.shown(self._key)

    def carry_out(self, event: Event) -> Any:
        run_id = self._run_id()
        entries = json.loads(event.get("attempts", "[]")) if event and event["run_id"] == run_id else []
        if entries and task_run_from_api(entries[-1]).result and not self._is_cleared(entries):
            return self._conclude(entries)
        with missing_ok():
            return self._look(Lookout(self._client, run_id))
        return fail_task(
            f"Run {run_id} was deleted, so its result is unknown. Clear {START} with downstream."
        )

    def _look(self, lookout: Lookout) -> Any:
        sighting = lookout.look()
        run, entries = sighting.run, sighting.brief(self._key)
        if self._is_cleared(entries):
            self._wait(lookout, sighting, self._have_repaired(sighting))
        if not sighting.is_settled(self._key):
            self._wait(lookout, sighting, Wish())
        if run.attempts and not entries:
            skip_task(f"The saved job no longer has the task {self._key}. Translate the job again.")
        if self._key not in run.states:
            self._fail_quietly(f"Run {run.run_id} ended {run.state} before it reached this task.")
        return self._conclude(entries)

    def _run_id(self) -> int:
        start, run_id = self._board.launched()
        if start not in STATES:
            come_back(self._run, [START])
        if start == SKIPPED:
            skip_task("The job did not start.")
        return run_id or self._fail_quietly(f"The job has no run to show, as {START} did not give one.")

    def _is_cleared(self, entries: Sequence[Json]) -> bool:
        """Whether this task was cleared after it dealt with that attempt. A disabled one stays as it is."""
        if not (entries and self._shown):
            return False
        last, before_the_clear = task_run_from_api(entries[-1]), self._run.ti.try_number - self._run.tries
        cleared = self._shown.try_number <= before_the_clear
        return cleared and self._shown.is_done_with(last) and last.state is not State.DISABLED

    def _conclude(self, entries: Sequence[Json]) -> Any:
        ti, attempts = self._run.ti, [task_run_from_api(entry) for entry in entries]
        result, value = report_task(self._client, attempts, entries[-1].get("run_page_url", ""))
        last = attempts[-1]
        self._board.remember(self._key, Shown(last.run_id, ti.try_number))
        record = Record(result, last.run_id, last.attempt_number + 1, end=last.end_time or 0)
        ti.xcom_push(key=RECORD_XCOM, value=record.to_xcom())
        ti.xcom_push(key=RUN_ID_XCOM, value=last.run_id)
        ti.xcom_push(key=URL_XCOM, value=entries[-1].get("run_page_url", ""))
        state, why = AIRFLOW_STATE[result.state], f"{result.state}: {result.message}"
        if state == SUCCESS:
            return value
        if state == SKIPPED:
            skip_task(why)
        return fail_task(f"It ended {why}") if state == FAILED else self._fail_quietly(why)

    def _fail_quietly(self, why: str) -> NoReturn:
        """A task cannot end itself upstream_failed, but it can alert as little as such a task does."""
        for task in (self._run.node, self._run.ti.task):
            vars(task).update(on_failure_callback=[], email_on_failure=False)
        fail_task(why)

    def _wait(self, lookout: Lookout, sighting: Sighting, wish: Wish) -> NoReturn:
        run = self._run
        # Airflow 2 would write `deferred` over a mark, and without a trigger nothing else sees any mark.
        if (marked := is_marked(run)) or not run.job.deferrable:
            self._board.enforce_marks(self._client, lookout.look() if marked else sighting)
        if marked:
            interrupt_task("The task was marked.")
        if run.job.deferrable:
            trigger = LakeflowTaskTrigger(self._client.conn_id, self._key, wish._asdict())
            run.node.defer(trigger=trigger, method_name="execute_complete")
        if sighting.last_id(self._key) not in (None, wish.past):
            self._board.take_up(sighting)
        reschedule_task(lookout.pause(sighting))

    def _have_repaired(self, sighting: Sighting) -> Wish:
        """All cleared watchers say so, and the last to do that asks for the one repair."""
        assert self._shown
        run, attempt, number = sighting.run, self._shown.attempt, len(sighting.run.repairs) + 1
        self._board.remember(self._key, self._shown._replace(cleared=True))
        if not sighting.ended:
            self._run.log.info("The task was cleared. It is repaired once run %s has ended.", run.run_id)
            return Wish(attempt)
        if (cleared := self._cleared(sighting)) is None:
            self._run.log.info("The task was cleared. Waiting to see which others were.")
            return Wish(attempt, number, time.time() + _PATIENCE_SECONDS)
        request: Json = {"rerun_tasks": cleared} | (
            {"job_parameters": run.overrides} if run.overrides else {}
        )

        def last_look() -> None:
            check_one_owner(self._run, self._workspace)
            # A clear of the start must find this repair, to stop it.
            note = Note("", -1, {"job_id": run.job_id}, run.run_id, number)
            Notes(self._run, self._client, self._board.start).write(note)
            if is_marked(self._run) or self._board.launched()[1] != run.run_id:
                interrupt_task(f"The task was marked, or {START} was cleared, before the repair.")

        self._run.log.info("The tasks to repair are %s.", ", ".join(cleared))
        try:
            repair_once(self._client, run.run_id, number, request, last_look)
        except LakeflowError:
            self._board.remember(self._key, Shown(attempt, self._run.ti.try_number))
            raise
        return Wish(attempt, number)

    def _cleared(self, sighting: Sighting) -> list[str] | None:
        """The tasks to repair, or None while it is not known whether some watcher has been cleared."""
        tasks = {task.task_key: task for task in sighting.run if task.state is not State.DISABLED}
        states = {key: state for key, state in self._board.states(tasks).items() if state not in STATES}
        cleared = {}
        # Those in a queue are the likeliest to be in doubt, and looking at them first saves requests.
        for key in sorted(states, key=lambda key: states[key] in (None, "deferred")):
            shown = self._board.shown(key)
            if shown and shown.is_done_with(tasks[key]):
                # Only a clear takes a task back to no state. One with a state may just be about to end.
                if states[key] and not shown.cleared:
                    return None
                cleared[key] = shown
        # A watcher that has yet to show that its task never ran has nothing to lose by the repair.
        unshown = [key for key in states if states[key] is None and not tasks[key].ran]
        below: dict[str, list[str]] = {key: [] for key in sighting.run.attempts}
        for key in unshown:
            for parent, _ in edges_of(tasks[key]):
                below.setdefault(parent, []).append(key)
        keys = closure([self._key, *cleared], below.__getitem__)
        for key in keys & cleared.keys():
            if not cleared[key].cleared:
                self._board.remember(key, cleared[key]._replace(cleared=True))
        return sorted(keys)
