"""Every public job in mirror mode. `plan` counts on its findings being those of `mode="job"`."""

import json

import pytest

from airflow_lakeflow.equivalence.coverage import compare_plan
from airflow_lakeflow.spec.loading import load_jobs
from airflow_lakeflow.translate.options import Options
from airflow_lakeflow.translate.planner import plan_jobs
from airflow_lakeflow.translate.printing.source import print_source


@pytest.fixture(scope="module")
def corpus(test_data):
    """Each job with its case, and its plans in job mode and in mirror mode."""
    found = []
    for case in json.loads((test_data / "corpus" / "MANIFEST.json").read_bytes()):
        spec = test_data / "corpus" / case["dir"] / case["entry"]
        jobs = load_jobs(spec, target=case["target"], lenient=True).values()
        plans = (plan_jobs(jobs, Options(mode=mode)) for mode in ("job", "mirror"))
        found += [(spec, case["target"], *each) for each in zip(jobs, *plans, strict=True)]
    return found


def test_a_job_has_the_findings_of_job_mode_and_a_watcher_for_each_task(corpus):
    assert len(corpus) > 190
    for _, _, job, whole, mirror in corpus:
        assert (mirror.verdict, mirror.findings) == (whole.verdict, whole.findings), job.key
        if whole.nodes:
            assert job.by_key.keys() <= {node.id for node in mirror.nodes}, job.key
            assert compare_plan(job, mirror)
            compile(print_source(mirror), job.key, "exec")


@pytest.mark.parametrize("live", [False, True], ids=["source", "LakeflowDag"])
def test_the_largest_job_and_some_others_load_in_airflow(corpus, embedded_airflow, live):
    movable = sorted((each for each in corpus if each[-1].nodes), key=lambda each: -len(each[2].tasks))
    assert len(movable[0][2].tasks) == 312
    for spec, target, job, _, mirror in movable[::45]:
        source = print_source(mirror)
        if live:
            source = (
                "from airflow_lakeflow import LakeflowDag  # An airflow dag.\n"
                f"dag = LakeflowDag({str(spec)!r}, job={job.key!r}, target={target!r}, mode='mirror')\n"
            )
        loaded = embedded_airflow.load(source)
        assert not loaded.import_errors
        [dag] = loaded.dags.values()
        below = {
            task["__var"]["task_id"]: task["__var"].get("downstream_task_ids", ()) for task in dag["tasks"]
        }
        edges = {(key, child) for key in job.by_key for child in below[key] if child in job.by_key}
        assert edges == {(edge.task_key, task.task_key) for task in job.tasks for edge in task.depends_on}
