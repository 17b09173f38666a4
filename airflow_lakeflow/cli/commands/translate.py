"""`airflow-lakeflow translate`."""

from typing import Annotated

from typer import Exit, Option

from airflow_lakeflow.cli import options
from airflow_lakeflow.findings import Level, verdict
from airflow_lakeflow.semantics.retries import SERVERLESS_RETRIES
from airflow_lakeflow.terminal import print_findings
from airflow_lakeflow.translate.options import Backend, CalendarOwner, Mode, Options


def command(
    specs: options.Specs,
    output: options.OutputFolder,
    job: options.JobKeys = None,
    target: options.Target = None,
    var: options.Variables = None,
    mode: options.ModeOption = Mode.TASKS,
    backend: options.BackendOption = Backend.DATABRICKS,
    calendar: options.CalendarOption = CalendarOwner.AIRFLOW,
    excluded: options.Excluded = None,
    serverless_retries: options.ServerlessRetries = SERVERLESS_RETRIES,
    conn_id: options.ConnId = Options.conn_id,
    deferrable: options.Deferrable = True,
    only: options.Only = None,
    stub: options.Stubs = None,
    param: Annotated[
        list[str] | None,
        Option("--param", metavar="NAME=JINJA", help="Set a job parameter on Airflow's side, as a template."),
    ] = None,
    inlet: Annotated[
        list[str] | None, Option("--inlet", metavar="URI", help="An asset that the job reads.")
    ] = None,
    outlet: Annotated[
        list[str] | None, Option("--outlet", metavar="URI", help="An asset that the job's success updates.")
    ] = None,
    task_inlet: Annotated[
        list[str] | None, Option("--task-inlet", metavar="KEY=URI", help="An asset that a task reads.")
    ] = None,
    task_outlet: Annotated[
        list[str] | None,
        Option("--task-outlet", metavar="KEY=URI", help="An asset that a task's success updates."),
    ] = None,
    mwaa: Annotated[
        str | None, Option(metavar="VERSION", help="Lay out an MWAA bucket for this Airflow version.")
    ] = None,
    check: Annotated[bool, Option("--check", help="Write nothing; exit 1 if a file is not current.")] = False,
    strict: options.Strict = False,
    as_json: options.AsJson = False,
) -> None:
    """Write one readable Airflow DAG file for each job."""
    from airflow_lakeflow.cli.inputs import read_jobs
    from airflow_lakeflow.report.translation import print_translation
    from airflow_lakeflow.translate.planner import plan_jobs
    from airflow_lakeflow.translate.printing.folder import other_files, require_code_inside, translate_into
    from airflow_lakeflow.translate.printing.signed_files import FileState

    chosen = Options(
        mode=mode,
        backend=backend,
        calendar=calendar,
        excluded=excluded,
        serverless_retries=serverless_retries,
        conn_id=conn_id,
        deferrable=deferrable,
        strict=strict,
        only=only or (),
        stubs=dict.fromkeys(stub or ()),
        parameters=options.pairs(param, "--param"),
        inlets=inlet or (),
        outlets=outlet or (),
        task_inlets=_by_task(task_inlet, "--task-inlet"),
        task_outlets=_by_task(task_outlet, "--task-outlet"),
    )
    if mwaa:
        from airflow_lakeflow.migration.mwaa.bucket import check_version, write_package

        check_version(mwaa)
    everything = read_jobs(specs, target, var)
    jobs = everything.only(job) if job else everything
    folder = output / "dags" if mwaa else output
    if mwaa and backend is Backend.LOCAL:
        require_code_inside(jobs.values(), folder)
    plans = plan_jobs(everything.values(), chosen, jobs.keys()) if jobs else ()
    results = translate_into(plans, folder, check=check)
    extra = write_package(output, mwaa) if mwaa and not check else []
    findings = list(dict.fromkeys([*jobs.findings, *(f for result in results for f in result.findings)]))
    findings += [] if job or jobs.errors else other_files(results, folder)
    print_findings(findings, jobs.errors)
    print_translation(results, findings, jobs.unreadable, extra, check=check, as_json=as_json)
    outdated = check and any(result.state is not FileState.CURRENT for result in results)
    raise Exit(2 if jobs.errors else 1 if outdated or verdict(findings) is Level.BLOCKED else 0)


def _by_task(values: list[str] | None, option: str) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for text in values or ():
        [(key, uri)] = options.pairs([text], option).items()
        found.setdefault(key, []).append(uri)
    return found
