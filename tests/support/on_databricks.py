"""Running translated jobs in the embedded Airflow against a stand-in workspace."""

from airflow_lakeflow.testing.standin import StandIn
from airflow_lakeflow.translate.options import Options
from airflow_lakeflow.translate.planner import plan_job
from airflow_lakeflow.translate.printing.source import print_source
from airflow_lakeflow.workspace import bridge
from tests.support.plain_dags import plain_dag

SUBMIT, RUN_NOW, REPAIR = "jobs/runs/submit", "jobs/run-now", "jobs/runs/repair"
GET, CANCEL = "jobs/runs/get", "jobs/runs/cancel"


def dag_source(job, **options):
    plan = plan_job(job, Options(**options))
    assert plan.nodes, plan.findings
    return print_source(plan)


def run_now_dag(dag_id, arguments):
    """A DAG whose one task, `job`, is a `LakeflowRunNowOperator` written by hand."""
    operator = f"LakeflowRunNowOperator(task_id='job', {arguments})"
    imports = "from datetime import timedelta\nfrom airflow_lakeflow import LakeflowRunNowOperator\n"
    return imports + plain_dag(dag_id, operator)


class Workspace(StandIn):
    """A stand-in, and an embedded Airflow that is connected to it."""

    def __init__(self, airflow=None, **options):
        super().__init__(**{"seconds": 0.01, "cancel_seconds": 0.05, **options})
        self.airflow, self.env = airflow, self.environment(poll_seconds=0.03)

    def add_bridge(self):
        self.add_file(bridge.DEFAULT_PATH, bridge.source(), "PYTHON")

    def run(self, job, conf=None, logical_date=None, **options):
        """Translate a job, unless a DAG's source is given, and run it."""
        source = job if isinstance(job, str) else dag_source(job, **options)
        return self.airflow.run(source, conf=conf, logical_date=logical_date, env=self.env)

    def clear(self, run, task_ids=None, **choice):
        return self.airflow.clear(run, task_ids, env=self.env, **choice)

    def ran(self):
        """The keys of the tasks that were executed, in order."""
        return [work.task_key for work in self.executions()]

    def active(self):
        return [run.run_id for run in self.runs() if run.state is None]

    def submitted(self, key):
        """The requests that submitted a task, each with that task under `task`."""
        return [
            {**request, "task": task}
            for request in self.received(SUBMIT)
            for task in request["tasks"]
            if task["task_key"] == key
            and "request" not in task.get("notebook_task", {}).get("base_parameters", ())
        ]

    def cancel_when_polled(self):
        """Act as a person who cancels each run in the workspace as soon as Airflow looks at it."""

        def cancel(request):
            self.call("POST 2.1/jobs/runs/cancel", run_id=request.number("run_id"))
            return self.call("GET 2.1/jobs/runs/get", **request.args)

        self.route("GET 2.2/jobs/runs/get", cancel)
