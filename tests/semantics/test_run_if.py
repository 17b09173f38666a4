import random
from itertools import combinations, product

import pytest

from airflow_lakeflow import simulate
from airflow_lakeflow.semantics.readings import reading_dependent
from airflow_lakeflow.semantics.run_if import Edge, decide
from airflow_lakeflow.semantics.selection import select
from airflow_lakeflow.semantics.states import Reading, RunIf
from airflow_lakeflow.semantics.sweep import Edges, decide_many, truth_table
from tests.support.jobs import READINGS, RUN_IFS, condition, expected_decision, job, task
from tests.support.random_jobs import random_graph

MIXES = ["".join(mix) for size in (1, 2, 3) for mix in combinations("SFX", size)]
STATES = {"run": None, "UF": "UPSTREAM_FAILED", "EX": "EXCLUDED"}


@pytest.mark.parametrize(("run_if", "reading"), list(product(RUN_IFS, READINGS)))
def test_the_table(run_if, reading):
    columns = truth_table(3)
    many = decide_many(RunIf(run_if), Edges(*columns), Reading(reading), 0b1111_1110)
    for mix in MIXES:
        expected = expected_decision(run_if, mix, reading)
        assert decide(RunIf(run_if), list(map(Edge, mix)), Reading(reading)) == STATES[expected]
        scenario = sum(1 << "SFX".index(letter) for letter in mix)
        assert [bits >> scenario & 1 for bits in many] == [expected == name for name in ("run", "EX", "UF")]


def dependent(*tasks):
    the_job = job(*tasks)
    return reading_dependent(the_job, select(the_job))


def test_a_join_of_two_branches_hangs_on_the_reading():
    branches = [condition("c"), task("a", "c:true"), task("b", "c:false")]
    assert dependent(*branches, task("join", "a", "b")) == ["join"]
    assert dependent(*branches, task("join", "a", "b", run_if="AT_LEAST_ONE_SUCCESS")) == ["join"]
    assert dependent(*branches, task("join", "a", "b", run_if="NONE_FAILED")) == []


def test_dependencies_that_are_excluded_together_do_not():
    assert dependent(condition("c"), task("a", "c:true"), task("b", "c:true"), task("join", "a", "b")) == []


def test_a_fallback_does_not_as_it_is_excluded_only_when_its_task_succeeded():
    fallback = task("fallback", "main", run_if="ALL_FAILED")
    assert (
        dependent(task("main"), fallback, task("j", "main", "fallback", run_if="AT_LEAST_ONE_SUCCESS")) == []
    )


def test_no_job_whose_runs_differ_between_the_readings_is_missed():
    differing = 0
    for seed in range(120):
        tasks = random_graph(random.Random(seed), most=5)
        the_job = job(*tasks)
        choices = [
            [
                {"attempts": ["failed"]},
                *([{"outcome": "true"}, {"outcome": "false"}] if t.is_condition else [{}]),
            ]
            for t in the_job.tasks
        ]
        scenarios = (
            {"tasks": dict(zip(the_job.by_key, scripts, strict=True))} for scripts in product(*choices)
        )
        if any(simulate(the_job, scenario).notes for scenario in scenarios):
            differing += 1
            assert dependent(*tasks), seed
    assert differing
