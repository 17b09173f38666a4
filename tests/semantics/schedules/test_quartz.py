from datetime import UTC, datetime, timedelta
from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_lakeflow.semantics.schedules.fire_times import SECOND, Period, Schedule, ticks
from airflow_lakeflow.semantics.schedules.quartz import parse_cron
from airflow_lakeflow.semantics.schedules.words import in_words
from airflow_lakeflow.semantics.schedules.zones import ScheduleError, changing_hours, java_zone
from tests.support.quartz import answers, both_tables

NEW_YEAR = datetime(2029, 1, 1, tzinfo=UTC)


def fire_times(expression, zone, after, count=8):
    try:
        schedule, found = Schedule(expression, zone), []
    except ScheduleError:
        return None
    while len(found) < count and (after := schedule.next_after(after)):
        found.append(after)
    return found


@both_tables
def test_fire_times_are_quartzs(table):
    assert [answer for answer in answers(table) if fire_times(*answer[:3]) != answer.times] == []


@both_tables
def test_going_backwards_finds_the_same_times(table):
    for expression, zone, _, times in answers(table):
        for earlier, later in zip(times or [], (times or [])[1:], strict=False):
            schedule = Schedule(expression, zone)
            assert (schedule.last_until(later), schedule.last_until(later - SECOND)) == (later, earlier)
            assert later - earlier >= schedule.shortest_gap - timedelta(hours=1)


def test_sunday_is_1():
    """https://github.com/azkaban/azkaban/pull/738"""
    days = [f"{fire_times(f'0 0 6 ? * {day}', 'UTC', NEW_YEAR)[0]:%a}" for day in (1, 2, 7)]
    assert days == ["Sun", "Mon", "Sat"]


@pytest.mark.parametrize(
    ("zone", "wall", "after", "expected"),
    [
        ("America/New_York", "30 2", "2027-03-14T00:00Z", "2027-03-15T06:30Z"),
        ("Europe/London", "30 1", "2027-03-28T00:00Z", "2027-03-29T00:30Z"),
        ("Australia/Sydney", "30 2", "2027-10-02T12:00Z", "2027-10-03T15:30Z"),
        ("America/New_York", "30 1", "2027-11-07T00:00Z", "2027-11-07T06:30Z"),
        ("Europe/London", "30 1", "2027-10-30T12:00Z", "2027-10-31T01:30Z"),
        ("Australia/Sydney", "30 2", "2027-04-03T12:00Z", "2027-04-03T16:30Z"),
    ],
)
def test_a_missing_time_is_dropped_and_a_repeated_one_fires_the_second_time(zone, wall, after, expected):
    """https://github.com/quartz-scheduler/quartz/issues/51"""
    found = fire_times(f"0 {wall} * * ?", zone, datetime.fromisoformat(after), 1)
    assert found == [datetime.fromisoformat(expected)]


@pytest.mark.parametrize(
    ("expression", "seconds"),
    [
        ("* * * * * ?", [1, 11, 21, 31]),
        ("*/7 * * * * ?", [7, 21, 35, 49]),
        ("*/10 * * * * ?", [10, 20, 30, 40]),
    ],
)
def test_runs_are_ten_seconds_apart(expression, seconds):
    assert [tick.second for tick in islice(ticks([Schedule(expression, "UTC")], NEW_YEAR), 4)] == seconds


def test_a_schedule_that_lies_wholly_in_the_spring_gap_never_fires():
    assert Schedule("* * 2 ? 3 1#2", "PST").next_after(NEW_YEAR) is None


def test_several_clocks_merge():
    clocks = [Schedule("0 0 9 * * ?", "UTC"), Period(6, "HOURS", NEW_YEAR)]
    assert [tick.hour for tick in islice(ticks(clocks, NEW_YEAR), 5)] == [6, 9, 12, 18, 0]


@pytest.mark.parametrize(
    ("expression", "fix"),
    [
        ("0 6 * * *", "'0 0 6 * * ?'"),
        ("30 6 * * 1-5", "'0 30 6 ? * MON-FRI'"),
        ("0 0 * * 0,7", "'0 0 0 ? * SUN,SUN'"),
        ("0 0 * * 1-5/2", "'0 0 0 ? * MON,WED,FRI'"),
        ("0 0 * * */2", "'0 0 0 ? * */2'"),
        ("*/5 * 1 * *", "'0 */5 * 1 * ?'"),
        ("0 0 1 * mon", "'0 0 0 1 * ?' and, as a second trigger, '0 0 0 ? * MON'"),
        ("@daily", "'0 0 0 * * ?'"),
        ("0 0 12 * * *", "'0 0 12 * * ?'"),
        ("0 0 12 * * MON", "'0 0 12 ? * MON'"),
    ],
)
def test_a_unix_cron_is_refused_with_its_quartz_spelling(expression, fix):
    with pytest.raises(ScheduleError) as refused:
        Schedule(expression, "UTC")
    assert str(refused.value).endswith(f"In Quartz, write {fix}.")


@pytest.mark.parametrize(
    ("expression", "zone", "message"),
    [
        ("0 0 0 ? * 0", "UTC", "must be 1 to 7 (Sunday is 1)."),
        ("0 99 * * *", "UTC", "month and day of week."),
        ("0 0 x * * ?", "UTC", "'X' is not an hour."),
        ("0 " + "1," * 10_000 + "2 0 * * ?", "UTC", "longer than 1024 characters."),
        ("0 0 0 * * ?", "europe/london", "write 'Europe/London'."),
        ("0 0 0 * * ?", "America/New York", "write 'America/New_York'."),
        ("0 0 0 * * ?", "UTC+2", "write 'GMT+2'."),
        ("0 0 0 * * ?", "Europe", "Europe/London or GMT+02:00."),
        ("0 0 0 * * ?", "", "Europe/London or GMT+02:00."),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_schedule_names_the_cause(expression, zone, message):
    with pytest.raises(ScheduleError) as refused:
        Schedule(expression, zone)
    assert str(refused.value).endswith(message)


@pytest.mark.parametrize(
    ("zone", "hours"),
    [("UTC", set()), ("IST", set()), ("PST", {1, 2}), ("Europe/London", {1}), ("America/Santiago", {0, 23})],
)
def test_hours_that_clock_changes_touch(zone, hours):
    assert changing_hours(java_zone(zone)) == hours


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("0 30 6 ? * 2-6", "At 06:30 on Mon to Fri"),
        ("15 0 6,18 L * ?", "At 06:00:15 and 18:00:15 on the last day of the month"),
        ("0 0/15 * * * ?", "Every 15 minutes"),
        ("7 5 * * * ?", "At second 7 of minute 5 of every hour"),
        ("0 0 6 LW * ?", "At 06:00 on the last weekday of the month"),
        ("0 */10 8-17 ? * 6L", "Every 10 minutes of hours 8 to 17 on the last Fri of the month"),
        (
            "0 0 9 15W 1,7 ? 2030",
            "At 09:00 on the weekday nearest day 15 of the month in Jan and Jul in 2030",
        ),
        ("0 0 9 ? * MON-FRI/2", "At 09:00 on Mon to Fri"),
    ],
)
def test_in_words(expression, words):
    assert in_words(Schedule(expression, "PST")) == f"{words} (PST)"


def test_what_quartz_ignores_is_kept():
    assert parse_cron("0 0 9 ? JAN/3 MONDAY * extra").ignored == ("JAN/3", "EXTRA")


_PIECES = st.sampled_from([*"0123456789*/-,?LW#", "MON", "DEC", "31", "2030", "²", "٣", "\n", "ß"])
_FIELD = st.one_of(st.sampled_from("0*?"), st.lists(_PIECES, min_size=1, max_size=4).map("".join))


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.integers(0, 6), _FIELD, st.booleans(), st.one_of(st.just("PST"), st.text(max_size=8)))
def test_any_text_gives_fire_times_or_a_message(position, field, by_weekday, zone):
    fields = ["0", "0", "0", *("?*2" if by_weekday else "**?"), "*"]
    fields[position] = field
    try:
        schedule = Schedule(" ".join(fields), "UTC")
        assert in_words(schedule)
        assert (schedule.next_after(NEW_YEAR) or datetime.max.replace(tzinfo=UTC)) > NEW_YEAR
        if not position:
            java_zone(zone)
    except ScheduleError as error:
        assert str(error).endswith(".")
