"""Inside the embedded Airflow: the facts about a DAG file. It is imported, but no operator is executed."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from graphlib import TopologicalSorter
from inspect import isdatadescriptor
from itertools import islice
from pathlib import Path
from typing import Any

import pendulum
from airflow.timetables.base import TimeRestriction

from airflow_lakeflow.contract import BACKENDS, Role
from airflow_lakeflow.equivalence.embedded.inside import compat, parsing
from airflow_lakeflow.equivalence.user_dags.facts import DagFacts, OperatorFacts, Sort
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.operators.base import LakeflowOperator
from airflow_lakeflow.operators.end import LakeflowEndOperator, LakeflowResultGate
from airflow_lakeflow.operators.gate import LakeflowGate
from airflow_lakeflow.operators.local import LakeflowLocalOperator
from airflow_lakeflow.operators.mirror import LakeflowLaunchOperator
from airflow_lakeflow.operators.run_now import LakeflowRunNowOperator
from airflow_lakeflow.runtime.nodes import argument
from airflow_lakeflow.trigger_rules import RULES

# Other packages' operators go by the names of their classes, whose modules change between versions.
_SORTS = {
    "EmptyOperator": Sort.EMPTY,
    "BranchMixIn": Sort.BRANCH,
    "BranchSQLOperator": Sort.BRANCH,
    "ShortCircuitOperator": Sort.SHORT_CIRCUIT,
    "DatabricksRunNowOperator": Sort.RUN_NOW,
}
_DETAILS = {
    Sort.OURS: ("role", "task_key", "outcome", "condition"),
    Sort.BRANCH: ("follow_task_ids_if_true", "follow_task_ids_if_false"),
    Sort.SHORT_CIRCUIT: ("ignore_downstream_trigger_rules",),
    Sort.RUN_NOW: ("job_id", "job_name"),
}
_OBSTACLES = {
    "is_setup": "is a setup task",
    "is_teardown": "is a teardown task",
    "depends_on_past": "depends on its past runs",
    "soft_fail": "is skipped where it would fail",
    "never_fail": "is skipped where it would fail",
    "_pre_execute_hook": "has a pre_execute hook, which may skip it",
    "retry_policy": "has a retry policy",
    "repair_run": "repairs failed Databricks runs",
}
_GROUP_OBSTACLES = {
    "MappedTaskGroup": "is in a mapped task group",
    "LoopTaskGroup": "is in a loop",
    "DatabricksWorkflowTaskGroup": "only watches a Databricks job that its task group builds",
}
_SUBMITTED = ("notebook_task", "spark_python_task", "spark_jar_task", "dbt_task", "pipeline_task")
_COMPUTE = ("new_cluster", "existing_cluster_id", "job_cluster_key")

_timetables: dict[str, tuple[Any, Path]] = {}


def describe(file: Path, dag_id: str | None, likely_id: str) -> DagFacts:
    """The DAG with `dag_id`. Without one, the DAG with `likely_id` or the only DAG."""
    bag = parsing.parse(file)
    dag = parsing.choose(bag, dag_id or (likely_id if likely_id in bag.dags else None), file)
    with _users_timetable(file):
        timetable = compat.scheduler_dag(dag).timetable
    _timetables[dag.dag_id] = timetable, file
    order = TopologicalSorter({task.task_id: sorted(task.upstream_task_ids) for task in dag.tasks})
    kinds = _class_names(type(timetable))
    stops_early = getattr(dag, "fail_fast", False) or getattr(dag, "fail_stop", False)
    return DagFacts(
        dag.dag_id,
        [_task(dag.get_task(task_id)) for task_id in order.static_order()],
        None if "NullTimetable" in kinds else str(timetable.summary),
        kinds.isdisjoint({"_TrivialTimetable", "AssetOrTimeSchedule"}),
        dag.timezone.name,
        bool(dag.catchup),
        dag.max_active_runs,
        max(_dates(dag, "start_date"), default=None),
        min(_dates(dag, "end_date"), default=None),
        ("stops all its tasks at the first failure",) if stops_early else (),
    )


def fire_times(dag_id: str, probes: Sequence[tuple[datetime, int]]) -> list[list[datetime]]:
    """For each moment and count, the times from then on at which a described DAG starts runs."""
    timetable, file = _timetables[dag_id]
    with _users_timetable(file):
        return [list(islice(_ticks(timetable, moment), count)) for moment, count in probes]


@contextmanager
def _users_timetable(file: Path) -> Iterator[None]:
    """A timetable is the user's code, and may need a plugin that the embedded Airflow lacks."""
    try:
        yield
    except Exception as error:
        cause = error.__context__ or error
        raise InputError.of("bad-dag-file", f"Airflow cannot schedule this DAG: {cause}", file=file) from None


def _ticks(timetable: Any, moment: datetime) -> Iterator[datetime]:
    restriction, last = TimeRestriction(pendulum.instance(moment), None, catchup=True), None
    while info := timetable.next_dagrun_info(last_automated_data_interval=last, restriction=restriction):
        # A run that covers an interval starts at its end, so the first one's start is a tick as well.
        if last is None and info.data_interval.start != info.data_interval.end:
            yield datetime.fromtimestamp(info.data_interval.start.timestamp(), UTC)
        yield datetime.fromtimestamp(info.run_after.timestamp(), UTC)
        last = info.data_interval


def _dates(dag: Any, name: str) -> list[datetime]:
    """`default_args` gives dates to the tasks, and not to the DAG."""
    dates = filter(None, (getattr(each, name) for each in (dag, *dag.tasks)))
    return [datetime.fromtimestamp(date.timestamp(), UTC) for date in dates]


def _class_names(kind: type) -> set[str]:
    return {each.__name__ for each in kind.__mro__}


def _our_sort(kind: type) -> Sort | None:
    if issubclass(kind, LakeflowLocalOperator | LakeflowRunNowOperator):
        return Sort.OUR_JOB
    if issubclass(kind, LakeflowOperator | LakeflowGate):
        return Sort.EMPTY if kind.role == Role.GATE else Sort.OURS
    return None


def _task(task: Any) -> OperatorFacts:
    mapped = hasattr(task, "partial_kwargs")
    kind = task.operator_class if mapped else type(task)
    kinds = _class_names(kind)
    sort = _our_sort(kind) or next((sort for name, sort in _SORTS.items() if name in kinds), Sort.OTHER)
    details = {name: _given(task, name) for name in _DETAILS.get(sort, ())}
    retries = task.retries or 0
    if sort in (Sort.OURS, Sort.OUR_JOB):
        job = argument(task, "job")
        details["job"] = job and job.key
        if issubclass(kind, LakeflowLaunchOperator):
            details |= {"job_name": job.name or job.key, "job_id": job.job_id, "only": list(job.only)}
        # Only a local job repeats its work when Airflow tries again.
        repeats = sort is Sort.OUR_JOB and not BACKENDS[job.backend].spare_tries
        retries = retries if repeats else argument(task, "max_retries") or 0
    rule = str(getattr(task.trigger_rule, "value", task.trigger_rule))
    sources = sorted(each.task_id for each in task.iter_mapped_dependencies()) if mapped else []
    submitted = _submitted(task, kinds)
    obstacles = list(_obstacles(task, kinds, sort))
    if rule not in RULES:
        obstacles.append(f"has the trigger rule {rule}")
    if submitted[1:]:
        obstacles.append("submits several Lakeflow tasks at once")
    return OperatorFacts(
        task.task_id,
        task.label,
        task.task_type,
        sort,
        tuple(sorted(task.upstream_task_ids)),
        rule if rule in RULES else "all_success",
        max(retries, 0),
        mapped,
        next(iter(sources), None),
        parsing.plain(details),
        parsing.plain(submitted[0]) if submitted else None,
        tuple(obstacles),
    )


def _obstacles(task: Any, kinds: set[str], sort: Sort) -> Iterator[str]:
    # The two teardowns that end a job are modelled.
    modelled = ("is_teardown",) if isinstance(task, LakeflowEndOperator | LakeflowResultGate) else ()
    yield from (words for name, words in _OBSTACLES.items() if name not in modelled and _given(task, name))
    if any(name.startswith("Databricks") for name in kinds):
        yield from _databricks_obstacles(task)
    if "TriggerDagRunOperator" in kinds and not _given(task, "wait_for_completion"):
        yield "does not wait for the DAG that it triggers, so it succeeds whatever that does"
    if "SkipMixin" in kinds and sort is Sort.OTHER and "BaseSensorOperator" not in kinds:
        yield "can skip other tasks"
    group = task.task_group
    while group:
        yield from (words for name, words in _GROUP_OBSTACLES.items() if name in _class_names(type(group)))
        group = group.parent_group


def _databricks_obstacles(task: Any) -> Iterator[str]:
    if _given(task, "wait_for_termination") is False:
        yield "does not wait for its Databricks run, so it succeeds whatever that does"
    if _given(task, "only"):
        yield "runs only some of a job's tasks"
    if not all(isinstance(_given(task, name), Mapping | list | None) for name in ("json", "tasks")):
        yield "gets its request only when it runs"


def _given(task: Any, name: str) -> Any:
    """An operator's argument, which a stock Databricks operator may also have in its `json`."""
    body, value = argument(task, "json"), argument(task, name)
    if isdatadescriptor(value):  # From a mapped task's class: the argument was not given.
        value = None
    return body.get(name) if value is None and isinstance(body, Mapping) else value


def _submitted(task: Any, kinds: set[str]) -> list[Mapping[str, Any]]:
    """The Lakeflow tasks that a stock Databricks operator submits."""
    if kinds.isdisjoint({"DatabricksSubmitRunOperator", "DatabricksTaskBaseOperator"}):
        return []
    if isinstance(listed := _given(task, "tasks"), list) and listed:
        return [each if isinstance(each, Mapping) else {} for each in listed]
    names = (*_SUBMITTED, *_COMPUTE, "max_retries", "disable_auto_optimization", "environment_key")
    settings = {name: value for name in names if (value := _given(task, name))}
    if path := _given(task, "notebook_path"):
        settings["notebook_task"] = {"notebook_path": path}
    config = _given(task, "task_config")
    return [{**settings, **(config if isinstance(config, Mapping) else {})}]
