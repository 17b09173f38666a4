"""One DAG run, and the single steps that Airflow's scheduler, workers and REST API take on it.

Each step is made of Airflow's own functions, called as those services call them.
"""

import os
import sqlite3
from contextlib import nullcontext
from datetime import UTC, datetime
from functools import cache
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import psutil
from airflow import settings
from airflow.api.common import mark_tasks
from airflow.models import taskinstance
from airflow.models.serialized_dag import SerializedDagModel
from airflow.models.trigger import Trigger
from airflow.utils.session import create_session
from airflow.utils.state import DagRunState, TaskInstanceState
from sqlalchemy import event, select
from sqlalchemy.pool import QueuePool

from airflow_lakeflow.equivalence.embedded.inside import compat, database
from airflow_lakeflow.version_compat import AIRFLOW_3, AIRFLOW_VERSION

RUN_ID = "sequence"
_TI = taskinstance.TaskInstance
_INDEX, _CURRENT = ("region_index", "working_set") if AIRFLOW_VERSION >= (3, 4) else ("map_index", "1")
_OF_A_RUN = (
    "dag_run task_instance task_instance_history task_reschedule task_fail task_map xcom trigger variable "
    "log rendered_task_instance_fields dynamic_region xcom_v2 task_state_store"
)


@cache
def _connection():
    """A plain connection, as reading through the ORM after every step would cost more than the steps."""
    connection = sqlite3.connect(Path(os.environ["AIRFLOW_HOME"], "airflow.db"), isolation_level=None)
    connection.execute("PRAGMA journal_mode=WAL")
    connection.execute("PRAGMA synchronous=OFF")
    return connection


def keep_connections():
    """Airflow 2 opens the file anew for every session."""
    if not AIRFLOW_3:
        settings.configure_orm(pool_class=QueuePool)
        settings.engine.dispose = lambda: None
        event.listen(settings.engine, "connect", lambda made, _: made.execute("PRAGMA synchronous=OFF"))
    _connection()


class AirflowRun:
    """It replaces the run before it, so the database holds no other."""

    def __init__(self, dag):
        self._dag = dag
        tables = {name for [name] in _connection().execute("SELECT name FROM sqlite_master")}
        for table in tables & set(_OF_A_RUN.split()):
            _connection().execute(f'DELETE FROM "{table}"')
        self._stored = _stored(dag)
        with create_session() as session:
            compat.create_manual_run(self._stored, RUN_ID, {}, datetime.now(UTC), session)

    def read(self):
        """The run's state, and that of each instance."""
        [[run]] = _connection().execute("SELECT state FROM dag_run")
        rows = _connection().execute(f"SELECT task_id, {_INDEX}, state FROM task_instance WHERE {_CURRENT}")
        return run, {(task_id, index): state for task_id, index, state in sorted(rows)}

    def triggers(self):
        """The id of the trigger that each deferred instance waits for."""
        query = f"SELECT task_id, {_INDEX}, trigger_id FROM task_instance WHERE state = 'deferred'"
        rows = _connection().execute(f"{query} AND {_CURRENT}")
        return {trigger_id: (task_id, index) for task_id, index, trigger_id in sorted(rows)}

    def next_reschedule(self, now):
        rows = _connection().execute("SELECT reschedule_date FROM task_reschedule")
        times = (datetime.fromisoformat(text).replace(tzinfo=UTC).timestamp() for [text] in rows)
        return min((each for each in times if each > now), default=None)

    def limit(self, task_id):
        return self._stored.get_task(task_id).max_active_tis_per_dagrun

    # The scheduler

    def schedule(self):
        with create_session() as session:
            run = database.find_run(session, self._dag.dag_id, RUN_ID)
            run.dag = self._stored
            if run.state == DagRunState.QUEUED:
                run.state, run.start_date = DagRunState.RUNNING, datetime.now(UTC)
                run.notify_dagrun_state_changed(msg="started")
            else:
                ready, _ = run.update_state(session=session, execute_callbacks=False)
                run.schedule_tis(ready, session=session)

    def bury(self, instance, *, killed):
        """Deal with a task whose process has ended without giving it a state."""
        with create_session() as session:
            ti = self._instance(session, instance)
            ti.task = self._stored.get_task(ti.task_id)
            if ti.state == "restarting" and AIRFLOW_VERSION >= (3, 4):
                ti.complete_restart(session=session)
            elif ti.state == "restarting" and AIRFLOW_3 and not killed:
                ti.max_tries = ti.try_number + ti.task.retries
                ti.set_state(None, session=session)
            else:
                ti.handle_failure("The worker has gone.", session=session)

    # A worker

    def take(self, instance):
        """Do what a worker does before it runs a task's code."""
        with create_session() as session:
            ti = self._instance(session, instance)
            ti.state, ti.start_date = TaskInstanceState.RUNNING, datetime.now(UTC)

    def work(self, instance):
        """Make one try, or the rest of it after a deferral. Returns its error."""
        task = self._dag.get_task(instance[0])
        with create_session() as session:
            ti = self._instance(session, instance)
            ti.state = TaskInstanceState.QUEUED
        try:
            if AIRFLOW_3:
                return _supervisor().start(what=_workload(ti, instance[1]), task=task).error
            ti.task = task
            return ti.run(verbose=False, job_id="1")
        except BaseException as error:  # The worker's process would end with it.
            return error

    # The triggerer

    def trigger(self, trigger_id, instance):
        with create_session() as session:
            row = session.get(Trigger, trigger_id)
            made = resolve_name(":".join(row.classpath.rsplit(".", 1)))(**row.kwargs)
            ti = self._instance(session, instance)
            made.task_instance = _workload(ti, instance[1]) if AIRFLOW_3 else ti
        if AIRFLOW_3:
            _connect_to_the_api(made.task_instance)
        return made

    def fire(self, trigger_id, fired):
        Trigger.submit_event(trigger_id, fired)

    # The REST API

    def mark_run(self, state):
        with create_session() as session:
            mark = getattr(mark_tasks, f"set_dag_run_state_to_{state}")
            mark(dag=self._stored, run_id=RUN_ID, commit=True, session=session)

    def mark_task(self, instance, state):
        task_id, index = instance
        which = {"task_id": task_id, "map_indexes": [index], "run_id": RUN_ID}
        with create_session() as session:
            self._stored.set_task_instance_state(**which, state=TaskInstanceState(state), session=session)

    def clear(self, instances=(), *, only_failed=False, direction=None):
        """Clear some instances with their `upstream` or `downstream`, or else the whole run."""
        chosen = [task_id if index < 0 else (task_id, index) for task_id, index in instances] or None
        dag = self._stored
        with create_session() as session:
            if AIRFLOW_3 and direction:
                whole = [each for each in chosen if isinstance(each, str)]
                parts = [each for each in chosen if each not in whole]
                chosen += taskinstance.find_relevant_relatives(
                    whole, parts, dag=dag, run_id=RUN_ID, direction=direction, session=session
                )
            elif chosen and not AIRFLOW_3:
                named = [task_id for task_id, _ in instances]
                sides = {f"include_{side}": side == direction for side in ("upstream", "downstream")}
                dag = dag.partial_subset(named, **sides)
                chosen += [task_id for task_id in dag.task_dict if task_id not in named]
            which = {"run_id": RUN_ID} if AIRFLOW_3 else {}
            dag.clear(task_ids=chosen, only_failed=only_failed, session=session, **which)

    def _instance(self, session, instance):
        query = select(_TI).where(_TI.task_id == instance[0], getattr(_TI, _INDEX) == instance[1])
        return session.scalars(query.where(_TI.working_set) if _CURRENT != "1" else query).one()


def _stored(dag):
    with create_session() as session:
        return SerializedDagModel.get(dag.dag_id, session=session).dag


def _workload(ti, index):
    model = import_module("airflow.sdk.api.datamodels._generated").TaskInstance
    names = {"id", "task_id", "dag_id", "run_id", "try_number", "dag_version_id", "region_id", "region_index"}
    return model(**{name: getattr(ti, name) for name in names & {*model.model_fields}}, map_index=index)


def _connect_to_the_api(ti):
    """Give the running process the way to Airflow that a trigger has in `dag.test()`."""
    import structlog
    from airflow.sdk.execution_time import supervisor, task_runner

    kind = _supervisor()
    made = kind(
        id=ti.id,
        pid=os.getpid(),
        process=psutil.Process(),
        process_log=structlog.get_logger(),
        client=kind._api_client(),
    )
    task_runner.SUPERVISOR_COMMS = made.comms = supervisor.InProcessSupervisorComms(supervisor=made)


@cache
def _supervisor():
    """The supervisor of `dag.test()`, without the thread that it starts for a task's own subprocesses."""
    from airflow.api_fastapi.common.dagbag import dag_bag_from_app
    from airflow.models.dagbag import DBDagBag
    from airflow.sdk.execution_time import supervisor

    bag = DBDagBag()

    async def kept_bag():
        return bag

    class Supervisor(supervisor.InProcessTestSupervisor):
        def _setup_subprocess_socket(self):
            return nullcontext()

        @staticmethod
        def _api_client(*arguments):
            client = supervisor.InProcessTestSupervisor._api_client(*arguments)
            supervisor.in_process_api_server().app.dependency_overrides[dag_bag_from_app] = kept_bag
            return client

    return Supervisor
