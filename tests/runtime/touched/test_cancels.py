"""A person marks a DAG run failed, on a real scheduler."""

import pytest

from tests.support.cluster_stage import scenario
from tests.support.jobs import task
from tests.support.on_databricks import CANCEL

pytestmark = [pytest.mark.slow, pytest.mark.versions]
CHAIN = task("load"), task("publish", "load")


def cancel_then_clear_only_failed(stage, run):
    stage.watched("load")
    stage.rest.mark_run(run, "failed")
    assert (stage.wait(run).state, stage.ran(), stage.endings()) == ("failed", ["load"], ["CANCELED"])
    stage.script("load")
    stage.rest.clear(run, only_failed=True)
    return stage.wait(run)


@scenario
def test_after_a_cancel_and_only_failed_the_run_is_red_until_all_has_run(stage):
    stage.hold("load")
    run = cancel_then_clear_only_failed(stage, stage.start(*CHAIN))
    # Airflow has skipped `publish`, and "only failed" leaves it so.
    assert (run.state, stage.ran(), stage.advice(run)) == ("failed", ["load", "load"], ["publish"])
    assert (stage.follow_advice(run).state, stage.ran()) == ("success", ["load", "load", "publish"])


@scenario
def test_a_cancelled_repair_of_a_green_run_is_red_until_all_has_run(stage):
    stage.hold("load", "failed")
    run = stage.start(*CHAIN, task("tidy", "publish", run_if="ALL_DONE"))
    stage.watched("load")
    stage.release()
    assert (stage.wait(run).state, stage.ran()) == ("success", ["load", "tidy"])
    stage.hold("load")
    stage.rest.clear(run, only_failed=True)
    stage.watched("load", executions=2)
    stage.rest.mark_run(run, "failed")
    assert stage.wait(run).state == "failed"
    stage.script("load")
    stage.rest.clear(run, only_failed=True)
    run = stage.wait(run)
    assert (run.state, stage.advice(run)) == ("failed", ["publish"])
    assert (stage.follow_advice(run).state, stage.ran()[-2:]) == ("success", ["publish", "tidy"])


@scenario
def test_after_a_cancel_only_failed_repairs_a_whole_job(stage):
    stage.hold("load")
    run = cancel_then_clear_only_failed(stage, stage.start(*CHAIN, mode="job"))
    assert (run.state, stage.ran(), len(stage.runs())) == ("success", ["load", "load", "publish"], 1)


@scenario
def test_after_a_cancel_the_task_after_a_group_waits_until_all_has_run(stage):
    stage.hold("load")
    run = stage.start_dag(stage.source_around("job >> Work(task_id='after')", *CHAIN))
    run = cancel_then_clear_only_failed(stage, run)
    assert (run.state, stage.ran(), run.task("after").log) == ("failed", ["load", "load"], "")
    run = stage.follow_advice(run, "job.lakeflow.end")
    assert (run.state, run.states["after"]) == ("success", "success")
    assert stage.ran() == ["load", "load", "publish"]
    assert run.task("job.publish").end <= run.task("after").start


@scenario
def test_a_cancel_before_a_group_has_started_ends_red(stage):
    run = stage.start_dag(stage.source_around("Wait(task_id='before', seconds=3600) >> job", *CHAIN))
    stage.reaches(run, before="deferred")
    stage.rest.mark_run(run, "failed")
    assert (stage.wait(run).state, stage.ran()) == ("failed", [])


@scenario
def test_a_clear_inside_a_group_does_not_hide_a_cancel_before_it(stage):
    sensor = "Wait(task_id='sensor', seconds=3600)"
    wiring = f"{sensor} >> Work(task_id='prepare', value='skip') >> job"
    run = stage.reaches(stage.start_dag(stage.source_around(wiring, *CHAIN)), sensor="deferred")
    stage.rest.mark_run(run, "failed")
    stage.wait(run)
    stage.rest.mark_task(run, "sensor", "success")
    stage.wait(run)
    stage.rest.clear(run, ["job.lakeflow.start"], downstream=True)
    run = stage.wait(run)
    assert (run.state, stage.advice(run, "job.lakeflow.end")) == ("failed", ["prepare"])
    # This time the task runs, and it is the task that chooses to skip.
    assert (stage.follow_advice(run, "job.lakeflow.end").state, stage.ran()) == ("success", [])


@scenario
def test_a_short_circuit_before_a_group_is_no_cancel(stage):
    before = "ShortCircuitOperator(task_id='before', python_callable=lambda: False)"
    wiring = f"{before} >> job >> Work(task_id='after')"
    run = stage.wait(stage.start_dag(stage.source_around(wiring, *CHAIN)))
    assert (run.state, run.states["after"], stage.ran()) == ("success", "skipped", [])


@scenario
def test_a_cancel_just_before_a_task_defers_stops_its_run(stage):
    def cancel_first(request):
        """The worker looks at its run once, and then defers."""
        if not marked:
            marked.extend(stage.cluster.runs(stage.name))
            stage.rest.mark_run(marked[0], "failed")
        return stage.call("GET 2.1/jobs/runs/get", **request.args)

    marked = []
    stage.route("GET 2.2/jobs/runs/get", cancel_first)
    stage.hold("a")
    run = stage.wait(stage.start(task("a")))
    assert (run.state, stage.endings()) == ("failed", ["CANCELED"])


@scenario
def test_a_cancel_just_after_a_task_defers_stops_its_run(stage):
    stage.hold("a")
    run = stage.reaches(stage.start(task("a")), a="deferred")
    stage.rest.mark_run(run, "failed")
    assert (stage.wait(run).state, stage.endings()) == ("failed", ["CANCELED"])


@scenario(slow_cancel=True)
def test_the_next_run_waits_until_a_cancelled_one_has_stopped(stage):
    stage.hold("a")
    first = stage.start(task("a"))
    stage.watched("a")
    stage.script("a")
    stage.rest.mark_run(first, "failed")
    second = stage.trigger(first.dag_id)
    stage.until(lambda: stage.received(CANCEL), "the cancel")
    stage.polled(stage.executions()[0], times=12, unless=lambda: len(stage.ran()) > 1)
    assert (stage.endings(), stage.cluster.read(second).state) == ([None], "queued")
    stage.release()
    assert (stage.wait(first).state, stage.wait(second).state) == ("failed", "success")
    assert stage.endings() == ["CANCELED", "SUCCESS"]
