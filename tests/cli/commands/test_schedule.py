import json
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_lakeflow.semantics.schedules.intervals import read_interval
from tests.support.cli import cli
from tests.support.jobs import job_settings, task
from tests.support.quartz import cron


@pytest.fixture
def schedule(tmp_path):
    def run(*arguments, **settings):
        (tmp_path / "job.json").write_text(json.dumps(job_settings(task("a"), **settings)))
        return cli("schedule", tmp_path / "job.json", *arguments)

    return run


def test_json_gives_utc_times_even_when_paused(schedule):
    paused = cron("0 30 2 * * ?", "America/New_York", pause_status="PAUSED")
    result = schedule("--after", "2027-03-13T01:00-05:00", "--count", 2, "--json", schedule=paused)
    assert result.json == {"job": ["2027-03-13T07:30:00Z", "2027-03-15T06:30:00Z"]}


@pytest.mark.parametrize(
    ("expression", "after", "note"),
    [
        ("0 30 2 * * ?", "2027-03-13", "Dropped: 2027-03-14 02:30:00 does not exist"),
        ("0 0/20 * * * ?", "2027-03-14T06:00Z", "Dropped: 2027-03-14 02:00:00 to 02:40:00 (3 times)"),
        ("0 30 1 * * ?", "2027-11-06", "Moved: 2027-11-07 01:30:00 comes twice"),
        ("0 30 1 * * ?", "2027-11-07T06:45Z", None),
        ("0 30 3 * * ?", "2027-03-13", None),
    ],
)
def test_clock_changes_are_pointed_out(schedule, expression, after, note):
    out = schedule("--after", after, schedule=cron(expression, "America/New_York")).out
    assert note in out if note else "Dropped" not in out and "Moved" not in out


@pytest.mark.parametrize(
    ("settings", "text", "times"),
    [
        ({}, "runs only when started", []),
        ({"trigger": {"file_arrival": {"url": "/Volumes/a/b/c/"}}}, "no set times", []),
        ({"schedule": cron("0 0 0 30 2 ?")}, "never fires again", []),
        (
            {"trigger": {"periodic": {"interval": 2, "unit": "DAYS"}}},
            "Every 2 days",
            ["2029-01-03T05:00:00Z"],
        ),
    ],
)
def test_other_triggers(schedule, settings, text, times):
    assert text in schedule(**settings).out
    assert schedule("--after", "2029-01-01 05:00", "--count", 1, "--json", **settings).json == {"job": times}


def starts(result, side):
    return [row[side] and row[side][11:16] for row in result.json["job"]]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, ["01:00", None, None, "04:00"]),
        ({"queue": {"enabled": True}}, ["01:00", "03:30", "06:00", "08:30"]),
        ({"max_concurrent_runs": 2}, ["01:00", "02:00", None, "04:00"]),
        ({"max_concurrent_runs": 0}, [None] * 4),
    ],
)
def test_which_ticks_each_side_runs(schedule, settings, expected):
    flags = ("--after", "2029-01-01T00:30Z", "--count", 4, "--run-length", "2h 30m", "--json")
    result = schedule(*flags, schedule=cron("0 0 * * * ?"), **settings)
    assert starts(result, "lakeflow") == starts(result, "airflow") == expected


def test_a_dag_that_waits_for_files_has_one_slot(schedule):
    flags = ("--after", "2029-01-01T00:30Z", "--count", 3, "--run-length", "90m", "--json")
    triggers = [{"schedule": cron("0 0 * * * ?")}, {"file_arrival": {"url": "/Volumes/main/raw/in/"}}]
    result = schedule(*flags, triggers=triggers, max_concurrent_runs=2)
    assert starts(result, "lakeflow") == ["01:00", "02:00", "03:00"]
    assert starts(result, "airflow") == ["01:00", None, "03:00"]


def test_a_queued_run_waits_48_hours_at_most(schedule):
    flags = ("--after", "2029-01-01", "--count", 4, "--run-length", "48h")
    out = schedule(*flags, schedule=cron("0 0 6 * * ?"), queue={"enabled": True}).out
    assert [line.split("UTC")[-1].split("  ")[1] for line in out.splitlines()[3:]] == [
        "runs",
        "queued 24h 00m",
        "queued 48h 00m",
        "skipped",
    ]


@pytest.mark.parametrize(
    ("flags", "expression", "message"),
    [
        ((), "0 6 * * 1", "write '0 0 6 ? * MON'"),
        (("--after", "01/02/2027"), "0 0 6 * * ?", "such as 2024-03-01"),
        (("--after", "9999-12-31"), "0 0 6 * * ?", "1970 to 2199"),
        (("--run-length", "90"), "0 0 6 * * ?", "such as 45s"),
        (("--run-length", "1mo"), "0 0 6 * * ?", "at most 4 weeks"),
    ],
)
def test_bad_input(schedule, flags, expression, message):
    result = schedule(*flags, schedule=cron(expression))
    assert (result.status, message in result.err) == (2, True)


@pytest.mark.parametrize(
    ("text", "read"),
    [
        ("90m", "90 minutes"),
        ("1h30m", "90 minutes"),
        ("1.5 Hours", "90 minutes"),
        ("daily", "1 day"),
        ("14 days", "2 weeks"),
        ("1y", "12 months"),
        *((text, "None") for text in ("", "0d", "-1d", "1M", "1mo 1d", "0.5s", "1 fortnight")),
    ],
)
def test_lengths_of_time(text, read):
    assert str(read_interval(text)) == read


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text("0123456789. dhmosywM-", max_size=12))
def test_any_length_is_read_or_refused(text):
    interval = read_interval(text)
    assert interval is None or timedelta(seconds=min(interval.amount, 1)) > timedelta()
