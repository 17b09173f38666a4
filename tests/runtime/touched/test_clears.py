"""A person clears tasks, on a real scheduler."""

import pytest

from tests.support.cluster_stage import scenario
from tests.support.embedded import ClearableAirflow
from tests.support.jobs import loop, task
from tests.support.on_databricks import CANCEL, REPAIR, RUN_NOW

pytestmark = [pytest.mark.slow, pytest.mark.versions]


def after_its_turn(stage, run, task_id):
    """Wait until a worker has had a cleared task. Airflow offers it early, as the gates above it stay."""
    return stage.wait(run, lambda now: now.states[task_id] not in (None, "scheduled", "queued", "running"))


@scenario
def test_after_only_failed_a_join_waits_for_all_its_parents(stage):
    for key in ("eu", "us"):
        stage.script(key, attempts=["failed"])
    run = stage.start(task("eu"), task("us"), task("merge", "eu", "us", run_if="AT_LEAST_ONE_SUCCESS"))
    assert stage.wait(run).state == "failed"
    stage.script("eu")
    stage.hold("us")
    stage.rest.clear(run, only_failed=True)
    stage.watched("us", 2)
    after_its_turn(stage, run, "merge")
    assert stage.endings("merge") == []
    stage.release()
    assert stage.wait(run).state == "success"
    [merge] = stage.executions("merge")
    assert stage.executions("us")[1].end <= merge.start


@scenario
def test_after_only_failed_a_handler_whose_cause_is_mended_is_excluded(stage):
    for key in ("a", "rollback"):
        stage.script(key, attempts=["failed"])
    run = stage.start(task("a"), task("b"), task("rollback", "a", "b", run_if="AT_LEAST_ONE_FAILED"))
    assert stage.wait(run).state == "failed"
    stage.hold("a")
    stage.rest.clear(run, only_failed=True)
    stage.watched("a", 2)
    after_its_turn(stage, run, "rollback")
    stage.release()
    run = stage.wait(run)
    assert (run.state, run.states["rollback"]) == ("success", "skipped")
    assert (stage.endings("a"), stage.endings("rollback")) == (["FAILED", "SUCCESS"], ["FAILED"])


@scenario
def test_only_failed_repairs_a_loop(stage):
    stage.script("each", attempts=["success", "failed", "success"])
    run = stage.start(loop("all", concurrency=2, nested=task("each")))
    assert stage.wait(run).state == "failed"
    stage.rest.clear(run, only_failed=True)
    run = stage.wait(run)
    assert (run.state, run.states["all"]) == ("success", "success")
    assert sorted(stage.endings()) == ["FAILED", "SUCCESS", "SUCCESS"]


@scenario
def test_clearing_a_job_that_succeeded_with_failures_repairs_it(stage):
    stage.script("a", attempts=["failed", "success"])
    run = stage.start(task("first"), task("a", "first"), task("tidy", "a", run_if="ALL_DONE"), mode="job")
    run = stage.wait(run)
    assert (run.state, [each.state for each in stage.runs()]) == ("success", ["SUCCESS_WITH_FAILURES"])
    stage.rest.clear(run, [task_id for task_id in run.states if not task_id.startswith("lakeflow.")])
    assert (stage.wait(run).state, [each.state for each in stage.runs()]) == ("success", ["SUCCESS"])
    assert (len(stage.received(RUN_NOW)), len(stage.received(REPAIR))) == (1, 1)
    assert (stage.endings("first"), stage.endings("a")) == (["SUCCESS"], ["FAILED", "SUCCESS"])


@scenario
def test_a_clear_in_another_airflow_with_the_same_ids_cancels_nothing_here(stage):
    source, env = stage.source(task("a", max_retries=1)), stage.environment(stage.name)
    with ClearableAirflow() as other:
        theirs = other.run(source, env=env)
        stage.hold("a")
        ours = stage.start_dag(source, run_id=theirs.run_id)
        stage.watched("a", 2)
        stage.script("a", attempts=["failed", "success"])
        assert other.clear(theirs, env=env).state == "success"
    assert (stage.endings(), stage.received(CANCEL)) == (["SUCCESS", None, "FAILED", "SUCCESS"], [])
    stage.release()
    assert (stage.wait(ours).state, stage.endings()[1]) == ("success", "SUCCESS")
