"""Plays sequences on a real scheduler, through its REST API, several at once.

The seed fixes the job and the person's choices, but not the timing, so a seed need not play the same twice.
"""

import json
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.metadata import version
from threading import Lock, RLock

from packaging.version import Version
from sqlalchemy import create_engine, text

from tests.support.sequences.cases import Case
from tests.support.sequences.history import FINISHED, Moment, Try, name
from tests.support.sequences.story import Story, StuckError
from tests.support.sequences.workspace import LAUNCHES, SeededWorkspace

_AT_ONCE = 8
_POLL_SECONDS = 0.3
_MOST_SECONDS = 900
_WINDOW_SECONDS = 10
"""A try's last look at the other tasks cannot be seen here. It is taken to be at most this long ago."""
_BEFORE_A_PROCESS = (None, "scheduled", "queued", "deferred", "up_for_retry", "up_for_reschedule")
_HAS_REGIONS = Version(version("apache-airflow")) >= Version("3.4")
_INDEX = "region_index" if _HAS_REGIONS else "map_index"
_READ = text(f"""
    SELECT r.state AS run, t.task_id, t.{_INDEX} AS position, t.state, t.try_number, t.max_tries, t.pid
    FROM dag_run r JOIN task_instance t ON t.dag_id = r.dag_id AND t.run_id = r.run_id
    WHERE r.dag_id = :dag_id AND r.run_id = :run_id {"AND t.working_set" if _HAS_REGIONS else ""}
""")
_restarting = Lock()


def play_on(cluster, seeds):
    """Each seed's `Outcome`, in order. Every seed has a job of its own."""
    # Airflow 2 starts its webserver now. In the middle of an action, the history would miss what happens.
    _ = cluster.rest
    engine = create_engine(cluster.environment["AIRFLOW__DATABASE__SQL_ALCHEMY_CONN"])

    def play(seed):
        case = Case(seed)
        with _Workspace(seed, case, pace=0.4) as workspace:
            return _RealStory(seed, case, workspace, cluster, engine).play()

    try:
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            yield from pool.map(play, seeds)
    finally:
        engine.dispose()


class _Workspace(SeededWorkspace):
    around = None
    """Gives the context in which a request is answered."""

    def _answer(self, request):
        with self.around(request):
            return super()._answer(request)


class _RealStory(Story):
    def __init__(self, seed, case, workspace, cluster, engine):
        super().__init__(seed, case, workspace)
        self._cluster, self._engine, self._lock = cluster, engine, RLock()
        self._rows, self._idle, self._doomed, self._killed = {}, {}, {}, set()
        self._launcher = None
        workspace.around = self._around
        [connection] = (v for k, v in workspace.environment(poll_seconds=2).items() if "AIRFLOW_CONN" in k)
        cluster.add_connection(case.dag_id, **json.loads(connection))
        cluster.add(case.source(conn_id=case.dag_id))
        with self._lock:
            self._run = cluster.trigger(case.dag_id)
            self._observe()

    def go_on(self):
        limit, seen, chance = time.monotonic() + _MOST_SECONDS, self.history.now, self.person.chance
        while (now := self._observe()).run not in FINISHED:
            if time.monotonic() > limit:
                raise StuckError(f"the run is {now.run}")
            deferring = [
                each
                for each in self.case.touchable
                if now.states.get(each) == "deferred" != seen.states.get(each)
            ]
            if self.person.left > 0 and now is not seen:
                if deferring and chance.random() < 0.15:
                    self.counts["actions in the hand-over"] += 1
                    self.do(self.person.interrupt(now, deferring[0]))
                elif chance.random() < 0.12:
                    self.do(self.person.act(now))
            seen = now
            time.sleep(_POLL_SECONDS)

    def last_words(self):
        end = self.case.end
        return self._cluster.rest.log(self._run, end[0], self._rows[end].try_number)

    def carry_out(self, action):
        if action.kind == "kill triggerer":
            with _restarting:
                self._cluster.restart_triggerer(signal.SIGKILL)
        with self._lock:
            if self.workspace.calm:
                self._doomed.clear()
            self._observe()
            try:
                self._request(action)
            except AssertionError as error:
                # The task has gone, or has that state already, since the person looked.
                if not (action.kind.startswith("mark") and re.search(r": 40[49] ", str(error))):
                    raise
                self.history.remark(f"refused: {action}")
            else:
                self._observe(action)

    def _request(self, action):
        rest, run = self._cluster.rest, self._run
        chosen = [task_id if index < 0 else (task_id, index) for task_id, index in action.targets] or None
        match action.kind.split(maxsplit=1):
            case ["cancel"] | ["queue"]:
                rest.mark_run(run, "failed" if action.kind == "cancel" else "queued")
            case ["cancel", _]:
                self.workspace.cancel_one(self.person.chance)
            case ["mark", state]:
                [(task_id, index)] = action.targets
                rest.mark_task(run, task_id, state, index)
            case ["clear", "upstream"]:
                rest.clear(run, chosen, upstream=True)
            case ["clear", how]:
                self._cluster.clear(
                    run, chosen, only_failed=how == "only failed", downstream=how == "downstream"
                )
            case ["kill", "worker"]:
                self._doomed[action.targets[0]] = action.times

    @contextmanager
    def _around(self, request):
        """A launch is answered between two moments, with no action in between."""
        arrived = time.time()
        if request.path not in LAUNCHES:
            yield
            return
        with self._lock:
            self._observe()
            yield
            self._launcher = self._try_of(self._launched_by(request), arrived)
            self._observe()

    def _launched_by(self, request):
        if self.case.is_saved:
            return self.case.whole
        [task] = request.args["tasks"]
        item = task["notebook_task"].get("base_parameters", {}).get("item")
        return self.case.worker(task["task_key"].removesuffix("_each"), item and int(item) - 1)

    def _try_of(self, instance, moment):
        began = self._idle.get(instance, 0)
        long_ago = sum(each.time < moment - _WINDOW_SECONDS for each in self.history.moments) - 1
        return Try(began, max(began, long_ago))

    def _observe(self, action=None):
        with self._lock:
            history, before, going = self.history, self._rows, self.workspace.going()
            self.workspace.log_executions(history, self._launcher)
            with self._engine.connect() as connection:
                rows = connection.execute(
                    _READ, {"dag_id": self._run.dag_id, "run_id": self._run.run_id}
                ).all()
            self._rows = {(row.task_id, row.position): row for row in rows}
            states = {each: row.state for each, row in self._rows.items()}
            cleared = frozenset(
                each for each in before if action and _was_cleared(before[each], self._rows.get(each))
            )
            history.record(Moment(time.time(), rows[0].run, states, going, action, cleared))
            end = self.case.end
            ended = end in before and before[end].state not in FINISHED and states[end] in FINISHED
            if ended and self._rows[end].pid not in self._killed:
                history.endings.append((self._try_of(end, time.time()), history.at))
            self._idle |= {each: history.at for each, state in states.items() if state in _BEFORE_A_PROCESS}
            self._kill_the_doomed()
            return history.now

    def _kill_the_doomed(self):
        for instance, times in self._doomed.items():
            row = self._rows.get(instance)
            due = times and row and row.state == "running" and row.pid not in self._killed
            if due and self._cluster.kill_worker(row.pid):
                self._killed.add(row.pid)
                self._doomed[instance] -= 1
                self.counts["workers killed"] += 1
                self.counts["tasks killed more often than they have tries"] += row.try_number > row.max_tries
                self.history.remark(f"SIGKILL {name(instance)}")


def _was_cleared(before, after):
    """The scheduler may already have moved it on, but only a clear changes `max_tries`."""
    if after is None or after.max_tries != before.max_tries:
        return True
    return after.state != before.state and after.state in (None, "restarting")
