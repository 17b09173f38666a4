"""An embedded Airflow that can also clear runs and load folders. Run as a module, this is its worker."""

from pathlib import Path
from typing import Any, NamedTuple

from airflow_lakeflow.equivalence.embedded import client
from airflow_lakeflow.equivalence.embedded.inside import worker


class Loaded(NamedTuple):
    """What a DagBag made of a file or a folder."""

    dags: dict[str, dict[str, Any]]
    """Each DAG in Airflow's serialized form, which was also read back without error."""
    import_errors: dict[str, str]
    """By file."""


class ClearableAirflow(client.EmbeddedAirflow):
    worker = "tests.support.embedded"

    def __init__(self, env=None):
        super().__init__({"PYTHONPATH": str(Path(__file__).parents[2]), **(env or {})})

    def run(
        self,
        dag,
        dag_id=None,
        conf=None,
        logical_date=None,
        *,
        env=None,
        last=(),
        dateless=False,
        retry_delays=False,
    ):
        """Make one manual run, which `clear` can then resume.

        :param dateless: On Airflow 3, give the run no logical date, as a trigger by hand does.
        :param retry_delays: Wait out retry delays.
        """
        run = {"dag_id": dag_id, "conf": dict(conf or {}), "logical_date": logical_date, "last": list(last)}
        return self.call(
            "run", file=self.file(dag), dateless=dateless, retry_delays=retry_delays, env=env, **run
        )

    def clear(self, run, task_ids=None, *, downstream=False, only_failed=False, conf=None, env=None):
        """Clear task instances as the UI does, and take the same run to its end again.

        :param task_ids: Task ids or (task id, map index) pairs; all tasks unless given.
        :param conf: Replaces the run's conf, so that a scenario can go differently this time.
        """
        task_ids = None if task_ids is None else list(task_ids)
        choice = {"task_ids": task_ids, "downstream": downstream, "only_failed": only_failed}
        return self.call("clear", dag_id=run.dag_id, run_id=run.run_id, conf=conf, env=env, **choice)

    def load(self, dags, *, env=None):
        """Parse a folder, a file or source in a DagBag, then serialize each DAG and read it back."""
        return Loaded(*self.call("load", path=self.file(dags), env=env))


if __name__ == "__main__":
    inside = "tests.support.embedded_inside"
    more = {"run": f"{inside}:run", "clear": f"{inside}:clear_and_resume", "load": f"{inside}:load"}
    worker.main(worker.FUNCTIONS | more)
