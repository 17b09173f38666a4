"""The invariants under seeded faults. `python -m benchmarks.faults` runs 200 seeds."""

import os

import pytest

from tests.support.faults import FaultRig

SEEDS = int(os.environ.get("LAKEFLOW_FAULT_RUNS", "12"))


@pytest.mark.slow
@pytest.mark.versions
@pytest.mark.parametrize(("operators", "seeds"), [("ours", SEEDS), ("mirror", SEEDS // 2)])
def test_no_fault_adds_an_execution_overlaps_two_or_changes_the_result(operators, seeds):
    with FaultRig(operators) as rig:
        outcomes = [rig.run(seed) for seed in range(seeds)]
    for outcome in outcomes:
        assert outcome.executions == outcome.expected, outcome
        assert not (outcome.duplicates or outcome.false_green or outcome.false_red), outcome
    assert {"worker", "triggerer"} <= {victim for outcome in outcomes for victim in outcome.deaths}
    assert sum(outcome.faults for outcome in outcomes) >= seeds
