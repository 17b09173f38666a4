"""Source for small DAG files that load on every supported Airflow."""

import textwrap

_HEADER = """\
import os
import time
from datetime import UTC, datetime, timedelta

from airflow_lakeflow.version_compat import AIRFLOW_3, DAG, BaseOperator, TaskGroup, skip_task

if AIRFLOW_3:
    from airflow.providers.standard.operators.empty import EmptyOperator
    from airflow.providers.standard.operators.python import (
        BranchPythonOperator,
        PythonOperator,
        ShortCircuitOperator,
    )
    from airflow.providers.standard.triggers.temporal import TimeDeltaTrigger
else:
    from airflow.operators.empty import EmptyOperator
    from airflow.operators.python import BranchPythonOperator, PythonOperator, ShortCircuitOperator
    from airflow.triggers.temporal import TimeDeltaTrigger


class Work(BaseOperator):
    def __init__(self, value=None, seconds=0, **arguments):
        super().__init__(**arguments)
        self.value, self.seconds = value, seconds

    def execute(self, context):
        print(f"working on {self.task_id}")
        time.sleep(self.seconds)
        if self.value == "fail" or self.task_id in context["dag_run"].conf.get("fail", ()):
            raise RuntimeError(f"{self.task_id} broke")
        if self.value == "skip":
            skip_task("nothing to do")
        return self.value


class Wait(Work):
    def execute(self, context):
        trigger = TimeDeltaTrigger(timedelta(seconds=self.seconds))
        self.defer(trigger=trigger, method_name="resume", kwargs={"kept": self.value})

    def resume(self, context, event, kept):
        return kept


"""


def plain_dag(dag_id, body, arguments="schedule=None"):
    """`body` may use the standard operators, `Work(value=, seconds=)` and the deferring `Wait`."""
    tasks = textwrap.indent(textwrap.dedent(body).strip(), "    ")
    return f"{_HEADER}with DAG({dag_id!r}, start_date=datetime(2020, 1, 1), {arguments}) as dag:\n{tasks}\n"
