"""Every difference between Airflow 2.11 and Airflow 3 that this package has to know."""

from __future__ import annotations

from datetime import UTC, datetime
from importlib import import_module
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, NoReturn

import airflow

AIRFLOW_VERSION = tuple(int(part) for part in airflow.__version__.split(".")[:2])
AIRFLOW_3 = AIRFLOW_VERSION >= (3, 0)

if TYPE_CHECKING or AIRFLOW_3:
    from airflow.sdk import DAG, BaseOperator, BaseOperatorLink, Param, TaskGroup
else:
    from airflow.models.baseoperator import BaseOperator
    from airflow.models.baseoperatorlink import BaseOperatorLink
    from airflow.models.dag import DAG
    from airflow.models.param import Param
    from airflow.utils.task_group import TaskGroup

__all__ = ["AIRFLOW_3", "AIRFLOW_VERSION", "DAG", "BaseOperator", "BaseOperatorLink", "Param", "TaskGroup"]

_INSTANCE_KEY = ("dag_id", "run_id", "task_id", "map_index")

DEFERRED_TASKS_COUNT = AIRFLOW_VERSION >= (3, 3)
"""Whether a deferred task instance is known to count towards `max_active_tis_per_dagrun`."""

NO_RETRY_POLICY = {"retry_policy": None} if AIRFLOW_VERSION >= (3, 3) else {}
# Airflow 2 needs a start_date beside a schedule, and backfills nothing before it. On Airflow 3, having none
# keeps a new DAG from running the tick before it was unpaused.
START_DATE = None if AIRFLOW_3 else datetime(1970, 1, 1, tzinfo=UTC)


def _task_exception(name: str) -> type[BaseException]:
    module = import_module("airflow.sdk.exceptions" if AIRFLOW_VERSION >= (3, 2) else "airflow.exceptions")
    found: type[BaseException] = getattr(module, name)
    return found


def fail_task(message: str) -> NoReturn:
    """End the running task as failed, whatever retries it has left."""
    raise _task_exception("AirflowFailException")(message) from None


def skip_task(message: str) -> NoReturn:
    """End the running task as skipped."""
    raise _task_exception("AirflowSkipException")(message)


def terminate_task() -> NoReturn:
    """Unwind the running task from `on_kill`. Airflow 2 does so by itself; Airflow 3 waits, then kills."""
    raise _task_exception("AirflowTaskTerminated")("The task was asked to stop.")


def task_states(context: Any, task_id: str) -> dict[int, str | None]:
    """The state of each instance of a task in the running task's DAG run, by map index."""
    ti = context["ti"]
    if AIRFLOW_3:
        states = ti.get_task_states(dag_id=ti.dag_id, task_ids=[task_id], run_ids=[ti.run_id])
        return {int(key[len(task_id) + 1 :] or -1): state for key, state in states.get(ti.run_id, {}).items()}
    from airflow.utils.session import create_session

    model = type(ti)
    with create_session() as session:
        rows = session.query(model.map_index, model.state).filter_by(
            dag_id=ti.dag_id, run_id=ti.run_id, task_id=task_id
        )
        return dict(map(tuple, rows))


def instance_state(ti: Any) -> str | None:
    """The state that Airflow has stored for a task instance, asked from a worker or from the triggerer."""
    if not AIRFLOW_3:
        return task_states({"ti": ti}, ti.task_id).get(ti.map_index)
    runner = import_module("airflow.sdk.execution_time.task_runner").RuntimeTaskInstance
    ti = SimpleNamespace(**{name: getattr(ti, name) for name in _INSTANCE_KEY})
    ti.get_task_states = runner.get_task_states
    try:
        return task_states({"ti": ti}, ti.task_id).get(-1 if ti.map_index is None else ti.map_index)
    except AttributeError:
        # Once the server has ended a try, Airflow 3.4's supervisor answers each request with None.
        return None


def interrupt_task(message: str) -> NoReturn:
    """End this try so that Airflow retries, unless a person has given the task a state meanwhile."""
    raise _task_exception("AirflowException")(message) from None


def renew_tries(ti: Any) -> None:
    """Give a task that was cleared while running new tries. Airflow 3 does so by itself."""
    if AIRFLOW_3:
        return
    from airflow.utils.session import create_session

    key = {name: getattr(ti, name) for name in _INSTANCE_KEY}
    with create_session() as session:
        session.query(type(ti)).filter_by(**key).update({"max_tries": ti.try_number + ti.task.retries})


def stored_xcom(ti_key: Any, key: str) -> Any:
    """An XCom, as an operator link reads it."""
    module = import_module("airflow.sdk.execution_time.xcom" if AIRFLOW_3 else "airflow.models.xcom")
    return module.XCom.get_value(ti_key=ti_key, key=key)


def base_url() -> str:
    """The address of this Airflow's UI, where it is configured."""
    module = import_module(
        "airflow.sdk.configuration" if AIRFLOW_VERSION >= (3, 2) else "airflow.configuration"
    )
    return str(module.conf.get("api" if AIRFLOW_3 else "webserver", "base_url", fallback=""))


def pull_mapped(context: Any, task_id: str, key: str) -> list[Any]:
    """One XCom of every instance of a mapped task that pushed it. Airflow 3 gives a lone value bare."""
    found = context["ti"].xcom_pull(task_ids=task_id, key=key)
    return [found] if isinstance(found, dict) else [value for value in found or () if value is not None]


def parsed_dag_id() -> str | None:
    """The one DAG that a worker is parsing the file for, or None when all are wanted."""
    module = import_module("airflow.sdk" if AIRFLOW_3 else "airflow.utils.dag_parsing_context")
    dag_id: str | None = module.get_parsing_context().dag_id
    return dag_id


def max_map_length() -> int:
    """How long a list a task may return for another to map over."""
    module = import_module(
        "airflow.sdk.configuration" if AIRFLOW_VERSION >= (3, 2) else "airflow.configuration"
    )
    return int(module.conf.getint("core", "max_map_length", fallback=1024))


def run_moment(context: Any) -> datetime:
    """The running DAG run's logical date, or when it was started if it has none, as on Airflow 3 it may."""
    moment = context.get("logical_date") or context["dag_run"].run_after
    return datetime.fromtimestamp(moment.timestamp(), UTC)


def asset(uri: str) -> Any:
    """An asset, which Airflow 2 calls a dataset."""
    return (
        import_module("airflow.sdk").Asset(uri)
        if AIRFLOW_3
        else import_module("airflow.datasets").Dataset(uri)
    )


def asset_or_time_schedule(condition: Any, timetable: Any) -> Any:
    """A schedule that fires on assets and on a timetable."""
    if not AIRFLOW_3:
        module = import_module("airflow.timetables.datasets")
        return module.DatasetOrTimeSchedule(timetable=timetable, datasets=condition)
    module = import_module("airflow.sdk" if AIRFLOW_VERSION >= (3, 2) else "airflow.timetables.assets")
    return module.AssetOrTimeSchedule(timetable=timetable, assets=condition)


def triggering_events(context: Any) -> list[Any]:
    """The asset events that started the running DAG run."""
    by_asset = context["triggering_asset_events" if AIRFLOW_3 else "triggering_dataset_events"]
    return [event for _, events in by_asset.items() for event in events]


def variables() -> Any:
    """The `Variable` class that a running task can use."""
    return import_module("airflow.sdk" if AIRFLOW_3 else "airflow.models.variable").Variable


def has_queued_run(dag_id: str) -> bool:
    """Whether a run of a DAG waits for a slot. It works in a task and, from a thread, in a trigger."""
    if AIRFLOW_3:
        runner = import_module("airflow.sdk.execution_time.task_runner")
        return bool(runner.RuntimeTaskInstance.get_dr_count(dag_id=dag_id, states=["queued"]))
    return bool(import_module("airflow.models.dagrun").DagRun.find(dag_id=dag_id, state="queued"))
