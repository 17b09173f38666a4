"""A person sets the state of a task or a run, on a real scheduler."""

import pytest

from tests.support.cluster_stage import scenario
from tests.support.jobs import task
from tests.support.on_databricks import CANCEL

pytestmark = [pytest.mark.slow, pytest.mark.versions]


@scenario
def test_a_failure_that_is_marked_a_success_fires_no_handler(stage):
    stage.script("a", attempts=["failed"])
    stage.hold("b")
    run = stage.start(task("a"), task("b"), task("alert", "a", "b", run_if="AT_LEAST_ONE_FAILED"))
    stage.reaches(run, a="failed")
    stage.watched("b")
    stage.rest.mark_task(run, "a", "success")
    stage.release()
    run = stage.wait(run)
    assert (run.state, run.states["alert"], sorted(stage.ran())) == ("success", "skipped", ["a", "b"])


@scenario(slow_cancel=True)
def test_a_child_waits_until_the_run_of_its_marked_parent_has_stopped(stage):
    stage.hold("parent")
    run = stage.start(task("parent"), task("child", "parent"))
    stage.watched("parent")
    stage.rest.mark_task(run, "parent", "success")
    stage.wait(run, lambda now: now.task("child").start)
    stage.polled(stage.executions()[0], times=8, unless=lambda: "child" in stage.ran())
    assert stage.endings() == [None]
    stage.release()
    assert (stage.wait(run).state, stage.endings()) == ("success", ["CANCELED", "SUCCESS"])


@scenario
def test_setting_a_running_run_back_to_queued_adds_no_execution(stage):
    stage.hold("a", "failed")
    run = stage.start(task("a", max_retries=1))
    stage.watched("a")
    stage.script("a", attempts=["failed"])
    stage.rest.mark_run(run, "queued")
    stage.wait(run, lambda now: now.state == "running")
    stage.release()
    assert (stage.wait(run).state, stage.endings()) == ("failed", ["FAILED", "FAILED"])
    assert stage.received(CANCEL) == []
