"""Which mode a job is given, and the order of cut-over."""

import random

import pytest

from airflow_lakeflow.migration.cutover.waves import Risk, plan_waves
from airflow_lakeflow.translate.databricks.clusters import cluster_starts
from tests.support.estate import after_jobs, plan, run_job, saved, sql
from tests.support.jobs import condition, job, loop, task

DAILY = "0 0 6 * * ?"
FILES = {"file_arrival": {"url": "/Volumes/a/b/c/"}}
CLUSTERS = [{"job_cluster_key": "c", "new_cluster": {"spark_version": "15.4.x-scala2.12", "num_workers": 1}}]


def on_shared_cluster(key):
    return task(key, spark_jar_task={"main_class_name": "Main"}, job_cluster_key="c")


ESTATE = {
    "clean": saved(1, cron=DAILY),
    "single": saved(2, sql("a"), cron=DAILY),
    "shared": saved(3, *map(on_shared_cluster, "abc"), job_clusters=CLUSTERS, cron=DAILY),
    "files": saved(4, trigger=FILES),
    "hybrid": saved(5, trigger=FILES, cron=DAILY),
    "child": saved(6),
    "scheduled_child": saved(7, cron=DAILY),
    "parent": saved(8, run_job("a", 6), run_job("b", 7), cron=DAILY),
    "watched": saved(9, cron=DAILY),
    "watcher": saved(10, trigger=after_jobs(9)),
    "rapid": saved(11, cron="0/20 * * * * ?"),
    "two_readings": saved(12, condition("if"), sql("a", "if:true"), sql("b"), sql("join", "a", "b")),
    "half_known": saved(13, trigger=after_jobs(14, 999)),
    "watched_too": saved(14, cron=DAILY),
}
JOBS = [{**job, "settings": {**job["settings"], "name": name}} for name, job in ESTATE.items()]


@pytest.fixture(scope="module")
def recommended(tmp_path_factory):
    return plan(tmp_path_factory.mktemp("plan"), JOBS)["jobs"]


@pytest.mark.parametrize(
    ("key", "mode", "rule", "calendar"),
    [
        ("clean", "tasks", "clean", "Airflow"),
        ("single", "job", "one-task", "Airflow"),
        ("shared", "mirror", "shared-cluster", "Airflow"),
        ("files", "lakeflow", "event-driven", "Lakeflow"),
        ("hybrid", "mirror", "mixed-triggers", "both"),
        ("child", "lakeflow", "started-by-job", "none"),
        ("scheduled_child", "mirror", "linked", "Airflow"),
        ("watched", "mirror", "linked", "Airflow"),
        ("watcher", "lakeflow", "event-driven", "Lakeflow"),
        ("rapid", "lakeflow", "too-frequent", "Lakeflow"),
        ("two_readings", "mirror", "tasks-blocked", "none"),
        ("watched_too", "mirror", "linked", "Airflow"),
    ],
)
def test_recommendation(recommended, key, mode, rule, calendar):
    job, owner = recommended[key], "Airflow" if mode == "tasks" else "Lakeflow"
    assert (job["mode"], job["rule"]) == (mode, rule)
    assert job["owners"] == {"edges": owner, "retries": owner, "calendar": calendar}


def test_cluster_starts_before_and_after(recommended):
    assert recommended["shared"]["cluster_starts"] == {"before": 1, "after": 1, "tasks": 3}
    assert "from 1 a run to 3" in recommended["shared"]["reason"]


@pytest.mark.parametrize(
    ("extra", "starts"),
    [
        (
            task("own", spark_jar_task={"main_class_name": "M"}, new_cluster=CLUSTERS[0]["new_cluster"]),
            (2, 2),
        ),
        ({**on_shared_cluster("off"), "disabled": True}, (1, 1)),
        (loop("each", inputs="[1, 2, 3]", nested=on_shared_cluster("item")), (1, 4)),
        (loop("each", inputs="{{job.parameters.items}}", nested=on_shared_cluster("item")), (1, None)),
    ],
)
def test_counting_cluster_starts(extra, starts):
    one = job(on_shared_cluster("a"), extra, job_clusters=CLUSTERS, parameters={"items": "[]"})
    assert cluster_starts(one) == starts


def test_a_child_moves_before_its_parent(recommended):
    assert recommended["scheduled_child"]["wave"] < recommended["parent"]["wave"]
    assert recommended["child"]["wave"] is None


def test_naming_a_reading_unblocks_a_job(tmp_path):
    [job] = plan(tmp_path, [ESTATE["two_readings"]], "--excluded", "observed")["jobs"].values()
    assert (job["mode"], job["proof"]["result"]) == ("tasks", "proved")


def test_mode_tasks_is_followed_only_where_it_breaks_no_other_job(tmp_path):
    made = plan(tmp_path, JOBS, "--mode", "tasks")
    jobs = made["jobs"]
    assert {key: job["mode"] for key, job in jobs.items() if job["mode"] != "tasks"} == {
        "child": "lakeflow",
        "scheduled_child": "mirror",
        "two_readings": "mirror",
        "half_known": "lakeflow",
        "watched_too": "mirror",
    }
    assert jobs["watcher"]["wave"] == jobs["watched"]["wave"]
    assert jobs["shared"]["cluster_starts"]["after"] == 3
    assert {"item": "More cluster starts in 1 job", "amount": None}.items() <= made["costs"]["mwaa"]["lines"][
        -2
    ].items()


@pytest.mark.parametrize("mode", ["mirror", "job"])
def test_the_other_modes_move_nothing_task_by_task(tmp_path, mode):
    jobs = plan(tmp_path, JOBS, "--mode", mode)["jobs"]
    assert [jobs[key]["mode"] for key in ("clean", "single", "files")] == [mode, mode, "lakeflow"]


@pytest.mark.parametrize(
    ("tasks", "settings", "arguments", "mode", "rule"),
    [
        # The start, 13 tasks and the end take 15 times 20 seconds, which just fits in 5 minutes.
        (13, {}, (), "mirror", "shared-cluster"),
        (14, {}, (), "job", "mirror-load"),
        (14, {"max_concurrent_runs": 2}, (), "job", "mirror-load"),
        (14, {"cron": "0 0/5 6 * * ?"}, (), "job", "mirror-load"),
        (14, {"paused": True}, (), "mirror", "shared-cluster"),
        (14, {}, ("--mode", "mirror"), "mirror", "asked"),
        (2, {}, ("--no-deferrable",), "job", "mirror-load"),
    ],
)
def test_the_load_on_workers_speaks_against_a_mirror(tmp_path, tasks, settings, arguments, mode, rule):
    shared = (on_shared_cluster(f"t{n}") for n in range(tasks))
    one = saved(1, *shared, job_clusters=CLUSTERS, **{"cron": "0 0/5 * * * ?", **settings})
    [job] = plan(tmp_path, [one], *arguments)["jobs"].values()
    assert (job["mode"], job["rule"]) == (mode, rule)
    assert ("worker" in job["reason"]) == (rule == "mirror-load")


def test_a_paused_job_is_never_unpaused(tmp_path):
    made = plan(tmp_path, [saved(1, cron=DAILY, paused=True)])
    cutover, [wave] = made["jobs"]["job1"]["cutover"], made["waves"]
    assert not any(step["code"] for step in (*cutover["steps"], *cutover["way_back"]))
    assert not any("cutover" in step["code"] or "Unpause" in step["text"] for step in wave["steps"])


def test_a_live_job_has_steps_and_a_way_back(recommended):
    cutover = recommended["clean"]["cutover"]
    assert cutover["steps"][-1]["code"] == "airflow dags unpause clean"
    assert "UNPAUSED" in cutover["way_back"][-1]["code"]


def test_waves_start_with_a_pilot_and_end_with_the_riskiest():
    risks = {"differs": Risk.CHANGES} | {f"s{n}": Risk.CALENDAR for n in range(17)} | {"manual": Risk.NONE}
    waves = plan_waves(risks, dict.fromkeys(risks, ()), (), 10)
    assert [len(wave.jobs) for wave in waves] == [1, 5, 6, 6, 1]
    assert (waves[0].jobs, waves[-1].jobs) == (["manual"], ["differs"])
    assert waves[1].title.startswith("Pilot")


def test_jobs_in_a_cycle_share_a_wave():
    needs = {"a": ["b"], "b": ["a", "first"], "first": []}
    waves = plan_waves(dict.fromkeys(needs, Risk.CALENDAR), needs, (), 1)
    assert [wave.jobs for wave in waves] == [["first"], ["a", "b"]]


@pytest.mark.parametrize("seed", range(20))
def test_no_job_moves_before_one_that_it_needs_even_through_jobs_that_stay(seed):
    dice = random.Random(seed)
    needs = {
        str(n): [str(other) for other in dice.sample(range(n), min(n, dice.randrange(3)))] for n in range(40)
    }
    risks = {key: dice.choice(list(Risk)) for key in needs if dice.random() < 0.7}
    size = dice.randint(1, 12)
    waves = plan_waves(risks, needs, (), size)
    number = {key: n for n, wave in enumerate(waves) for key in wave.jobs}
    assert sorted(key for wave in waves for key in wave.jobs) == sorted(risks)
    assert all(0 < len(wave.jobs) <= size for wave in waves)
    above = {}
    for key, needed in needs.items():
        above[key] = set(needed).union(*(above[other] for other in needed))
        assert key not in risks or all(number[other] < number[key] for other in above[key] & risks.keys())
