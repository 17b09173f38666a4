"""The rules of data triggers. Sources: the SDK's trigger settings, and Databricks' pages on each trigger."""

import json
from datetime import UTC, datetime

import pytest

from airflow_lakeflow.semantics.schedules.triggers import read_triggers
from airflow_lakeflow.semantics.schedules.watching import files_seen, restart, step, volume_path
from tests.support.quartz import cron

START = datetime(2029, 1, 1, tzinfo=UTC).timestamp()
FILES = "/Volumes/main/raw/in/"


def fired(entries, looks, **keywords):
    """The firings of a series of looks, `{second: sightings}`. The state goes through JSON each time."""
    triggers, state, found = read_triggers({"triggers": entries}), {}, {}
    for second, sightings in looks.items():
        result = step(triggers, sightings, state, START + second, **keywords)
        state = json.loads(json.dumps(result.state))
        if result.firing:
            found[second] = result.firing
    return found


def file_firings(looks, **settings):
    looks = {second: [files_seen(names)] for second, names in looks.items()}
    return list(fired([{"file_arrival": {"url": FILES, **settings}}], looks))


def test_only_new_names_fire():
    assert file_firings({0: "a", 60: "a", 120: "ab", 180: "ab", 240: "b", 300: "bcd", 360: "bcd"}) == [
        120,
        300,
    ]


def test_a_name_that_goes_and_comes_back_is_new():
    assert file_firings({0: "", 60: "a", 120: "", 180: "a"}) == [60, 180]


def test_cool_down_delays_but_loses_nothing():
    looks = {0: "", 60: "a", 120: "ab", 300: "ab", 360: "ab", 900: "ab"}
    assert file_firings(looks, min_time_between_triggers_seconds=300) == [60, 360]


def test_each_change_restarts_the_quiet_period():
    looks = {0: "", 60: "a", 120: "ab", 180: "ab", 239: "ab", 240: "ab", 600: "ab"}
    assert file_firings(looks, wait_after_last_change_seconds=120) == [240]


def test_wake_is_when_both_waits_are_over():
    triggers = read_triggers(
        {"trigger": {"file_arrival": {"url": FILES, "wait_after_last_change_seconds": 90}}}
    )
    first = step(triggers, [{}], {}, START)
    assert (first.wake, step(triggers, [files_seen("a")], first.state, START + 10).wake) == (
        None,
        START + 100,
    )


def test_another_location_starts_afresh():
    old, new = (read_triggers({"trigger": {"file_arrival": {"url": url}}}) for url in (FILES, FILES + "b/"))
    assert step(new, [files_seen("xy")], step(old, [{}], {}, START).state, START + 60).firing is None


def commits(**versions):
    return [{f"c.s.{name}": [version, "2029-01-01T00:00:05Z"] for name, version in versions.items()}]


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("ANY_UPDATED", {60: ["c.s.a"], 120: ["c.s.b"], 180: ["c.s.a"]}),
        ("ALL_UPDATED", {120: ["c.s.a", "c.s.b"]}),
    ],
)
def test_table_conditions(condition, expected):
    looks = {0: commits(a=1, b=1), 60: commits(a=2, b=1), 120: commits(a=2, b=5), 180: commits(a=3, b=5)}
    found = fired([{"table_update": {"table_names": ["c.s.a", "c.s.b"], "condition": condition}}], looks)
    assert {at: firing.details["table_update"]["updated_tables"] for at, firing in found.items()} == expected
    assert found[120].details["table_update"]["c.s.b"] == {
        "version": 5,
        "commit_timestamp": {"iso_datetime": "2029-01-01T00:00:05.000Z"},
    }


def test_a_table_whose_last_change_is_out_of_sight_does_not_fire_again():
    looks = {0: commits(a=1), 60: commits(), 120: commits(a=1)}
    assert fired([{"table_update": {"table_names": ["c.s.a"]}}], looks) == {}


def test_a_clock_beside_files_fires_at_its_tick_and_neither_is_lost():
    entries = [{"file_arrival": {"url": FILES}}, {"schedule": cron("0 0 * * * ?")}]
    looks = {1: [{}, {}], 3599: [{}, {}], **{at: [files_seen("a"), {}] for at in (3610, 3700, 3800)}}
    found = {at: (firing.position, firing.time - START) for at, firing in fired(entries, looks).items()}
    assert found == {3610: (1, 3600), 3700: (0, 3700)}


@pytest.mark.parametrize(("queue", "expected"), [(False, []), (True, [5400])])
def test_a_tick_during_a_run_is_queued_or_skipped(queue, expected):
    assert list(fired([{"schedule": cron("0 0 * * * ?")}], {1: [{}], 5400: [{}]}, queue=queue)) == expected


def test_a_queue_keeps_every_tick_in_order():
    looks = {second: [{}] for second in (1, 9000, 9100, 9200)}
    found = fired([{"schedule": cron("0 0 * * * ?")}], looks, queue=True)
    assert {at: firing.time - START for at, firing in found.items()} == {9000: 3600, 9100: 7200}


@pytest.mark.parametrize("queue", [False, True])
def test_ticks_that_pass_while_the_wait_is_paused_never_fire(queue):
    triggers = read_triggers({"schedule": cron("0 0 * * * ?")})
    state = step(triggers, [{}], {}, START + 1, queue=queue).state
    unpaused = step(triggers, [{}], state, START + 9000, queue=queue, opened=START + 1)
    next_run = step(triggers, [{}], unpaused.state, START + 9100, queue=queue, opened=START + 9100)
    assert [(each.firing, each.wake) for each in (unpaused, next_run)] == [(None, START + 10_800)] * 2


def test_a_continuous_job_backs_off_until_a_success_or_a_long_run():
    state, now, success, delays = {}, START, None, []
    for length, succeeds in [(5, False)] * 9 + [(5, True), (5, False), (5, False), (7200, False), (5, True)]:
        result = restart(state, success, now)
        delays.append((result.wake or now) - now)
        if result.wake:
            assert restart(result.state, success, result.wake - 1) == result
            result = restart(result.state, success, result.wake)
        state, now = result.state, result.firing.time + length
        success = now if succeeds else success
    assert delays == [0, 0, 60, 120, 240, 480, 960, 1920, 3600, 3600, 0, 0, 60, 0]


@pytest.mark.parametrize(
    ("url", "path"),
    [(FILES, FILES[:-1]), (f"dbfs:{FILES}", FILES[:-1]), ("s3://bucket/in/", None), ("/data/in", None)],
)
def test_volume_path(url, path):
    assert volume_path(url) == path
