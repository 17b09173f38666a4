"""What only a real scheduler can show: ordering, retry spacing, timeouts and loop concurrency."""

import json
import random

import pytest

from airflow_lakeflow import load_jobs, simulate
from airflow_lakeflow.semantics.selection import ancestors
from airflow_lakeflow.semantics.states import AIRFLOW_STATE
from tests.support.jobs import dag_file, job, job_settings, loop, task
from tests.support.random_jobs import random_graph, random_outcomes

pytestmark = [pytest.mark.slow, pytest.mark.versions]

STEP = """
import sys, time
log, name, seconds, status = sys.argv[1:]
def note(event):
    with open(log, "a") as file:
        print(name, event, time.time(), file=file)
note("start")
time.sleep(float(seconds))
note("end")
if status != "0":
    raise RuntimeError("as asked")
"""


class Timeline:
    """Real scripts that write down when they start and end."""

    def __init__(self, folder):
        self.folder, self.log = folder, folder / "events"
        (folder / "step.py").write_text(STEP)

    def step(self, key, *after, seconds=0, fails=False, **settings):
        body = {"python_file": "step.py", "parameters": [str(self.log), key, str(seconds), str(int(fails))]}
        return task(key, *after, spark_python_task=body, existing_cluster_id="c", **settings)

    def job(self, *tasks, name, **settings):
        (self.folder / f"{name}.json").write_text(json.dumps(job_settings(*tasks, name=name, **settings)))
        return load_jobs(self.folder / f"{name}.json").one()

    def times(self, key, event):
        lines = map(str.split, self.log.read_text().splitlines())
        return [float(time) for name, what, time in lines if (name, what) == (key, event)]


@pytest.fixture(scope="module")
def timeline(tmp_path_factory):
    return Timeline(tmp_path_factory.mktemp("timeline"))


@pytest.fixture(scope="module")
def runs(cluster, timeline):
    step = timeline.step
    timing = timeline.job(
        step("fast", fails=True),
        step("slow", seconds=8),
        step("join", "fast", "slow"),
        step("alert", "join", run_if="AT_LEAST_ONE_FAILED"),
        step("spaced", seconds=8, fails=True, max_retries=1, min_retry_interval_millis=12_000),
        step("hangs", seconds=600, timeout_seconds=2, max_retries=1),
        step("hangs_twice", seconds=600, timeout_seconds=2, max_retries=1, retry_on_timeout=True),
        loop("each", inputs="[1, 2, 3, 4]", concurrency=2, nested=step("item", seconds=3)),
        name="timing",
    )
    tasks = [step("endless", seconds=600), step("tidy", "endless", run_if="ALL_DONE")]
    found = {}
    for each in (timing, timeline.job(*tasks, name="timed_out", timeout_seconds=10)):
        [dag_id] = cluster.add(dag_file(each, cluster.dags_folder))
        found[dag_id] = cluster.trigger(dag_id)
    return {dag_id: cluster.wait(run) for dag_id, run in found.items()}


def test_a_handler_waits_for_the_slow_task_behind_a_doomed_join(runs, timeline):
    assert runs["timing"].states["join"] == "upstream_failed"
    assert timeline.times("alert", "start") > timeline.times("slow", "end")


def test_the_retry_interval_counts_from_the_start(runs, timeline):
    first, second = timeline.times("spaced", "start")
    # Counted from the end, as Airflow's retry_delay is, the gap would be at least 20 s.
    assert 11 < second - first < 20


def test_a_timeout_stops_the_attempt_and_is_retried_only_when_asked(runs, timeline):
    hangs = [runs["timing"].task(key) for key in ("hangs", "hangs_twice")]
    assert [(each.state, each.try_number) for each in hangs] == [("failed", 1), ("failed", 2)]
    assert [each.xcoms["lakeflow"]["state"] for each in hangs] == ["TIMEDOUT", "TIMEDOUT"]


def test_loop_concurrency(runs, timeline):
    events = sorted(
        [(t, 1) for t in timeline.times("item", "start")] + [(t, -1) for t in timeline.times("item", "end")]
    )
    going = [sum(change for _, change in events[: n + 1]) for n in range(len(events))]
    assert (len(events), max(going), runs["timing"].states["each"]) == (8, 2, "success")


def test_after_the_jobs_timeout_nothing_new_starts(runs, timeline):
    assert runs["timed_out"].state == "failed"
    assert timeline.times("tidy", "start") == timeline.times("endless", "end") == []


def test_random_jobs_end_as_in_the_engine_with_no_early_start(cluster):
    started = []
    for seed in range(3):
        chance = random.Random(seed)
        tasks = random_graph(chance, most=9)
        the_job, scenario = job(*tasks, name=f"random_{seed}"), random_outcomes(chance, tasks)
        [dag_id] = cluster.add(dag_file(the_job, cluster.dags_folder))
        started.append(
            (the_job, simulate(the_job, scenario), cluster.trigger(dag_id, {"lakeflow_scenario": scenario}))
        )
    for the_job, lakeflow, run in started:
        airflow = cluster.wait(run)
        assert all(airflow.states[last.task_key] == AIRFLOW_STATE[last.state] for last in lakeflow)
        ran = {last.task_key for last in lakeflow if last.ran}
        for key in ran:
            above = (ancestors(the_job, [key]) - {key}) & ran
            assert all(airflow.task(other).end <= airflow.task(key).start for other in above)
