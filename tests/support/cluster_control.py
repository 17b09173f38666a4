"""The process that reads and changes a `Cluster`'s database, with Airflow imported once."""

import os
import sqlite3
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from airflow_lakeflow.equivalence.embedded.inside.worker import prepare_database
from airflow_lakeflow.equivalence.embedded.rpc import serve

HOME = Path(os.environ["AIRFLOW_HOME"])


def migrate():
    from airflow import settings
    from airflow.utils.db import upgradedb

    if settings.engine.name != "sqlite":
        upgradedb()
        return
    prepare_database()
    with closing(sqlite3.connect(HOME / "airflow.db")) as connection:
        connection.execute("PRAGMA journal_mode=WAL")
        _never_reuse_trigger_ids(connection)


def _never_reuse_trigger_ids(connection):
    """As PostgreSQL and MySQL never do. The triggerer knows a trigger only by its id."""
    query = "SELECT sql FROM sqlite_master WHERE tbl_name = 'trigger' AND sql NOT NULL ORDER BY type DESC"
    table, *indexes = (sql for [sql] in connection.execute(query))
    assert "PRIMARY KEY (id)" in table, table
    table = table.replace("PRIMARY KEY (id)", "PRIMARY KEY (id AUTOINCREMENT)")
    connection.executescript(";".join(['DROP TABLE "trigger"', table, *indexes]))


def parsed(session, file):
    from airflow.models.dag import DagModel
    from airflow.models.errors import ParseImportError

    written = datetime.fromtimestamp(file.stat().st_mtime, UTC)
    for error in session.query(ParseImportError).filter(ParseImportError.timestamp > written):
        assert not str(file).endswith(error.filename), error.stacktrace
    rows = session.query(DagModel).filter(DagModel.fileloc == str(file), DagModel.last_parsed_time > written)
    return sorted(row.dag_id for row in rows)


def add_connection(session, conn_id, **fields):
    from airflow.models.connection import Connection

    session.query(Connection).filter_by(conn_id=conn_id).delete()
    session.add(Connection(conn_id=conn_id, **fields))


def set_paused(session, dag_id, paused):
    from airflow.models.dag import DagModel

    session.query(DagModel).filter_by(dag_id=dag_id).one().is_paused = paused


def trigger(session, dag_id, conf, logical_date):
    from airflow.api.common.trigger_dag import trigger_dag
    from airflow.utils import types

    from airflow_lakeflow.version_compat import AIRFLOW_3

    run_id = f"manual__{datetime.now(UTC).isoformat()}"
    arguments = {"execution_date": logical_date}
    if AIRFLOW_3:
        arguments = {"logical_date": logical_date, "triggered_by": types.DagRunTriggeredByType.TEST}
    trigger_dag(dag_id, run_id=run_id, conf=conf, replace_microseconds=False, **arguments)
    return read(session, dag_id, run_id)


def read(session, dag_id, run_id):
    from airflow_lakeflow.equivalence.embedded.inside.database import find_run, read_run

    def log(task_id, map_index):
        folder = HOME / "logs" / f"dag_id={dag_id}" / f"run_id={run_id}" / f"task_id={task_id}"
        files = (folder if map_index < 0 else folder / f"map_index={map_index}").glob("*.log")
        return "".join(file.read_text(errors="replace") for file in sorted(files))

    return read_run(session, find_run(session, dag_id, run_id), log)


def runs(session, dag_id):
    from airflow.models.dagrun import DagRun

    rows = session.query(DagRun.run_id).filter_by(dag_id=dag_id).order_by(DagRun.id).all()
    return [read(session, dag_id, row.run_id) for row in rows]


def set_conf(session, dag_id, run_id, conf):
    from airflow_lakeflow.equivalence.embedded.inside.database import find_run

    find_run(session, dag_id, run_id).conf = conf


def clear(session, dag_id, run_id, **choice):
    from airflow_lakeflow.equivalence.embedded.inside.database import find_run
    from tests.support import embedded_inside

    embedded_inside.clear(session, find_run(session, dag_id, run_id), _stored_dag(session, dag_id), **choice)


def _stored_dag(session, dag_id):
    from airflow.models.serialized_dag import SerializedDagModel

    return SerializedDagModel.get(dag_id, session=session).dag


def _with_session(function):
    def call(**arguments):
        from airflow import settings
        from sqlalchemy.orm import Session

        with Session(settings.engine, autoflush=False, expire_on_commit=False) as session:
            result = function(session, **arguments)
            session.commit()
            return result

    return call


if __name__ == "__main__":
    queries = (parsed, add_connection, set_paused, trigger, read, runs, set_conf, clear)
    serve({"migrate": migrate, **{each.__name__: _with_session(each) for each in queries}})
