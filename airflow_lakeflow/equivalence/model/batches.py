"""Scenarios by the thousand. An integer is a set of scenarios, one per bit, so `&` works on all at once."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache, cached_property, reduce
from itertools import combinations
from math import comb
from operator import and_
from random import Random

from airflow_lakeflow.equivalence.model.faults import Mishap, TaskFault
from airflow_lakeflow.semantics.sweep import truth_table

_WIDTH = 16
"""A batch holds about 2**16 scenarios, which keeps its integers in the processor's cache."""

SAMPLE_SIZE = 1 << _WIDTH
_SAMPLE_ODDS = (1, 2, 3, 4, 6, -2, -3, -5)
"""A fault's chance in each part of the sample: n for 1 in 2**n, and -n for all but that."""


class Batch:
    """`size` scenarios, given as the scenarios in which each fault occurs. None has under `least` faults."""

    def __init__(
        self, columns: Mapping[TaskFault, int], size: int, least: int = 0, random: bool = False
    ) -> None:
        self.columns, self.least, self.random = columns, least, random
        self.everything = (1 << size) - 1

    @classmethod
    def of(cls, scenarios: Sequence[Collection[TaskFault]]) -> "Batch":
        """The listed scenarios, in order."""
        columns: dict[TaskFault, int] = {}
        for index, faults in enumerate(scenarios):
            for fault in faults:
                columns[fault] = columns.get(fault, 0) | 1 << index
        return cls(columns, len(scenarios))

    def having(self, fault: TaskFault) -> int:
        """The scenarios with this fault."""
        return self.columns.get(fault, 0)

    def failing(self, key: str) -> int:
        """The scenarios in which a task fails if it runs."""
        return self.having(TaskFault(key, Mishap.FAILS)) | self.having(TaskFault(key, Mishap.PARTLY_FAILS))

    def faults(self, scenario: int) -> tuple[TaskFault, ...]:
        """The faults of the scenario with this bit."""
        return tuple(fault for fault, column in self.columns.items() if column & scenario)

    def lightest(self, scenarios: int) -> int:
        """Those of the scenarios that have the fewest faults."""
        for digit in reversed(self._counts):
            scenarios = (scenarios & ~digit) or scenarios
        return scenarios

    @cached_property
    def _counts(self) -> list[int]:
        """Each scenario's number of faults in binary, lowest digit first."""
        digits = [0] * len(self.columns).bit_length()
        for carry in self.columns.values():
            for place, digit in enumerate(digits):
                if not carry:
                    break
                digits[place], carry = digit ^ carry, digit & carry
        return digits


_truth_table = cache(truth_table)


def every_scenario(faults: Sequence[TaskFault]) -> Iterator[Batch]:
    """All sets of the faults, in batches whose `least` never falls."""
    inner, outer = faults[:_WIDTH], faults[_WIDTH:]
    columns, size = dict(zip(inner, _truth_table(len(inner)), strict=True)), 1 << len(inner)
    for count in range(len(outer) + 1):
        for fixed in combinations(outer, count):
            yield Batch(columns | dict.fromkeys(fixed, (1 << size) - 1), size, count)


def few_faults(faults: Sequence[TaskFault]) -> Iterator[Batch]:
    """The scenario without faults, those with one, and those with two."""
    yield Batch({}, 1)
    yield Batch({fault: 1 << index for index, fault in enumerate(faults)}, len(faults), 1)
    # A row pairs one fault with each that is left.
    while len(faults) > 1:
        width = len(faults)
        rows = min(width, max(1, SAMPLE_SIZE // width))
        first_of_each_row = sum(1 << row * width for row in range(rows))
        columns = {fault: first_of_each_row << index for index, fault in enumerate(faults)}
        for row, fault in enumerate(faults[:rows]):
            columns[fault] |= ((1 << width) - 1) << row * width
        yield Batch(columns, rows * width, 2)
        faults = faults[rows:]


def random_sample(faults: Sequence[TaskFault], seed: int) -> Batch:
    """Scenarios that range from a few faults to nearly all."""
    chance, part = Random(seed), SAMPLE_SIZE // len(_SAMPLE_ODDS)

    def column() -> int:
        bits = 0
        for odds in _SAMPLE_ODDS:
            rare = reduce(and_, (chance.getrandbits(part) for _ in range(abs(odds))))
            bits = bits << part | (rare if odds > 0 else rare ^ ((1 << part) - 1))
        return bits

    return Batch({fault: column() for fault in faults}, SAMPLE_SIZE, random=True)


def sampled_count(faults: Sequence[TaskFault]) -> int:
    """How many scenarios `few_faults` and `random_sample` give. Random ones may repeat."""
    return 1 + len(faults) + comb(len(faults), 2) + SAMPLE_SIZE


def without_each(faults: Sequence[TaskFault]) -> Batch:
    """Scenario i has all the faults but number i."""
    everything = (1 << len(faults)) - 1
    return Batch({fault: everything ^ 1 << index for index, fault in enumerate(faults)}, len(faults))


def without_first(spare: Sequence[TaskFault], kept: Collection[TaskFault]) -> Batch:
    """Scenario i has the kept faults, and the spare ones after number i."""
    columns = dict.fromkeys(kept, (1 << len(spare)) - 1)
    return Batch(columns | {fault: (1 << index) - 1 for index, fault in enumerate(spare)}, len(spare))
