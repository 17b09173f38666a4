"""Inside a private Airflow: what only tests ask of it."""

import json

from airflow.models.taskinstance import clear_task_instances
from airflow.utils.session import create_session

from airflow_lakeflow.equivalence.embedded.inside import compat
from airflow_lakeflow.equivalence.embedded.inside.database import find_run
from airflow_lakeflow.equivalence.embedded.inside.scheduling import DrivenRun, stored_dag
from airflow_lakeflow.version_compat import AIRFLOW_3

_runs = {}


class _PatientRun(DrivenRun):
    def hurried(self, instances):
        return []


def run(file, dag_id, conf, logical_date, last, dateless, retry_delays):
    started = (_PatientRun if retry_delays else DrivenRun)(stored_dag(file, dag_id), last)
    started.create(conf, logical_date)
    if dateless and AIRFLOW_3:
        with create_session() as session:
            row = find_run(session, started.dag.dag_id, started.run_id)
            row.logical_date = row.data_interval_start = row.data_interval_end = None
    _runs[started.dag.dag_id, started.run_id] = started
    return started.finish()


def clear_and_resume(dag_id, run_id, conf, **choice):
    """Clear task instances of an earlier run, and take it to its end again."""
    earlier = _runs[dag_id, run_id]
    with create_session() as session:
        row = find_run(session, dag_id, run_id)
        clear(session, row, earlier.scheduler_dag, **choice)
        if conf is not None:
            row.conf = dict(conf)
    return earlier.finish()


def clear(session, run, dag, task_ids, downstream, only_failed):
    """Clear task instances, which queues their run again."""
    chosen = set(dag.task_ids if task_ids is None else task_ids)
    for task in [dag.get_task(each if isinstance(each, str) else each[0]) for each in chosen]:
        if downstream:
            chosen |= task.get_flat_relative_ids(upstream=False)
    instances = [
        each
        for each in run.get_task_instances(session=session)
        if each.task_id in chosen or (each.task_id, each.map_index) in chosen
        if not only_failed or each.state in ("failed", "upstream_failed")
    ]
    clear_task_instances(instances, session)


def load(path):
    """Parse a file or a folder, and take each DAG through serialization and back."""
    bag = compat.dag_bag(path)
    serialization = compat.dag_serialization()
    folder = path if path.is_dir() else path.parent
    dags, errors = {}, {str(folder / file): text for file, text in bag.import_errors.items()}
    for dag_id, dag in bag.dags.items():
        try:
            text = json.dumps(serialization.to_dict(dag))
            serialization.from_dict(json.loads(text))
            dags[dag_id] = json.loads(text)["dag"]
        except Exception as error:
            errors[dag.fileloc] = f"{dag_id} does not survive serialization: {error!r}"
    return dags, errors
