"""Tables of what Quartz answers: expression, zone, a moment, and the next eight fire times or INVALID.

The file quartz-answers.tsv holds what `CronExpression.getNextValidTimeAfter` of Quartz 2.3.2 on
OpenJDK 17 gave for this project's own expressions.
"""

from datetime import datetime
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.data import data_folder


class Answer(NamedTuple):
    expression: str
    zone: str
    after: datetime
    times: list[datetime] | None


both_tables = pytest.mark.parametrize("table", ["own", "public"])


def answers(table):
    own = Path(__file__).parents[1] / "semantics" / "schedules" / "quartz-answers.tsv"
    path = own if table == "own" else data_folder() / "quartz-fire-times.tsv"
    found = []
    for line in path.read_text().splitlines():
        expression, zone, after, times = line.split("\t")
        times = None if times == "INVALID" else [datetime.fromisoformat(t) for t in times.split(",") if t]
        found.append(Answer(expression, zone, datetime.fromisoformat(after), times))
    return found


def cron(expression, zone="UTC", **more):
    """A job's `schedule` setting."""
    return {"quartz_cron_expression": expression, "timezone_id": zone, **more}
