"""The schedules that Lakeflow refuses when a job is saved."""

from typing import Any

from airflow_lakeflow.spec.documents.located import locate
from airflow_lakeflow.spec.draft import Draft


def check_schedules(draft: Draft) -> None:
    """Record each cron expression or time zone that is not valid."""
    holders: list[tuple[tuple[str | int, ...], dict[str, Any]]] = [((), draft.settings)]
    holders += [(("triggers", n), entry) for n, entry in enumerate(draft.settings.get("triggers", ()))]
    for path, holder in holders:
        schedule = holder.get("schedule", {})
        if "quartz_cron_expression" not in schedule or "timezone_id" not in schedule:
            continue
        from airflow_lakeflow.semantics.schedules.fire_times import schedule_problem

        expression = schedule["quartz_cron_expression"]
        if problem := schedule_problem(expression, schedule["timezone_id"]):
            field = "quartz_cron_expression" if schedule_problem(expression, "UTC") else "timezone_id"
            draft.error("bad-schedule", problem, locate(draft.raw, *path, "schedule", field))
