from itertools import combinations_with_replacement, permutations

import pytest

from airflow_lakeflow.trigger_rules import RULES, STATES
from tests.support import trigger_rules

pytestmark = pytest.mark.versions


@pytest.mark.parametrize("name", trigger_rules.RULES)
def test_each_cell_is_airflows(name):
    for count in range(1, 6):
        for upstream in combinations_with_replacement([*STATES, None], count):
            modelled = RULES[name].decide({*upstream} - {None}, unfinished=None in upstream)
            assert modelled == trigger_rules.decide(name, upstream), upstream


@pytest.mark.parametrize("name", trigger_rules.RULES)
def test_the_verdicts_over_all_finishing_orders_are_airflows(name):
    def first_verdict(order):
        steps = ([*order[:landed], *[None] * (len(order) - landed)] for landed in range(1, len(order) + 1))
        return next(filter(None, (trigger_rules.decide(name, step) for step in steps)))

    for upstream in combinations_with_replacement(STATES, 3):
        assert RULES[name].verdicts(upstream) == set(map(first_verdict, permutations(upstream))), upstream
