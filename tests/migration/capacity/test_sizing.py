"""Load, the MWAA class and the costs. Expected values are worked out beside each test."""

import random
from collections import Counter
from datetime import date, timedelta
from itertools import takewhile

import pytest

from airflow_lakeflow.migration.capacity.demand import Horizon, job_demand
from airflow_lakeflow.migration.capacity.load import MINUTES, Load, Series
from airflow_lakeflow.migration.capacity.prices import load_prices
from airflow_lakeflow.migration.capacity.sizing import size
from airflow_lakeflow.semantics.schedules.fire_times import SECOND, Schedule, ticks
from airflow_lakeflow.translate.options import Mode
from tests.support.estate import MONDAY, plan, row, saved, sql
from tests.support.jobs import condition, job, loop, task

DAILY = "0 0 6 * * ?"
PRICES = load_prices()


def amounts(cost):
    return {line["item"]: line["amount"] for line in cost["lines"]}


def test_a_large_environment_costs_736_56_for_744_hours(tmp_path):
    made = plan(tmp_path, [saved(n, sql("a"), cron=f"0 {n % 60} {n % 24} * * ?") for n in range(1, 252)])
    assert (made["sizing"]["dags"], made["sizing"]["class"]) == (251, "mw1.large")
    assert amounts(made["costs"]["mwaa"]) == {
        "Environment": 736.56,
        "Extra workers": 0,
        "Metadata storage": 0.5,
    }
    assert (made["costs"]["mwaa"]["monthly"], made["costs"]["lakeflow"]["monthly"]) == (737.06, 0)


def test_two_hours_a_day_at_12_dbu_for_30_days_is_288_against_108(tmp_path):
    history = [row(1, 1, 360, 60, result=""), row(1, 1, 420, 60)]
    prices = "assumptions: {days_per_month: 30}"
    made = plan(tmp_path, [saved(1, task("a"), cron=DAILY)], history=history, prices=prices)
    for cost in (made["all_purpose"], made["jobs"]["job1"]["all_purpose"]):
        assert (cost["monthly"], cost["on_jobs_compute"]) == (288, 108)


def test_serverless_and_step_functions(tmp_path):
    jobs = [saved(1, cron="0 0 * * * ?"), saved(2, cron="0 0 * * * ?")]
    costs = plan(tmp_path, jobs, history=[row(1, 1, 0, 30), row(2, 2, 0, 0.25)])["costs"]
    # 744 runs of half an hour, and 744 billed as one minute, at 0.08 an hour.
    assert costs["mwaa_serverless"]["monthly"] == 30.75
    # 744 * (3 + 30 * 3) + 744 * (3 + 1 * 3) transitions at 0.025 a thousand.
    assert costs["step_functions"]["monthly"] == 1.84


def test_the_jobs_that_serverless_cannot_host(tmp_path):
    periodic = {"periodic": {"interval": 1, "unit": "DAYS"}}
    jobs = [
        saved(1, cron=DAILY),
        saved(2, cron=DAILY),
        saved(3, cron="0 0 6 L * ?"),
        saved(4, trigger=periodic),
    ]
    made = plan(tmp_path, jobs, history=[row(1, 1, 0, 60), row(2, 2, 0, 5), row(2, 3, 99, 61)])
    assert [bool(job["serverless_obstacle"]) for job in made["jobs"].values()] == [False, True, True, True]
    assert amounts(made["costs"]["mwaa_serverless"]) == {
        "1 job with history": 2.48,
        "3 jobs that it cannot host": None,
    }
    assert (made["costs"]["mwaa_serverless"]["incomplete"], made["costs"]["mwaa_serverless"]["jobs"]) == (
        True,
        1,
    )


def test_an_unknown_is_never_zero(tmp_path):
    made = plan(tmp_path, [saved(1, task("a"))])
    assert made["jobs"]["job1"]["runs_per_month"] is None
    assert [made["sizing"][name] for name in ("peak_tasks", "peak_deferred", "peak_worker_slots")] == [
        None
    ] * 3
    assert made["costs"]["mwaa_serverless"]["monthly"] is made["costs"]["step_functions"]["monthly"] is None
    assert made["costs"]["mwaa"]["incomplete"]
    assert made["all_purpose"]["monthly"] is made["history"] is None


@pytest.mark.parametrize(
    ("settings", "runs"),
    [
        ({"cron": "0 0/15 * * * ?"}, 31 * 96),
        ({"cron": "0 0 6 ? * MON-FRI"}, 23),
        ({"cron": "0 0 6 1 * ?"}, 2),
        ({"cron": "0/2 * 6 * * ?"}, 31 * 60 * 6),
        ({"trigger": {"periodic": {"interval": 6, "unit": "HOURS"}}}, 31 * 4),
        ({"cron": DAILY, "paused": True}, 0),
        ({"cron": DAILY, "max_concurrent_runs": 0}, 0),
    ],
)
def test_runs_from_1_february_to_3_march(tmp_path, settings, runs):
    assert plan(tmp_path, [saved(1, **settings)])["jobs"]["job1"]["runs_per_month"] == runs


@pytest.mark.parametrize(("queue", "runs"), [(False, 744 / 2), (True, 744 / 1.5)])
def test_runs_of_90_minutes_on_an_hourly_schedule(tmp_path, queue, runs):
    made = plan(
        tmp_path, [saved(1, cron="0 0 * * * ?", queue={"enabled": queue})], history=[row(1, 1, 0, 90)]
    )
    assert made["jobs"]["job1"]["runs_per_month"] == runs
    assert made["sizing"]["peak_tasks"] == 1


def test_skipped_ticks_launch_nothing(tmp_path):
    jobs = [saved(n, sql("a"), cron="0 * * * * ?") for n in range(1, 31)]
    sizing = plan(tmp_path, jobs, history=[row(n, n, 0, 10) for n in range(1, 31)])["sizing"]
    # In a minute three runs launch, three finish and three end, and each takes a third of a slot.
    assert (sizing["peak_tasks"], sizing["peak_worker_slots"]) == (30, 3)


def test_an_unscheduled_job_is_sized_from_its_history(tmp_path):
    history = [row(1, day, day * 1440 + 600, 30) for day in range(14)] + [row(2, 99, 0, 14 * 1440)]
    made = plan(tmp_path, [saved(1)], history=history)
    assert made["jobs"]["job1"]["runs_per_month"] == 31
    assert made["sizing"]["week"]["tasks"] == ([0] * 10 + [1] + [0] * 13) * 7


def test_the_peak_follows_the_graph_and_the_mode(tmp_path):
    fan = [
        sql("first"),
        *(sql(key, "first") for key in "abcd"),
        loop("each", "first", inputs="[1,2,3]", concurrency=2, nested=sql("n")),
    ]
    jobs = [saved(1, *fan, cron=DAILY), saved(2, *fan, cron="0 5 7 * * ?", zone="Europe/Paris")]
    split = plan(tmp_path, jobs, "--mode", "tasks")["sizing"]
    assert (split["peak_tasks"], split["peak_deferred"], split["peak_at"]) == (12, 12, "2027-02-01T06:15:00Z")
    assert plan(tmp_path, jobs, "--mode", "job")["sizing"]["peak_tasks"] == 2
    # A for each has one watcher, whatever its concurrency.
    assert plan(tmp_path, jobs, "--mode", "mirror")["sizing"]["peak_deferred"] == 10


@pytest.mark.parametrize(
    ("tasks", "waits", "visits"),
    [
        # The if/else and the disabled task end with `a`, and wait for nothing.
        (
            [
                sql("a"),
                condition("if", "a"),
                sql("off", "a", disabled=True),
                sql("b", "if:true"),
                sql("c", "a"),
            ],
            [1] * 10 + [2] * 10,
            {0: 1, 10: 3, 20: 3},
        ),
        # A job of one task is launched and finished by one operator, and then has its end.
        ([sql("a")], [1] * 10, {0: 1, 10: 2}),
    ],
)
def test_a_mirror_takes_a_worker_for_its_start_each_task_and_its_end(tasks, waits, visits):
    one = job(*tasks, schedule={"quartz_cron_expression": "0 0 0 * * ?", "timezone_id": "UTC"})
    load = Load()
    load.add(job_demand(one, None, Horizon(MONDAY.date(), 31), PRICES.assumptions), Mode.MIRROR)
    series = load.series(60, deferrable=True)
    assert series.waits[:60] == waits + [0] * (60 - len(waits))
    assert {minute: slots for minute, slots in enumerate(series.slots[:60]) if slots} == visits


def test_without_deferring_each_task_holds_a_worker(tmp_path):
    jobs = [saved(n, sql("a"), cron=DAILY) for n in range(1, 13)]
    deferred, held = plan(tmp_path, jobs), plan(tmp_path, jobs, "--no-deferrable")
    # 12 finishes and 12 ends of 20 seconds fill 8 slots for a minute. A worker of mw1.small has 5.
    assert [deferred["sizing"][name] for name in ("peak_worker_slots", "class", "workers")] == [
        8,
        "mw1.small",
        2,
    ]
    assert [held["sizing"][name] for name in ("peak_worker_slots", "peak_deferred", "workers")] == [12, 0, 3]
    # Two more workers for a quarter of an hour on 31 days, at 0.055.
    assert amounts(held["costs"]["mwaa"])["Extra workers"] == 0.85


def test_a_monthly_job_counts_towards_the_peak(tmp_path):
    sizing = plan(tmp_path, [saved(1, cron="0 0 6 L * ?")])["sizing"]
    assert (sizing["peak_at"], sizing["week"]["start"]) == ("2027-02-28T06:00:00Z", "2027-02-22T00:00:00Z")


def test_a_waiting_dag_always_holds_a_wait(tmp_path):
    made = plan(tmp_path, [saved(1, trigger={"file_arrival": {"url": "/Volumes/a/b/c/"}})], "--mode", "tasks")
    assert set(made["sizing"]["week"]["tasks"]) == {1}


@pytest.mark.parametrize(
    ("dags", "waits", "slots", "expected"),
    [
        (25, 3, 3, ("mw1.micro", 1, 1, 1)),
        (26, 0, 0, ("mw1.small", 1, 1, 2)),
        (250, 251, 11, ("mw1.medium", 1, 2, 3)),
        (50, 0, 126, ("mw1.medium", 1, 13, 2)),
        (12_000, 0, 0, ("mw1.2xlarge", 3, 1, 2)),
    ],
)
def test_the_class(dags, waits, slots, expected):
    rest = [0] * (MINUTES - 1)
    chosen = size(dags, Series([waits, *rest], [waits, *rest], [slots, *rest]), PRICES).chosen
    assert chosen[:4] == expected


@pytest.mark.parametrize("seed", range(3))
def test_load_equals_counting_every_task_of_every_tick(seed):
    """Over both of spring's clock changes. Ticks come from the schedule itself, one by one."""
    dice, horizon = random.Random(seed), Horizon(date(2027, 3, 1), 31)
    load, going, visits = Load(), Counter(), Counter()
    for _ in range(6):
        cron = dice.choice(
            ["0 {m} * * * ?", "7 {m} 1,2,23 * * ?", "0 {m}/59 22 ? * SAT,SUN", "0 {m} 23 L * ?"]
        )
        cron = cron.format(m=dice.randrange(1, 60))
        zone, depth = (
            dice.choice(["UTC", "America/New_York", "Europe/London", "Asia/Kolkata"]),
            dice.randint(1, 3),
        )
        tasks = [sql(f"t{n}", *([f"t{n - 1}"] * (n > 0))) for n in range(depth)] + [sql("beside")]
        one = job(*tasks, schedule={"quartz_cron_expression": cron, "timezone_id": zone})
        load.add(job_demand(one, None, horizon, PRICES.assumptions), Mode.TASKS)
        for tick in takewhile(
            lambda tick: tick < horizon.start + timedelta(minutes=MINUTES),
            ticks([Schedule(cron, zone)], horizon.start - SECOND),
        ):
            minute = (tick - horizon.start) // timedelta(minutes=1)
            for start in (*range(minute, minute + depth * 10, 10), minute):
                going.update(range(start, start + 10))
                visits.update([start, start + 10])
            visits[minute + depth * 10] += 1
    series, inner = load.series(60, deferrable=True), range(120, MINUTES)
    assert [series.tasks[minute] for minute in inner] == [going[minute] for minute in inner]
    assert [series.slots[minute] for minute in inner] == [visits[minute] for minute in inner]


def test_a_run_that_passes_the_end_of_the_weeks_wraps_round(tmp_path):
    made = plan(tmp_path, [saved(1, sql("a"), cron="0 0 23 ? * SUN")], history=[row(1, 1, 0, 120)])
    assert made["sizing"]["week"]["start"] == f"{MONDAY:%Y-%m-%dT%H:%M:%SZ}"
    assert made["sizing"]["week"]["tasks"] == [1] + [0] * 166 + [1]
