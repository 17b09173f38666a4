"""The emitted rules and edges, judged by Airflow's own TriggerRuleDep in random event orders."""

import random
from itertools import combinations_with_replacement

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_lakeflow import LakeflowDag, LakeflowTaskGroup, simulate
from airflow_lakeflow.semantics.selection import ancestors
from airflow_lakeflow.semantics.states import AIRFLOW_STATE
from airflow_lakeflow.translate.wiring import gates, ordering
from airflow_lakeflow.version_compat import DAG, BaseOperator
from tests.support.jobs import READINGS, RUN_IFS, condition, expected_decision, job, task
from tests.support.random_jobs import SCALE, random_graph, random_outcomes
from tests.support.trigger_rules import SteppedDag

pytestmark = pytest.mark.versions

CELLS = [mix for size in (1, 2, 3) for mix in combinations_with_replacement("XSFU", size)]
IN_AIRFLOW = {"run": "success", "UF": "upstream_failed", "EX": "skipped"}


def ends(scenario, prefix=""):
    """How each started Airflow task ends. It follows the script alone, and knows no run_if."""

    def end(task_id):
        key, _, part = task_id.removeprefix(prefix).partition(".")
        script = scenario["tasks"].get(key, {})
        state = script.get("attempts", ["success"])[0]
        if part in ("true", "false"):
            return "success" if part == script["outcome"] else "skipped"
        if part == "iteration":
            return [state, "success"][: len(script.get("inputs", "ab"))]
        return "success" if part or script.get("inputs") == [] else state

    return end


def stepped_run(stepped, scenario, seed, prefix="", **fixed):
    scripted = ends(scenario, prefix)

    def end(task_id, states):
        if stepped.tasks[task_id].task_type == "LakeflowEndOperator":
            # Its part in a run that nobody touches. tests/runtime/test_ending.py runs the real one.
            if states.get(f"{prefix}lakeflow.start") == "skipped":
                return "skipped"
            above = {states[each] for each in stepped.tasks[task_id].upstream_task_ids}
            return "failed" if above & {"failed", "upstream_failed"} else "success"
        disabled = stepped.tasks[task_id].task_type == "LakeflowDisabledOperator"
        return "skipped" if disabled else fixed.get(task_id) or scripted(task_id)

    return stepped.run(end, seed)


def assert_no_early_start(the_job, run, prefix=""):
    for key in the_job.by_key:
        for above in ancestors(the_job, [key]) - {key}:
            for node in (key, f"{key}.inputs"):
                assert not run.started_before_end_of(prefix + node, prefix + above), f"{node} before {above}"


def check_cells(run_if, reading, orders=5):
    for size, optional in [(n, k) for n in (1, 2, 3) for k in range(n + 1)]:
        # Only the first `optional` parents can be excluded, since that changes the wiring.
        above = [(condition if n < optional else task)(f"above{n}") for n in range(size)]
        parents = [task(f"p{n}", f"above{n}:true" if n < optional else f"above{n}") for n in range(size)]
        the_job = job(*above, *parents, task("join", *(p["task_key"] for p in parents), run_if=run_if))
        stepped = SteppedDag(LakeflowDag(the_job, backend="local", excluded=reading))
        for mix in (mix for mix in CELLS if len(mix) == size and mix.count("X") <= optional):
            scripts = {}
            for n, state in enumerate(mix):
                scripts[f"above{n}"] = {"outcome": "false" if state == "X" else "true"}
                if state in "FU":
                    scripts[f"p{n}" if state == "F" else f"above{n}"] = {"attempts": ["failed"]}
            expected = IN_AIRFLOW[expected_decision(run_if, "".join(mix).replace("U", "F"), reading)]
            for seed in range(orders):
                run = stepped_run(stepped, {"tasks": scripts}, seed)
                assert run.states["join"] == expected, (mix, optional, seed)
                assert_no_early_start(the_job, run)


def check_random_job(chance, most=14):
    tasks, reading = random_graph(chance, most), chance.choice(READINGS)
    the_job = job(*tasks)
    only = [f"+{chance.choice(tasks)['task_key']}", f"{chance.choice(tasks)['task_key']}+"]
    only = only if chance.random() < 0.15 else ()
    stepped = SteppedDag(LakeflowDag(the_job, backend="local", excluded=reading, only=only))
    for seed in range(3):
        scenario = random_outcomes(chance, tasks)
        lakeflow = simulate(the_job, scenario, excluded=reading, only=only)
        airflow = stepped_run(stepped, scenario, seed)
        assert {key: airflow.states[key] for key in the_job.by_key} == {
            key: AIRFLOW_STATE[state] for key, state in lakeflow.states.items()
        }
        assert (airflow.state == "failed") == (lakeflow.state == "FAILED")
        assert_no_early_start(the_job, airflow)


def test_there_are_204_cells():
    assert len(CELLS) * len(RUN_IFS) == 204


@pytest.mark.parametrize("reading", READINGS)
@pytest.mark.parametrize("run_if", RUN_IFS)
def test_every_cell_in_any_order(run_if, reading):
    check_cells(run_if, reading)


@settings(max_examples=int(200 * SCALE), derandomize=True, deadline=None, database=None)
@given(st.integers(0, 2**32))
def test_random_jobs_end_as_in_the_engine(seed):
    check_random_job(random.Random(seed))


def test_shared_wait_gates_keep_the_order(monkeypatch):
    monkeypatch.setattr(ordering, "_EDGES_WORTH_A_GATE", -2)
    for seed in range(int(15 * SCALE)):
        check_random_job(random.Random(seed), most=30)


@pytest.mark.parametrize("before", ["success", "failed", "skipped"])
def test_an_embedded_job_waits_and_shows_its_result(before):
    for seed in range(int(25 * SCALE)):
        chance = random.Random(seed)
        tasks = random_graph(chance, most=10)
        the_job, scenario = job(*tasks), random_outcomes(chance, tasks)
        with DAG("outer", schedule=None) as dag:
            group = LakeflowTaskGroup(the_job, backend="local", group_id="g")
            after = [BaseOperator(task_id="after"), BaseOperator(task_id="always", trigger_rule="all_done")]
            BaseOperator(task_id="before") >> group >> after
        run = stepped_run(SteppedDag(dag), scenario, seed, "g.", before=before)
        enabled = [key for key in the_job.by_key if dag.get_task(f"g.{key}").role != "disabled"]
        if before == "success":
            lakeflow = simulate(the_job, scenario)
            assert run.states["after"] == ("upstream_failed" if lakeflow.state == "FAILED" else "success")
            assert all(run.states[f"g.{key}"] == AIRFLOW_STATE[lakeflow[key].state] for key in enabled)
            assert_no_early_start(the_job, run, "g.")
            assert not run.started_before_end_of("always", "g.lakeflow.end")
        else:
            assert run.states["after"] == {"failed": "upstream_failed"}.get(before, before)
            assert not [key for key in enabled if ("start", f"g.{key}") in run.events]
        assert not any(run.started_before_end_of(f"g.{key}", "before") for key in the_job.by_key)


@pytest.mark.parametrize(
    ("run_if", "reading", "right", "wrong"),
    [
        ("ALL_SUCCESS", "documented", "none_failed_min_one_success", "all_success"),
        ("ALL_SUCCESS", "observed", "none_skipped", "all_done"),
        ("NONE_FAILED", "documented", "none_failed_min_one_success", "none_failed"),
        ("AT_LEAST_ONE_SUCCESS", "documented", "one_failed", "all_skipped"),
        ("ALL_DONE", "documented", "none_skipped", "all_done"),
        ("AT_LEAST_ONE_FAILED", "documented", "all_done", "always"),
        ("ALL_FAILED", "documented", "all_failed", "one_failed"),
    ],
)
def test_breaking_one_rule_is_caught(monkeypatch, run_if, reading, right, wrong):
    def broken(real):
        return lambda *arguments, **more: real(*(wrong if a == right else a for a in arguments), **more)

    monkeypatch.setattr(gates, "NodeRule", broken(gates.NodeRule))
    monkeypatch.setattr(gates, "gate", broken(gates.gate))
    with pytest.raises(AssertionError):
        check_cells(run_if, reading)


def test_dropping_the_waits_is_caught(monkeypatch):
    monkeypatch.setattr(gates, "plan_waits", lambda timings: ordering.Waits({}, {}))
    with pytest.raises(AssertionError, match="before"):
        for seed in range(200):
            check_random_job(random.Random(seed))
