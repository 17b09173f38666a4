"""The worked example as three more Airflow DAGs, which run it on the stand-in Jobs API."""

from pathlib import Path

from airflow_lakeflow import LakeflowDag

SPEC = Path(__file__).parent / "specs" / "quality_gate"
TAGS = ["lakeflow", "stand-in"]

# Airflow owns the edges and the retries, and waits for each task in the triggerer.
task_by_task = LakeflowDag(SPEC, dag_id="quality_gate_tasks", mode="tasks", tags=TAGS)

# Lakeflow owns them, and each Airflow task watches its task in the one run.
mirrored = LakeflowDag(SPEC, dag_id="quality_gate_mirror", mode="mirror", tags=TAGS)

# Lakeflow owns them, and one Airflow task stands for the run.
# This one waits on a worker, so that stopping the worker shows it re-attach.
run_now = LakeflowDag(SPEC, dag_id="quality_gate_job", mode="job", deferrable=False, tags=TAGS)
