"""`airflow-lakeflow compare`."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from airflow_lakeflow.cli import options
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.findings import Level, verdict
from airflow_lakeflow.semantics.retries import SERVERLESS_RETRIES
from airflow_lakeflow.semantics.states import Reading
from airflow_lakeflow.translate.options import Backend, CalendarOwner, Mode, Options

if TYPE_CHECKING:
    from airflow_lakeflow.engine.scenarios.model import Scenario
    from airflow_lakeflow.equivalence.model.lakeflow_side import Flow
    from airflow_lakeflow.equivalence.playback.mirror import Workspace
    from airflow_lakeflow.runs.model import Run
    from airflow_lakeflow.spec.jobs import Jobs
    from airflow_lakeflow.translate.plan import Plan


def command(
    specs: options.Specs,
    job: options.JobKeys = None,
    target: options.Target = None,
    var: options.Variables = None,
    scenario: Annotated[
        list[Path] | None,
        Option("--scenario", metavar="FILE", help="Run only this scenario, side by side. Repeatable."),
    ] = None,
    fail: options.Fail = None,
    value: options.Values = None,
    param: options.Parameters = None,
    real: Annotated[
        bool, Option("--real", help="Run the scenarios, or confirm differences, in real Airflow.")
    ] = False,
    naive: Annotated[
        bool, Option("--naive", help="Check run_if mapped to the trigger rule of the same name.")
    ] = False,
    dag: Annotated[
        Path | None, Option(metavar="FILE", help="Check this DAG file. Its tasks are never run.")
    ] = None,
    dag_id: Annotated[
        str | None, Option(metavar="ID", help="The DAG to check, where the file has several.")
    ] = None,
    task_map: Annotated[
        list[str] | None,
        Option(
            "--map", metavar="KEY=TASK_ID", help="Match tasks whose names differ. TASK_ID= marks a helper."
        ),
    ] = None,
    mode: options.ModeOption = Mode.TASKS,
    backend: Annotated[
        Backend | None,
        Option(help="Whose translation to check. By default databricks, or local if that is blocked."),
    ] = None,
    calendar: options.CalendarOption = CalendarOwner.AIRFLOW,
    excluded: options.Excluded = None,
    serverless_retries: options.ServerlessRetries = SERVERLESS_RETRIES,
    conn_id: options.ConnId = Options.conn_id,
    only: options.Only = None,
    strict: options.Strict = False,
    seed: Annotated[
        int, Option(metavar="N", help="For the sample, where not all scenarios can be tried.")
    ] = 0,
    save: Annotated[
        Path | None, Option(metavar="DIR", help="Save each difference's scenario as a file here.")
    ] = None,
    junit: Annotated[
        Path | None, Option("--junit", "--junit-xml", metavar="FILE", help="Write JUnit XML.")
    ] = None,
    html: Annotated[
        Path | None, Option(metavar="FILE", help="Draw the graphs side by side on one page.")
    ] = None,
    as_json: options.AsJson = False,
) -> None:
    """Compare Lakeflow with Airflow over every scenario, or side by side in the ones that you give."""
    from airflow_lakeflow.cli.inputs import read_jobs
    from airflow_lakeflow.equivalence.api import compare, embedded_airflow
    from airflow_lakeflow.equivalence.comparison import comparison_text
    from airflow_lakeflow.report.comparison.files import write_files
    from airflow_lakeflow.terminal import print_findings, print_json
    from airflow_lakeflow.translate.planner import plan_jobs

    chosen = Options(
        mode=mode,
        backend=backend or Backend.DATABRICKS,
        calendar=calendar,
        excluded=excluded or Reading.DOCUMENTED,
        serverless_retries=serverless_retries,
        conn_id=conn_id,
        strict=strict,
        only=only or (),
    )
    inputs = {path.resolve() for path in (*specs, *(scenario or ()), dag) if path}
    for output in filter(None, (junit, html)):
        if output.resolve() in inputs:
            raise InputError.of("bad-option", "This is one of the inputs. Name another file.", file=output)
    everything = read_jobs(specs, target, var)
    jobs = everything.only(job) if job else everything
    scenarios = _scenarios(jobs, scenario, fail, value, param)
    if dag or only:
        jobs.one()
    # Jobs are planned together, since one may be started by another's completion.
    work: Iterable[tuple[str, Plan | None]] = dict.fromkeys(jobs).items()
    if jobs and not (dag or naive or scenarios):
        work = ((plan.job_key, plan) for plan in plan_jobs(everything.values(), chosen, jobs.keys()))
    with embedded_airflow() if real or dag else nullcontext() as airflow:
        comparisons = [
            compare(
                jobs[key],
                scenarios=scenarios,
                dag=dag,
                dag_id=dag_id,
                task_map=options.pairs(task_map, "--map"),
                naive=naive,
                real=real,
                backend=backend,
                options=chosen,
                plan=plan,
                seed=seed,
                act_out=bool(html),
                airflow=airflow,
                stage=_standin,
            )
            for key, plan in work
        ]
    findings = list(
        dict.fromkeys([*jobs.errors, *jobs.remarks, *(f for each in comparisons for f in each.findings)])
    )
    print_findings(findings, jobs.errors)
    write_files(comparisons, jobs.errors, save=save, junit=junit, html=html)
    if as_json:
        results = {each.job_key: each.to_json() for each in comparisons}
        print_json({"jobs": results, "findings": [finding.to_json() for finding in findings]})
    elif comparisons:
        print("\n".join(comparison_text(each, sys.stdout) for each in comparisons))
    fine = all(comparisons) and verdict(findings) is not Level.BLOCKED
    raise Exit(InputError.exit_status if jobs.errors else 0 if fine else 1)


def _standin(flow: "Flow", scenario: "Scenario", run: "Run") -> "AbstractContextManager[Workspace]":
    """Only a mirror DAG in real Airflow needs the stand-in, which is slow to import."""
    from airflow_lakeflow.testing.stage import standin_stage

    return standin_stage(flow, scenario, run)


def _scenarios(
    jobs: "Jobs",
    files: list[Path] | None,
    fail: list[str] | None,
    values: list[str] | None,
    parameters: list[str] | None,
) -> dict[str, "Scenario"]:
    """Each scenario file by name, amended by the flags. Flags alone make one scenario."""
    if not (files or fail or values or parameters):
        return {}
    from airflow_lakeflow.engine.scenarios.reader import scenario_from_flags

    flags = fail or (), options.pairs(values, "--value"), options.pairs(parameters, "--param")
    named: dict[str, Path | None] = {str(file): file for file in files or ()} or {"from the flags": None}
    return {name: scenario_from_flags(jobs.one(), file, *flags) for name, file in named.items()}
