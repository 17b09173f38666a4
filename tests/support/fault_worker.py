"""Inside an embedded Airflow: taking a DAG run to its end through processes that may be killed at any point.

A forked process acts as scheduler, worker and triggerer in turn. When it dies, the next one does what Airflow
does: it fails the try of a task that was running, and runs a stored trigger again from its start.
"""

import gc
import os
import sys
import traceback
from pathlib import Path

from airflow_lakeflow.equivalence.embedded.inside.worker import prepare_database
from airflow_lakeflow.equivalence.embedded.rpc import serve

PID_FILE = "worker.pid"
_dags, _kept = {}, []


def load(file, warm_up):
    """Parse the DAGs, and run one here so that each fork starts with everything imported."""
    prepare_database()
    from airflow_lakeflow.equivalence.embedded.inside import compat, parsing, scheduling
    from airflow_lakeflow.hooks import databricks  # noqa: F401
    from airflow_lakeflow.runtime import attempt  # noqa: F401
    from airflow_lakeflow.runtime.databricks import backend  # noqa: F401
    from airflow_lakeflow.runtime.mirror import ending, launch, task  # noqa: F401
    from airflow_lakeflow.triggers import run  # noqa: F401

    bag = parsing.parse(file)
    compat.store_dags(bag)
    _dags.update(bag.dags)
    scheduling.run(file, warm_up, {}, None, ())
    gc.freeze()


def run(dag_id, env, run_id=None):
    """Make a run, or clear the failures of an earlier one. Gives its result and what each death hit."""
    from airflow.utils.session import create_session

    from airflow_lakeflow.equivalence.embedded.inside import database, scheduling
    from tests.support.embedded_inside import clear

    os.environ.update(env)
    going = scheduling.DrivenRun(_dags[dag_id])
    if run_id:
        going.run_id = run_id
        with create_session() as session:
            clear(session, database.find_run(session, dag_id, run_id), going.scheduler_dag, None, False, True)
    else:
        going.create({}, None)
    deaths = []
    while _was_killed(going):
        deaths.append(_after_death(going))
    return going.finish(), deaths


def _was_killed(going):
    from airflow import settings

    settings.engine.dispose()
    if pid := os.fork():
        status = os.waitpid(pid, 0)[1]
        assert os.WIFSIGNALED(status) or status == 0, "The forked process failed; see the output log."
        return os.WIFSIGNALED(status)
    try:
        Path(os.environ["AIRFLOW_HOME"], PID_FILE).write_text(str(os.getpid()))
        _restart_threads()
        going.finish()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def _restart_threads():
    """Airflow 3 serves its Execution API from threads, which a fork leaves behind."""
    if supervisor := sys.modules.get("airflow.sdk.execution_time.supervisor"):
        from airflow import settings

        server = supervisor.in_process_api_server()
        _kept.append(server.transport)  # Its finalizer would wait for those threads.
        del server.transport
        settings.async_engine.sync_engine.dispose(close=False)


def _after_death(going):
    from airflow.utils.session import create_session

    from airflow_lakeflow.equivalence.embedded.inside import database

    with create_session() as session:
        instances = database.find_run(session, going.dag.dag_id, going.run_id).get_task_instances(
            session=session
        )
        for ti in instances:
            if ti.state in ("running", "queued"):
                ti.task = going.scheduler_dag.get_task(ti.task_id)
                ti.handle_failure("The worker died.", session=session)
                return "worker"
        return "triggerer" if any(ti.state == "deferred" for ti in instances) else "scheduler"


if __name__ == "__main__":
    gc.set_threshold(200_000)
    serve({"load": load, "run": run})
