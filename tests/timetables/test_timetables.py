"""The timetable that each DAG really gets, as the scheduler sees it after serialization."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.jobs import job, task
from tests.support.quartz import answers, both_tables, cron

pytestmark = pytest.mark.versions
SECOND = timedelta(seconds=1)


def timetable_of(**settings):
    from airflow_lakeflow import LakeflowDag
    from airflow_lakeflow.equivalence.embedded.inside.compat import scheduler_dag

    return scheduler_dag(LakeflowDag(job(task("a"), **settings), backend="local", stubs=["a"])).timetable


def following(timetable, last=None, earliest=None, latest=None, *, catchup=False):
    import pendulum
    from airflow.timetables.base import DataInterval, TimeRestriction

    last, earliest, latest = (time and pendulum.instance(time) for time in (last, earliest, latest))
    info = timetable.next_dagrun_info(
        last_automated_data_interval=last and DataInterval.exact(last),
        restriction=TimeRestriction(earliest, latest, catchup),
    )
    if info:
        # https://github.com/apache/airflow/issues/41270: a run starts at its tick, not an interval later.
        assert info.run_after == info.logical_date == info.data_interval.end
    return info and datetime.fromtimestamp(info.run_after.timestamp(), UTC)


def floored(times):
    kept = times[:1]
    for time in times:
        kept += [time] if time - kept[-1] >= 10 * SECOND else []
    return kept


@both_tables
def test_each_dag_fires_at_quartzs_times(table):
    wrong = []
    for expression, zone, after, times in answers(table):
        if times is None:
            continue
        timetable = timetable_of(schedule=cron(expression, zone))
        found = [following(timetable, earliest=after + SECOND, catchup=True)]
        while found[-1] and len(found) < len(floored(times)) + (len(times) < 8):
            found.append(following(timetable, found[-1], catchup=True))
        if found != floored(times) + [None] * (len(times) < 8):
            wrong.append((expression, zone, after))
    assert wrong == []


def yearly_at(moment):
    """A schedule whose last tick was `moment`."""
    return cron(f"{moment:%S %M %H %d %m} ? {moment.year - 8}-{moment.year + 8}")


@pytest.mark.parametrize("queue", [False, True])
@pytest.mark.parametrize(("minutes", "runs"), [(1, True), (10, False)])
def test_asked_by_anything_but_the_scheduler_it_allows_a_few_minutes(minutes, runs, queue):
    tick = (datetime.now(UTC) - timedelta(minutes=minutes)).replace(microsecond=0)
    timetable = timetable_of(schedule=yearly_at(tick), queue={"enabled": queue})
    found = following(timetable, tick.replace(year=tick.year - 8))
    assert found == tick if runs else found > datetime.now(UTC)


def test_a_tick_runs_once_and_within_the_dags_dates():
    tick = (datetime.now(UTC) - SECOND).replace(microsecond=0)
    timetable = timetable_of(schedule=yearly_at(tick))
    assert following(timetable, tick).year > tick.year
    assert following(timetable, earliest=tick + SECOND).year > tick.year
    assert following(timetable, earliest=tick) == tick
    assert following(timetable, latest=tick - SECOND) is None


def test_periodic_and_several_clocks():
    start, hour = datetime(2029, 1, 1, tzinfo=UTC), timedelta(hours=1)
    periodic = {"periodic": {"interval": 6, "unit": "HOURS"}}
    assert following(timetable_of(trigger=periodic), start + hour, catchup=True) == start + 6 * hour
    several = timetable_of(triggers=[periodic, {"schedule": cron("0 0 9 * * ?", "GMT+01:00")}])
    assert [following(several, start + n * hour, catchup=True).hour for n in (0, 6, 8)] == [6, 8, 12]
    assert several.description == "Every 6 hours; or At 09:00 (GMT+01:00)"


def test_the_ui_gets_the_expression_and_its_meaning():
    timetable = timetable_of(schedule=cron("0 30 6 ? * 6L", "PST"))
    assert timetable.summary == "0 30 6 ? * 6L (PST)"
    assert timetable.description == "At 06:30 on the last Fri of the month (PST)"


def test_a_bad_expression_in_a_dag_file_is_an_import_error():
    from airflow.exceptions import AirflowTimetableInvalid

    from airflow_lakeflow.timetables.quartz import QuartzTimetable

    with pytest.raises(AirflowTimetableInvalid, match=r"write '0 0 6 \* \* \?'"):
        QuartzTimetable("0 6 * * *").validate()
