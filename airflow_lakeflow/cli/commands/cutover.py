"""`airflow-lakeflow cutover`."""

import sys
from datetime import UTC, datetime

from typer import Exit

from airflow_lakeflow.cli import options
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.translate.options import CalendarOwner, Mode, Options


def command(
    specs: options.Specs,
    job: options.JobKeys = None,
    target: options.Target = None,
    var: options.Variables = None,
    mode: options.ModeOption = Mode.TASKS,
    calendar: options.CalendarOption = CalendarOwner.AIRFLOW,
    excluded: options.Excluded = None,
    as_json: options.AsJson = False,
) -> None:
    """Print the steps that hand a job's triggers to Airflow, and the way back. It changes nothing."""
    from airflow_lakeflow.cli.inputs import read_jobs
    from airflow_lakeflow.findings import Level
    from airflow_lakeflow.migration.cutover.steps import plan_cutover
    from airflow_lakeflow.migration.targets import paused_targets
    from airflow_lakeflow.report.cutover import cutover_text
    from airflow_lakeflow.terminal import print_findings, print_json
    from airflow_lakeflow.translate.planner import plan_jobs
    from airflow_lakeflow.translate.schedule.ownership import Watchers

    together = read_jobs(specs, target, var)
    jobs = together.only(job) if job else together
    choices = Options(mode=mode, calendar=calendar, excluded=excluded)
    watchers, now = Watchers(together.values()), datetime.now(UTC)
    findings, cutovers = [*jobs.errors, *paused_targets(together.values())], []
    for plan in plan_jobs(together.values(), choices, jobs.keys()) if jobs else ():
        findings += (finding for finding in plan.findings if finding.level is not Level.EXACT)
        if plan.verdict is not Level.BLOCKED:
            cutovers.append(plan_cutover(jobs[plan.job_key], choices, watchers, plan.dag_id, now))
    print_findings(findings, jobs.errors)
    if as_json:
        steps = {cutover.job_key: cutover.to_json() for cutover in cutovers}
        print_json({"jobs": steps, "findings": [finding.to_json() for finding in findings]})
    elif cutovers:
        print("\n\n".join(cutover_text(cutover, sys.stdout) for cutover in cutovers))
    if jobs.errors or len(cutovers) < len(jobs):
        raise Exit(InputError.exit_status if jobs.errors else 1)
