"""Requests and worker processes for whole DAG runs, on a real scheduler."""

import json
import time
from contextlib import ExitStack

from airflow_lakeflow.testing.standin import StandIn
from benchmarks.measure import QUIET, Row
from tests.support.cluster import Cluster
from tests.support.jobs import condition, job, loop, task
from tests.support.on_databricks import dag_source
from tests.support.plain_dags import plain_dag

GROUP = "DatabricksWorkflowTaskGroup, deferrable"
_WIDE = [task(f"t{number}") for number in range(20)]
_CHAIN = [task("t0"), *(task(f"t{number + 1}", f"t{number}") for number in range(7))]
_IF_ELSE = condition("check"), task("yes", "check:true"), task("no", "check:false")

# Each worker process parses the file once, and is told for which task.
_COUNTER = """
from airflow_lakeflow.version_compat import AIRFLOW_3
if AIRFLOW_3:
    from airflow.sdk import get_parsing_context
else:
    from airflow.utils.dag_parsing_context import get_parsing_context
if get_parsing_context().task_id:
    with open({file!r}, "a") as processes:
        print(get_parsing_context().task_id, file=processes)
"""
_STOCK_WIDE = f"""
from airflow.providers.databricks.operators.databricks import DatabricksTaskOperator
from airflow.providers.databricks.operators.databricks_workflow import DatabricksWorkflowTaskGroup
with DatabricksWorkflowTaskGroup(group_id="job", databricks_conn_id=dag.dag_id):
    for each in {_WIDE!r}:
        DatabricksTaskOperator(
            task_id=each["task_key"],
            task_config={{"notebook_task": {{"notebook_path": "/n"}}}},
            existing_cluster_id="shared",
            databricks_conn_id=dag.dag_id,
            deferrable=True,
        )
"""
_STOCK_CHAIN = f"""
from airflow.providers.databricks.operators.databricks import DatabricksSubmitRunOperator
before = []
for number in range({len(_CHAIN)}):
    before = before >> DatabricksSubmitRunOperator(
        task_id=f"t{{number}}",
        notebook_task={{"notebook_path": "/n"}},
        existing_cluster_id="shared",
        databricks_conn_id=dag.dag_id,
        polling_period_seconds=1,
    )
"""
_STOCK_IF_ELSE = """
check = BranchPythonOperator(task_id="check", python_callable=lambda: "yes")
check >> [EmptyOperator(task_id="yes"), EmptyOperator(task_id="no")]
"""


class _Side(StandIn):
    """A DAG with a workspace of its own. `work` is a job's tasks, or the body of a DAG."""

    def __init__(self, cluster, scratch, name, work, seconds, **options):
        super().__init__(seconds=seconds)
        self._cluster, self._name, self._counted = cluster, name, scratch / f"{name}.processes"
        connection = json.loads(self.environment()["AIRFLOW_CONN_DATABRICKS_DEFAULT"])
        cluster.add_connection(name, **connection | {"extra": "{}"})
        if isinstance(work, str):
            source = plain_dag(name, work)
        else:
            spec = job(*work, name=name)
            self.add_job(spec.settings)
            source = dag_source(spec, conn_id=name, excluded="documented", **options)
        self.file = cluster.dags_folder / f"{name}.py"
        (draft := scratch / self.file.name).write_text(source + _COUNTER.format(file=str(self._counted)))
        draft.replace(self.file)

    def start(self):
        [dag_id] = self._cluster.add(self.file)
        self._run = self._cluster.trigger(dag_id)

    def slots_held(self):
        """The tasks on a worker, once all the work has been going for a few seconds."""
        self._cluster.until(lambda: len(self.executions()) == len(_WIDE), f"{self._name} to start")
        going = {"deferred", "running"}
        self._cluster.wait(self._run, lambda run: sum(s in going for s in run.states.values()) >= len(_WIDE))
        time.sleep(5)
        return list(self._cluster.read(self._run).states.values()).count("running")

    def finish(self):
        run = self._cluster.wait(self._run)
        assert run.state == "success", (self._name, run.states)

    def processes(self, prefix=""):
        return sum(task_id.startswith(prefix) for task_id in self._counted.read_text().split())

    def span(self):
        """From the start of the first execution to the end of the last."""
        return self.executions()[-1].end - self.executions()[0].start


def rows(scratch):
    def side(*arguments, **options):
        return stack.enter_context(_Side(cluster, scratch, *arguments, **options))

    with ExitStack() as stack:
        cluster = stack.enter_context(Cluster(QUIET | {"AIRFLOW__CORE__MAX_ACTIVE_TASKS_PER_DAG": "32"}))
        wide = stock, tasks, mirror = (
            side("stock_wide", _STOCK_WIDE, 60),
            side("tasks_wide", _WIDE, 60),
            side("mirror_wide", _WIDE, 60, mode="mirror"),
        )
        branches = side("if_else", _IF_ELSE, 0), side("stock_if_else", _STOCK_IF_ELSE, 0)
        looped = side("loop", [loop("each", inputs=str(list(range(20))), concurrency=4)], 0)
        chains = side("chain", _CHAIN, 2), side("stock_chain", _STOCK_CHAIN, 2)
        looped.script("other", seconds=10**6)
        for _ in range(500):
            looped.call("POST 2.2/jobs/runs/submit", tasks=[task("other")])
        for file in cluster.dags_folder.glob("*.py"):
            cluster.add(file)
        # One starts while the others only wait, so that none has to queue for a worker.
        held = [each.start() or each.slots_held() for each in wide]
        for each in (*branches, looped):
            each.start()
        for each in (*branches, looped, *wide):
            each.finish()
        for each in chains:
            each.start()
        for each in chains:
            each.finish()

    work = "20 parallel tasks of 60 s"
    yield Row(
        f"API requests, {work}, mirror", len(mirror.requests), len(stock.requests), GROUP, 0.2, "requests"
    )
    yield Row("The same in tasks mode", len(tasks.requests), len(stock.requests), GROUP, 0.5, "requests")
    yield Row(
        f"Workers for {work}, mirror", mirror.processes(), stock.processes(), GROUP, None, "processes", 23
    )
    yield Row("Held by them while they wait", held[2], held[0], GROUP, None, "slots", 0)
    against = "DatabricksSubmitRunOperator, polling each second on a worker"
    yield Row("A chain of 8 tasks of 2 s, tasks mode", *(each.span() for each in chains), against, None)
    counts = (each.processes("check") for each in branches)
    yield Row("Workers for an if/else, tasks mode", *counts, "BranchPythonOperator", 1, "processes")
    work, calls = "runs/list for 20 iterations, with 500 other runs active", looped.received("jobs/runs/list")
    yield Row(work, len(calls), 0, "not run: the provider has no such call", None, "calls", 0)
