"""`airflow-lakeflow plan`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from airflow_lakeflow.cli import options
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.findings import Level, verdict
from airflow_lakeflow.semantics.retries import SERVERLESS_RETRIES
from airflow_lakeflow.terminal import print_findings, print_json
from airflow_lakeflow.translate.options import Mode, Options


def command(
    specs: options.Specs,
    output: options.OutputFolder,
    job: options.JobKeys = None,
    target: options.Target = None,
    var: options.Variables = None,
    history: Annotated[
        list[Path] | None,
        Option(metavar="CSV", help="A download of system.lakeflow.job_run_timeline. Repeatable."),
    ] = None,
    prices: Annotated[
        Path | None, Option(metavar="FILE", help="YAML or JSON with your own prices and assumptions.")
    ] = None,
    mode: Annotated[
        Mode | None, Option(help="Use this mode wherever it is possible, instead of the recommended one.")
    ] = None,
    excluded: options.Excluded = None,
    serverless_retries: options.ServerlessRetries = SERVERLESS_RETRIES,
    deferrable: options.Deferrable = True,
    week: Annotated[
        str | None, Option(metavar="DATE", help="Size the month from this date's Monday, not this week's.")
    ] = None,
    wave_size: Annotated[int | None, Option(min=1, metavar="N", help="The most jobs in one wave.")] = None,
    conn_id: options.ConnId = Options.conn_id,
    strict: options.Strict = False,
    as_json: options.AsJson = False,
) -> None:
    """Plan a move to Airflow: what moves, in what order, on what size of MWAA and at what cost."""
    from airflow_lakeflow.cli.inputs import read_jobs
    from airflow_lakeflow.cli.times import moment
    from airflow_lakeflow.migration.capacity.prices import load_prices
    from airflow_lakeflow.migration.estate import PlanRequest, plan_estate, unreadable_jobs
    from airflow_lakeflow.report.estate.files import write_plan
    from airflow_lakeflow.report.estate.terminal import print_plan
    from airflow_lakeflow.report.progress import show_progress
    from airflow_lakeflow.spec.loading import without_garbage_collection

    chosen = Options(
        excluded=excluded,
        serverless_retries=serverless_retries,
        deferrable=deferrable,
        conn_id=conn_id,
        strict=strict,
    )
    # The plan gets passed around, and a variable's value may be a secret.
    hidden = [f"--var={name}=VALUE" for name in options.pairs(var, "--var")]
    reading = [*map(str, specs), *([f"--target={target}"] if target else []), *hidden]
    day = moment(week, "--week").date() if week else None
    request = PlanRequest(chosen, mode, history or (), load_prices(prices), day, wave_size, reading)
    with show_progress() as progress, without_garbage_collection():
        everything = read_jobs(specs, target, var)
        jobs = everything.only(job) if job else everything
        # A mistyped path must not replace a good plan with part of one.
        missing = any(str(spec) in jobs.unreadable and not spec.exists() for spec in specs)
        if missing or not (jobs or unreadable_jobs(jobs)):
            raise InputError([*jobs.errors, *jobs.remarks])
        plan, findings = plan_estate(everything, jobs, request, progress)
        files = write_plan(plan, output)
    print_findings(findings, jobs.errors)
    if as_json:
        print_json(plan)
    else:
        print_plan(plan, files)
    blocked = plan["summary"]["verdicts"][Level.BLOCKED] or verdict(jobs.remarks) is Level.BLOCKED
    raise Exit(InputError.exit_status if jobs.errors else 1 if blocked else 0)
