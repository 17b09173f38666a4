"""A `Job` to a `Plan`."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from airflow_lakeflow.contract import Role
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.findings import Finding, Level, verdict
from airflow_lakeflow.semantics.for_each import concurrency
from airflow_lakeflow.semantics.readings import reading_dependent
from airflow_lakeflow.semantics.retries import SERVERLESS_RETRIES
from airflow_lakeflow.semantics.selection import select
from airflow_lakeflow.semantics.states import Reading
from airflow_lakeflow.spec.embedding import deploy_values_to_data, job_to_data
from airflow_lakeflow.spec.model import Job
from airflow_lakeflow.translate import findings as notes
from airflow_lakeflow.translate.databricks.planner import DatabricksPart, plan_databricks
from airflow_lakeflow.translate.options import Backend, Mode, Options
from airflow_lakeflow.translate.plan import Call, ConfigField, Node, Plan
from airflow_lakeflow.translate.schedule.ownership import Watchers
from airflow_lakeflow.translate.schedule.planner import CONFIG, Calendar, plan_calendar
from airflow_lakeflow.translate.wiring.gates import gate
from airflow_lakeflow.translate.wiring.nodes import TaskNodes
from airflow_lakeflow.wording import suggest

_DEFAULT_MAX_ACTIVE_TASKS = 16
_START = "lakeflow.start"


def safe_id(key: str) -> str:
    """A job key as an id that Airflow accepts and that can name a file."""
    return re.sub(r"[^\w.-]+|\.\.+", "_", key).strip("._").encode()[:200].decode(errors="ignore") or "job"


def plan_jobs(jobs: Iterable[Job], options: Options, keys: Collection[str] = ()) -> Iterator[Plan]:
    """Plan the jobs named by `keys`, or all. The others still count for DAG ids and completion triggers."""
    jobs = list(jobs)
    watchers = Watchers(jobs)
    chosen = [job for job in jobs if not keys or job.key in keys]
    _check_names(chosen, options)
    # A key that is safe as it stands keeps its id. Ids name files, and some file systems ignore case.
    owners = {job.key.lower(): job.key for job in reversed(jobs) if safe_id(job.key) == job.key}
    for job in jobs:
        dag_id = base = safe_id(job.key)
        for number in range(2, len(jobs) + 2):
            if owners.setdefault(dag_id.lower(), job.key) == job.key:
                break
            dag_id = f"{base}_{number}"
        if not keys or job.key in keys:
            yield plan_job(job, _options_for(job, options), dag_id=dag_id, watchers=watchers)


def plan_job(
    job: Job,
    options: Options | None = None,
    *,
    dag_id: str | None = None,
    group: str | None = None,
    watchers: Watchers | None = None,
) -> Plan:
    """Translate one job. With `group`, it is planned to sit in a task group of that id in another DAG."""
    options = options or Options()
    _check_names([job], options)
    selection = select(job, options.only)
    calendar = Calendar({}, {}, [], [], []) if group else plan_calendar(job, options, watchers=watchers)
    plan = Plan(job.key, dag_id or safe_id(job.key), [*job.findings, *calendar.findings])
    databricks = DatabricksPart([], {}, {}, {})
    if options.backend is Backend.DATABRICKS:
        databricks = plan_databricks(job, options, selection)
    plan.findings += (
        databricks.findings if options.backend is Backend.DATABRICKS else notes.local_findings(job, options)
    )
    reading = Reading.DOCUMENTED
    if options.mode is Mode.TASKS or options.backend is Backend.LOCAL:
        dependent = reading_dependent(job, selection)
        reading = (options.excluded or reading) if dependent else reading
        plan.findings += [
            *notes.reading_findings(job, options, dependent),
            *notes.doubt_findings(job, options),
            *notes.control_flow_findings(job, selection),
        ]
    if options.strict:
        plan.findings = list(map(_strictly, plan.findings))
    if verdict(plan.findings) is Level.BLOCKED:
        plan.dag_arguments = {} if calendar.head else calendar.dag_arguments
        return plan

    plan.config = _config(job, options, group, {"calendar": calendar.config, **databricks.config})
    if options.backend is Backend.DATABRICKS:
        plan.comment = "Airflow shows more retries than these: the spare tries only re-attach to a run."
    head, tail = (_with_config(nodes, plan.config) for nodes in (calendar.head, calendar.tail))
    plan.dag_arguments = {**_dag_arguments(job, options, timed=not head), **calendar.dag_arguments}
    if options.mode is Mode.JOB:
        body = [_job_node(job, options, plan.config, databricks, [node.id for node in head[-1:]])]
    else:
        builder = TaskNodes(job, options, selection, plan.config, databricks.task_arguments)
        head += _entry(job, builder, head, embedded=group is not None)
        body = builder.build(reading, head[-1].id if head else None, closed=bool(tail or group))
    plan.nodes = [*head, *body, *_after(body, tail)]
    return plan


def _check_names(jobs: list[Job], options: Options) -> None:
    """An option for several jobs has to mean something to one of them."""
    if options.only and len(jobs) > 1:
        raise InputError.of("bad-option", "--only selects tasks of one job. Name it with --job.")
    for what, names, known in (
        ("parameter", options.parameters, (name for job in jobs for name in job.parameters)),
        ("task", options.stubs, (name for job in jobs for name in _stubs_of(job, options).values())),
    ):
        known_names = set(known) if names else set()
        for name in sorted(names.keys() - known_names):
            raise InputError.of("bad-option", f"No job has a {what} {name!r}.{suggest(name, known_names)}")


def _options_for(job: Job, options: Options) -> Options:
    if not options.parameters and not options.stubs:
        return options
    parameters = {name: text for name, text in options.parameters.items() if name in job.parameters}
    stubs = {name: options.stubs[name] for name in _stubs_of(job, options).values()}
    return replace(options, parameters=parameters, stubs=stubs)


def _stubs_of(job: Job, options: Options) -> dict[tuple[str, str], str]:
    if not options.stubs:
        return {}
    if options.backend is not Backend.LOCAL:
        raise InputError.of("bad-option", "Stubs are for the local backend. On Databricks every task runs.")
    from airflow_lakeflow.spec.code.runnable import stub_targets

    return stub_targets(job, options.stubs)


def _strictly(finding: Finding) -> Finding:
    return finding._replace(level=Level.BLOCKED) if finding.level is Level.DIFFERS else finding


def _config(job: Job, options: Options, group: str | None, more: dict[str, Any]) -> Call:
    fields: dict[str, Any] = {
        "key": job.key,
        "name": job.name if job.name != job.key else None,
        "job_id": job.job_id,
        "backend": options.backend.value,
        "parameters": job.parameters,
        "overrides": dict(options.parameters),
        "param_prefix": group and f"{group}.",
    }
    if options.mode is Mode.TASKS:
        fields["timeout_seconds"] = job.settings.get("timeout_seconds")
    else:
        fields["only"] = list(options.only)
    if options.backend is Backend.DATABRICKS:
        fields["databricks_conn_id"] = options.conn_id
    else:
        if options.mode is Mode.TASKS:
            fields["deploy_values"] = deploy_values_to_data(job)
        # An operator knows its own key, which in a for each is the nested task's.
        named = _stubs_of(job, options).items()
        stubs = {key if owner == job.key else name: options.stubs[name] for (owner, key), name in named}
        fields |= {"stubs": stubs, "excluded": options.excluded and options.excluded.value}
        if options.mode is Mode.TASKS and any(
            task.local_file or task.body.get("entry_point") for task in job.all_tasks()
        ):
            fields |= {"root": job.root, "workspace_root": job.workspace_root}
    keywords = {name: value for name, value in (fields | more).items() if value}
    if options.backend is Backend.DATABRICKS and not options.deferrable:
        keywords["deferrable"] = False
    if options.backend is Backend.LOCAL and options.serverless_retries != SERVERLESS_RETRIES:
        keywords["serverless_retries"] = options.serverless_retries
    return Call("airflow_lakeflow.operators.config:JobConfig", keywords)


def _dag_arguments(job: Job, options: Options, *, timed: bool) -> dict[str, Any]:
    """`timed` says that the job starts when the DAG run does, so that one timeout serves both."""
    arguments: dict[str, Any] = {
        "tags": ["lakeflow", "local"] if options.backend is Backend.LOCAL else ["lakeflow"]
    }
    if description := job.settings.get("description"):
        arguments["description"] = str(description).strip()[:1000]
    if job.parameters:
        arguments["params"] = ConfigField("params")
    if options.mode is Mode.JOB:
        return arguments
    if timed and (timeout := job.settings.get("timeout_seconds")):
        arguments["dagrun_timeout"] = Call("datetime:timedelta", {"seconds": timeout})
    # Lakeflow starts every task that is ready.
    width = sum(concurrency(task.body) if task.nested else 1 for task in job.tasks)
    if width > _DEFAULT_MAX_ACTIVE_TASKS:
        arguments["max_active_tasks"] = width
    return arguments


def _with_config(nodes: list[Node], config: Call) -> list[Node]:
    return [
        replace(node, arguments={k: config if v == CONFIG else v for k, v in node.arguments.items()})
        for node in nodes
    ]


def _job_node(
    job: Job, options: Options, config: Call, databricks: DatabricksPart, upstream: list[str]
) -> Node:
    operator, arguments = "run_now:LakeflowRunNowOperator", databricks.job_arguments
    if options.backend is Backend.LOCAL:
        operator, arguments = "local:LakeflowLocalOperator", {"spec": job_to_data(job)}
    comment = "Lakeflow owns the job's edges and retries."
    operator, arguments = f"airflow_lakeflow.operators.{operator}", {"job": config, **arguments}
    return Node(
        safe_id(job.key).replace(".", "_"),
        Role.TASK,
        operator,
        upstream,
        retries=0,
        arguments=arguments,
        comment=comment,
    )


def _entry(job: Job, builder: TaskNodes, head: list[Node], *, embedded: bool) -> list[Node]:
    """The node at which the job starts, where that is later than the DAG run."""
    if (head or embedded) and job.settings.get("timeout_seconds"):
        upstream, comment = [node.id for node in head[-1:]], "The job's timeout counts from here."
        return [builder.step(_START, "deadline:LakeflowStartOperator", upstream, comment)]
    return [gate(_START, "all_success", [])] if embedded else []


def _after(body: list[Node], tail: list[Node]) -> list[Node]:
    """Hang nodes below the job's result, and keep that result as the DAG run's."""
    if not tail:
        return []
    result = gate("lakeflow.result", "all_success", [body[-1].id], "A leaf that fails when the job does.")
    return [*(replace(node, upstream=[body[-1].id]) for node in tail), result]
