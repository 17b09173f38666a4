"""The log of one sequence: Airflow's states, what was done to them, and the workspace's executions."""

from typing import Any, NamedTuple

FINISHED = ("success", "failed", "skipped", "upstream_failed")


class Moment(NamedTuple):
    """How things stood after a step."""

    time: float
    run: str
    states: dict
    """By instance."""
    going: frozenset
    """The ledger's entries that have not ended."""
    action: Any = None
    """The `Action` that led to it."""
    cleared: frozenset = frozenset()
    """The instances that the action cleared."""


class Try(NamedTuple):
    """The positions in the log at which a try began, and at which it last looked at other tasks' states."""

    began: int
    checked: int


class Execution(NamedTuple):
    key: str
    """The task's key, or that of its loop."""
    position: int | None
    work: Any
    """Its entry in the ledger."""
    by: Try
    """The try that launched it. In `mode="job"`, that launched its run or repair."""
    launched: int
    """The position of the last moment before it."""


class History:
    def __init__(self):
        self.moments, self.executions = [], []
        self.endings = []
        """For each try of the job's last task that ran its course: the `Try`, and where it finished."""
        self._remarks = []

    @property
    def at(self):
        return len(self.moments) - 1

    @property
    def now(self):
        return self.moments[-1]

    def record(self, moment):
        """Add a moment, unless nothing has changed. Returns whether it was added."""
        new = not self.moments or moment.action or moment[1:4] != self.now[1:4]
        if new:
            self.moments.append(moment)
        return bool(new)

    def remark(self, text):
        self._remarks.append((self.at, text))

    def __str__(self):
        lines, before = [], Moment(0, "", {}, frozenset())
        for at, moment in enumerate(self.moments):
            words = [f"** {moment.action} **"] if moment.action else []
            words += [f"RUN {moment.run}"] if moment.run != before.run else []
            changed = (each for each, state in moment.states.items() if state != before.states.get(each))
            words += [f"{name(each)}={moment.states[each]}" for each in sorted(changed)]
            words += [f"(starts {work.task_key})" for work in moment.going - before.going]
            words += [f"({work.task_key} ends {work.state})" for work in before.going - moment.going]
            words += [f"[{text}]" for position, text in self._remarks if position == at]
            lines.append(f"{at:4} {moment.time - self.moments[0].time:7.1f}s {' '.join(words)}")
            before = moment
        return "\n".join(lines)


def name(instance):
    task_id, index = instance
    return task_id if index < 0 else f"{task_id}[{index}]"


def named(text):
    """The inverse of `name`."""
    task_id, _, index = text.removesuffix("]").partition("[")
    return task_id, int(index or -1)
