"""The timeouts of a job and of a loop, on a real scheduler. Airflow keeps them by the wall clock."""

import time

import pytest

from airflow_lakeflow import simulate
from tests.support.cluster_stage import scenario
from tests.support.jobs import job, loop, task

pytestmark = [pytest.mark.slow, pytest.mark.versions]
TIMEOUT = 60
"""Long enough for three tasks in a row on a busy machine."""


@scenario
def test_the_task_that_a_jobs_timeout_stops_is_red_and_says_so(stage):
    stage.hold("slow")
    run = stage.wait(stage.start(task("slow"), timeout_seconds=TIMEOUT))
    assert (run.state, run.states["slow"], stage.ran(), stage.active()) == ("failed", "failed", ["slow"], [])
    assert "The job timed out" in stage.last_log(run, "slow")


@scenario
def test_a_branch_that_timed_out_keeps_the_run_red_until_it_has_run_again(stage):
    stage.script("fails", attempts=["failed", "success"])
    stage.hold("slow")
    run = stage.wait(stage.start(task("fails"), task("slow"), timeout_seconds=TIMEOUT))
    assert (run.state, run.states["fails"], run.states["slow"]) == ("failed", "failed", "failed")
    stage.script("slow")
    stage.rest.clear(run, ["fails"], downstream=True)
    assert (stage.wait(run).state, stage.advice(run)) == ("failed", ["slow"])
    assert stage.follow_advice(run).state == "success"
    assert (stage.endings("fails"), stage.endings("slow")[1:]) == (["FAILED", "SUCCESS"], ["SUCCESS"])


@scenario
def test_clearing_another_task_leaves_a_loops_timeout_alone(stage):
    stage.hold("first")
    each = loop("all", "first", concurrency=1, nested=task("each"), timeout_seconds=TIMEOUT)
    run = stage.start(task("first"), each, task("other"))
    stage.watched("first")
    # Counted from the start of the run, the loop's time is up before it begins.
    late = time.time() + TIMEOUT
    stage.until(lambda: time.time() > late, "the run to be older than the loop's timeout")
    stage.script("each", seconds=TIMEOUT / 2)
    stage.release()
    stage.until(lambda: stage.executions("each"), "the iteration")
    stage.script("each")
    stage.rest.clear(run, ["other"])
    stage.advance(TIMEOUT / 2)
    run = stage.wait(run)
    assert (run.state, run.states["all"]) == ("success", "success")
    assert stage.endings("each") == ["SUCCESS", "SUCCESS"]


@scenario
def test_a_loop_that_times_out_makes_no_further_attempt(stage):
    def fail_then_hang(work):
        return {"attempts": ["failed"]} if len(stage.ran()) == 1 else {"seconds": 3600}

    stage.on_task("each", fail_then_hang)
    each = task("each", max_retries=2, retry_on_timeout=True)
    run = stage.wait(stage.start(loop("all", concurrency=1, nested=each, timeout_seconds=TIMEOUT)))
    assert (run.state, run.task("all").xcoms["lakeflow"]["state"]) == ("failed", "TIMEDOUT")
    assert (stage.ran(), stage.active()) == (["each", "each"], [])
    assert run.task("all.iteration", 0).xcoms["lakeflow"]["execution_count"] == 2


@scenario
def test_a_retry_that_is_due_after_a_loops_timeout_ends_unstarted(stage):
    stage.script("each", attempts=["failed"], seconds=0)
    each = task("each", max_retries=2, min_retry_interval_millis=2 * TIMEOUT * 1000)
    timed = loop("all", inputs="[1]", nested=each, timeout_seconds=TIMEOUT)
    attempts = simulate(job(timed), {"tasks": {"each": {"attempts": ["failed"]}}})["all"].iterations
    run = stage.wait(stage.start(timed))
    assert (run.state, run.task("all").xcoms["lakeflow"]["state"]) == ("failed", "TIMEDOUT")
    last = run.task("all.iteration", 0)
    assert (last.try_number, last.xcoms["lakeflow"]["state"]) == (len(attempts), attempts[-1].state)
    assert stage.ran() == ["each"]


@scenario
def test_after_a_users_own_dagrun_timeout_a_task_cleared_alone_cannot_turn_the_run_green(stage):
    stage.script("a", attempts=["failed"])
    stage.hold("b")
    source = stage.source(task("a"), task("b"), task("c", "b"))
    limit = f"import datetime\ndag.dagrun_timeout = datetime.timedelta(seconds={TIMEOUT})\n"
    run = stage.wait(stage.start_dag(source + limit))
    # Airflow 3.4 skips the waiting tasks too, the end among them. Airflow 2 leaves them without a state.
    assert (run.state, run.states["a"], run.states["b"]) == ("failed", "failed", "skipped")
    assert run.task("lakeflow.end").log == ""
    stage.script("a")
    stage.rest.clear(run, ["a"])
    run = stage.wait(run)
    assert (run.state, run.states["a"], stage.advice(run)) == ("failed", "success", ["b"])
