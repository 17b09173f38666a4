"""Reading the options that give a moment or a length of time."""

from datetime import datetime

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.semantics.schedules.intervals import Interval, read_interval
from airflow_lakeflow.wording import read_time


def moment(text: str, option: str) -> datetime:
    """An ISO 8601 date or time, in UTC unless it has an offset."""
    try:
        time = read_time(text)
    except ValueError:
        message = f"{option} takes a date or a time such as 2024-03-01 or 2024-03-01T06:00Z, not {text!r}."
        raise InputError.of("bad-option", message) from None
    if not 1970 <= time.year < 2200:
        raise InputError.of("bad-option", f"{option} is {text!r}, and must lie in the years 1970 to 2199.")
    return time


def interval(text: str, option: str) -> Interval:
    """A length of time with its unit."""
    if found := read_interval(text):
        return found
    message = f"{option} takes a length of time such as 45s, 90m, 6h, 1d, 2w or 1mo, not {text!r}."
    raise InputError.of("bad-option", message)
