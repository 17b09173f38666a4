"""A `Cluster`'s airflow_local_settings.py, which each of its processes imports."""

import sqlite3

from sqlalchemy import event
from sqlalchemy.engine import Engine


@event.listens_for(Engine, "savepoint")
def _take_write_lock(connection, name):
    """SQLite does not wait for the lock in a transaction that has read already, as a backfill's have."""
    driver = connection.connection.dbapi_connection
    if isinstance(driver, sqlite3.Connection) and not driver.in_transaction:
        driver.execute("BEGIN IMMEDIATE")
