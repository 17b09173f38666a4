"""What people and accidents do to a run."""

from random import Random
from typing import NamedTuple

from tests.support.sequences.history import FINISHED, name

_ON_A_GOING_RUN = {
    "cancel": 5,
    "cancel in the workspace": 2,
    "mark success": 4,
    "mark failed": 4,
    "clear only failed": 3,
    "clear run": 1,
    "clear task": 3,
    "clear downstream": 2,
    "clear upstream": 1,
    "clear iteration": 3,
    "queue": 2,
    "kill worker": 4,
    "kill triggerer": 1,
}
_ON_AN_ENDED_RUN = {
    "mark success": 3,
    "mark failed": 1,
    "clear only failed": 6,
    "clear run": 1,
    "clear task": 4,
    "clear downstream": 3,
    "clear upstream": 1,
    "clear iteration": 4,
    "queue": 1,
}
KINDS = tuple(_ON_A_GOING_RUN)
_ACTIVE = ("running", "deferred")


class Action(NamedTuple):
    kind: str
    targets: tuple = ()
    """Instances."""
    times: int = 1
    """How many of the target's processes in a row are killed."""

    def __str__(self):
        return " ".join([self.kind, *map(name, self.targets), *[f"x{self.times}"] * (self.times > 1)])


class Person:
    """Has a few actions to make, and picks each to suit the moment."""

    def __init__(self, seed, case):
        self.chance, self._case = Random(f"person {seed}"), case
        self.left = self.chance.choice([1, 2, 2, 3, 3, 4, 5])

    def is_tempted(self, _moment, rate, chance):
        return self.left > 0 and chance.random() < rate

    def act(self, moment):
        self.left -= 1
        weights = _ON_AN_ENDED_RUN if moment.run in FINISHED else _ON_A_GOING_RUN
        while True:
            [kind] = self.chance.choices(list(weights), list(weights.values()))
            if action := self._aimed(kind, moment):
                return action

    def interrupt(self, _moment, instance):
        """Stop a task just as it passes from a worker to the triggerer."""
        self.left -= 1
        kind = self.chance.choice(["cancel", "mark success", "mark failed", "clear task"])
        return Action(kind, () if kind == "cancel" else (instance,))

    def _aimed(self, kind, moment):
        states = moment.states
        present = [each for each in self._case.touchable if each in states]
        if kind == "kill worker":
            return Action(kind, (self._victim(states),), self.chance.choice([1, 1, 2, 4, 5, 7]))
        if kind.startswith("mark"):
            among = [each for each in present if states[each] != kind.removeprefix("mark ")]
        elif kind in ("clear task", "clear downstream", "clear upstream", "clear iteration"):
            among = [each for each in present if states[each] and (each[1] >= 0) == ("iteration" in kind)]
        else:
            return Action(kind) if moment.going or kind != "cancel in the workspace" else None
        weights = [3 if states[each] in (*_ACTIVE, "failed") else 1 for each in among]
        return Action(kind, tuple(self.chance.choices(among, weights))) if among else None

    def _victim(self, states):
        """Mostly a task that does work, but any node may lose its worker."""
        instances = sorted(states)
        weights = [
            (1 + 4 * (states[each] not in FINISHED))
            * (6 if each in self._case.touchable else 3 if each == self._case.end else 1)
            for each in instances
        ]
        return self.chance.choices(instances, weights)[0]
