"""Plays a sequence one step at a time. The seed picks each step from those that could come next."""

import asyncio
import signal
from contextlib import suppress
from functools import partial
from random import Random

from airflow.triggers.base import BaseTrigger

from airflow_lakeflow.version_compat import AIRFLOW_3, DEFERRED_TASKS_COUNT
from tests.support.sequences.history import FINISHED, Moment, Try, name
from tests.support.sequences.inside.airflow_run import AirflowRun
from tests.support.sequences.inside.processes import Process, clock, finish
from tests.support.sequences.story import Story, StuckError
from tests.support.sequences.workspace import LAUNCHES

_STEP_SECONDS = 0.02
_HEARTBEAT_SECONDS = 5
_GRACE_SECONDS = 5 if AIRFLOW_3 else 60
"""From SIGTERM to SIGKILL."""
_FAILOVER_SECONDS = 30
_MOST_SECONDS, _MOST_STEPS = 3600, 10_000
_OWNED = ("queued", "running", "restarting")
_SLOTS = (*_OWNED, "deferred") if DEFERRED_TASKS_COUNT else _OWNED


class _Worker(Process):
    def __init__(self, run, instance, at):
        super().__init__(lambda: setattr(self, "error", run.work(instance)))
        self.instance, self.by, self.error = instance, Try(at, at), None
        self.term_at = self.kill_at = None
        self.fuse = None
        """How many more steps it takes before it is killed."""


class _Watcher(Process):
    """A trigger in the triggerer."""

    def __init__(self, run, trigger_id, instance):
        super().__init__(partial(self._watch, run, trigger_id, instance))
        self.instance, self.cancelled = instance, False

    def _watch(self, run, trigger_id, instance):
        trigger = run.trigger(trigger_id, instance)
        try:
            run.fire(trigger_id, finish(anext(trigger.run())))
        except asyncio.CancelledError:
            if hasattr(BaseTrigger, "on_kill"):
                finish(trigger.on_kill())
        finish(trigger.cleanup())


class SteppedStory(Story):
    def __init__(self, seed, case, workspace, dag):
        super().__init__(seed, case, workspace)
        self._chance, self._run = Random(f"steps {seed}"), AirflowRun(dag)
        self._eagerness = self._chance.choice([0.01, 0.03, 0.06])
        self._workers, self._owners, self._watchers, self._doomed = [], {}, {}, {}
        self._pass_at, self._triggerer_at = clock.now, clock.now
        self._launcher, self._last_words = None, ""
        self._observe()

    def go_on(self):
        limit = clock.now + _MOST_SECONDS
        for _ in range(_MOST_STEPS):
            ended = self.history.now.run in FINISHED
            # A person may come back to an ended run at once, or when all is quiet.
            if ended and (not (self._workers or self._watchers) or self._is_tempted(0.3)):
                return
            if clock.now > limit:
                break
            if not ended and self._is_tempted(self._eagerness):
                self.do(self.person.act(self.history.now))
                continue
            due = self._due()
            ready = [step for when, step in due if when <= clock.now]
            # Now and then everything is slow for a moment.
            if ready and self._chance.random() > 0.02:
                self._tick(_STEP_SECONDS)
                self._chance.choice(ready)()
            else:
                self._tick(2 if ready else min([when for when, _ in due], default=limit) - clock.now + 0.001)
            self._observe()
        raise StuckError(f"the run is {self.history.now.run}")

    def last_words(self):
        return self._last_words

    def carry_out(self, action):
        run, before = self._run, self.history.now.states
        self._tick(_STEP_SECONDS)
        if self.workspace.calm:
            self._doomed.clear()
        match action.kind.split(maxsplit=1):
            case ["cancel"] | ["queue"]:
                run.mark_run("failed" if action.kind == "cancel" else "queued")
            case ["cancel", _]:
                self.workspace.cancel_one(self._chance)
            case ["mark", state]:
                run.mark_task(*action.targets, state)
            case ["clear", how]:
                direction = how if how.endswith("stream") else None
                run.clear(action.targets, only_failed=how == "only failed", direction=direction)
            case ["kill", "worker"]:
                self._doom(*action.targets, action.times)
            case _:
                self._kill_triggerer()
        after = run.read()[1]
        changed = (each for each, state in before.items() if after.get(each) != state)
        self._observe(action, frozenset(each for each in changed if after.get(each) in (None, "restarting")))

    def close(self):
        for process in (*self._workers, *self._watchers.values()):
            process.kill()

    def _is_tempted(self, rate):
        return self.person.is_tempted(self.history.now, rate, self._chance)

    def _tick(self, seconds):
        self.workspace.advance(seconds)
        clock.now = self.workspace.now()
        self._observe()

    def _observe(self, action=None, cleared=frozenset()):
        history, before = self.history, self.history.moments[-1:]
        self.workspace.log_executions(history, self._launcher)
        moment = Moment(clock.now, *self._run.read(), self.workspace.going(), action, cleared)
        if history.record(moment) and (not before or _news(before[0]) != _news(moment)):
            self._pass_at = clock.now
        for worker in self._workers:
            if worker.term_at is None and not self._is_wanted(worker):
                worker.term_at = clock.now + self._chance.choice([0, 0.2, 1]) * _HEARTBEAT_SECONDS

    def _due(self):
        """Each step that may come, with the time from which it can."""
        now, due = self.history.now, []
        if now.run not in FINISHED and self._pass_at:
            due.append((self._pass_at, self._schedule))
        if now.run == "running":
            due += [(0, partial(self._start, each)) for each in now.states if self._may_start(each)]
        for worker in self._workers:
            due.append((worker.wake, partial(self._advance, worker)))
            if worker.term_at:
                due.append((worker.kill_at or worker.term_at, partial(self._signal, worker)))
        triggers = self._run.triggers()
        for trigger_id, instance in triggers.items():
            if trigger_id not in self._watchers:
                due.append((self._triggerer_at, partial(self._start_trigger, trigger_id, instance)))
        for trigger_id, watcher in self._watchers.items():
            unwanted = trigger_id not in triggers and not watcher.cancelled
            due.append((0 if unwanted else watcher.wake, partial(self._look, trigger_id, unwanted)))
        return due

    # The scheduler

    def _schedule(self):
        self._run.schedule()
        retrying = "up_for_retry" in self.history.now.states.values()
        self._pass_at = clock.now + 10 if retrying else self._run.next_reschedule(clock.now)

    def _may_start(self, instance):
        states = self.history.now.states
        if states[instance] != "scheduled":
            return False
        taken = sum(each[0] == instance[0] and state in _SLOTS for each, state in states.items())
        return taken < (self._run.limit(instance[0]) or taken + 1)

    # Workers

    def _start(self, instance):
        worker = self._owners[instance] = _Worker(self._run, instance, self.history.at)
        self._workers.append(worker)
        self.counts["worker processes"] += 1
        if self._doomed.get(instance):
            self._doomed[instance] -= 1
            worker.fuse = self._chance.choice([0, 1, 1, 2, 2, 3, 4])
        if worker.fuse == 0:
            self._run.take(instance)
        self._advance(worker)

    def _is_wanted(self, worker):
        state = self.history.now.states.get(worker.instance)
        return state == "running" and self._owners[worker.instance] is worker

    def _advance(self, worker, interruption=None):
        if worker.fuse == 0:
            self.counts["workers killed"] += 1
            self._end(worker, killed=True)
            return
        worker.fuse = worker.fuse and worker.fuse - 1
        if worker.at == "request" and worker.url.endswith(LAUNCHES) and not interruption:
            self._launcher = worker.by
        slept = worker.at == "sleep"
        worker.step(interruption)
        if slept or worker.has_looked:
            worker.by = worker.by._replace(checked=self.history.at)
        if worker.dead:
            self._end(worker, killed=False)

    def _signal(self, worker):
        if worker.kill_at:
            self._end(worker, killed=True)
            return
        worker.kill_at = clock.now + _GRACE_SECONDS
        self.history.remark(f"SIGTERM {name(worker.instance)}")
        self._advance(worker, lambda: signal.getsignal(signal.SIGTERM)(signal.SIGTERM, None))

    def _end(self, worker, *, killed):
        instance = worker.instance
        self._workers.remove(worker)
        if killed:
            worker.kill()
            self.history.remark(
                f"SIGKILL {name(instance)} at its {worker.at} {worker.url.partition('jobs/')[2]}"
            )
        elif worker.error:
            self.history.remark(f"{name(instance)}: {worker.error!r:.300}")
        state = self._run.read()[1].get(instance)
        if state in _OWNED and self._owners[instance] is worker:
            self._run.bury(instance, killed=killed)
        self._observe()
        if killed and state == "running" and self.history.now.states[instance] == "failed":
            self.counts["tasks killed more often than they have tries"] += 1
        if instance == self.case.end:
            self._last_words = str(worker.error or "")
            if state in FINISHED and not killed:
                self.history.endings.append((worker.by, self.history.at))
        if state == "deferred" and instance in self.case.touchable and self._is_tempted(0.08):
            self.counts["actions in the hand-over"] += 1
            self.do(self.person.interrupt(self.history.now, instance))

    def _doom(self, instance, times):
        self._doomed[instance] = times
        if (worker := self._owners.get(instance)) in self._workers:
            self._doomed[instance] -= 1
            worker.fuse, worker.wake = 0, clock.now

    # The triggerer

    def _start_trigger(self, trigger_id, instance):
        self._watchers[trigger_id] = _Watcher(self._run, trigger_id, instance)
        self._look(trigger_id, unwanted=False)

    def _look(self, trigger_id, unwanted):
        watcher = self._watchers[trigger_id]
        watcher.cancelled |= unwanted
        with suppress(asyncio.CancelledError):
            watcher.step(_cancel if unwanted else None)
        if watcher.dead:
            del self._watchers[trigger_id]

    def _kill_triggerer(self):
        self.counts["triggers killed"] += len(self._watchers)
        for watcher in self._watchers.values():
            watcher.kill()
        self._watchers.clear()
        self._triggerer_at = clock.now + _FAILOVER_SECONDS


def _cancel():
    raise asyncio.CancelledError


def _news(moment):
    """What the scheduler's next pass depends on."""
    busy = ("scheduled", "queued", "running", "deferred")
    return moment.run, {each: "busy" if state in busy else state for each, state in moment.states.items()}
