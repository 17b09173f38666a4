import ast
import json
import random
import runpy
import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_lakeflow import LakeflowDag, load_jobs
from airflow_lakeflow.equivalence.embedded.inside.compat import dag_serialization
from airflow_lakeflow.translate.printing.literals import quoted
from tests.support.cli import cli
from tests.support.jobs import EXAMPLES, QUALITY_GATE, condition, dag_file, job, loop, task
from tests.support.random_jobs import random_estate

HOSTILE = "\"\"\"'''\\\n__import__('os').abort() # \u202e \x00 é 表 {{ x }}"
ODD_KEYS = ("class", "job", "dag", "l", "Path", "1st", "a-b", "a_b", "A_B", "é", "表", "x" * 100, "lakeflow")


def odd_job():
    tasks = [task(key, parameters={HOSTILE: HOSTILE}, description=HOSTILE) for key in ODD_KEYS]
    tasks += [
        condition("c", left=HOSTILE),
        loop("each", "c:true"),
        task("z", *ODD_KEYS, run_if="AT_LEAST_ONE_FAILED"),
    ]
    return job(*tasks, name=HOSTILE, description=HOSTILE, parameters={"p": HOSTILE}, timeout_seconds=60)


@settings(derandomize=True, database=None)
@given(st.text(st.characters() | st.sampled_from("\"'\\\n\ud800")))
def test_any_text_is_quoted_as_itself(text):
    assert ast.literal_eval(quoted(text).encode().decode()) == text


def test_the_jobs_text_stays_text(tmp_path):
    dag = runpy.run_path(dag_file(odd_job(), tmp_path))["dag"]
    assert set(ODD_KEYS) < set(dag.task_ids)
    assert dag.get_task("class").settings["notebook_task"]["base_parameters"] == {HOSTILE: HOSTILE}
    assert (dag.params["p"], dag.get_task("c").condition["left"]) == (HOSTILE, HOSTILE)


def random_parents(folder, count):
    for seed in range(count):
        (folder / "jobs.json").write_text(json.dumps(random_estate(random.Random(seed))[0]))
        yield load_jobs(folder / "jobs.json")["parent"].model_copy(update={"key": f"job_{seed}"})


def test_files_are_clean_under_ruff(tmp_path):
    for each in (odd_job(), *random_parents(tmp_path, 20)):
        dag_file(each, tmp_path)
        dag_file(each.model_copy(update={"key": f"{each.key}_whole"}), tmp_path, mode="job")
    cli("translate", QUALITY_GATE, "-o", tmp_path)
    for command in (["check", "--extend-select", "B,I,UP"], ["format", "--diff"]):
        ruff = [sys.executable, "-m", "ruff", *command, "--isolated", "--no-cache", "."]
        done = subprocess.run(ruff, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.versions
def test_the_file_and_the_live_dag_are_the_same_dag(tmp_path):
    def tasks(dag):
        serialized = dag_serialization().to_dict(dag)["dag"]
        return serialized["tasks"], serialized["params"], serialized.get("dagrun_timeout")

    for each in random_parents(tmp_path, 8):
        assert tasks(runpy.run_path(dag_file(each, tmp_path))["dag"]) == tasks(
            LakeflowDag(each, backend="local")
        )


@pytest.mark.parametrize("hash_seed", ["1", "2"])
def test_the_examples_are_current_whatever_the_hash_seed(hash_seed):
    command = [sys.executable, "-m", "airflow_lakeflow", "translate", EXAMPLES / "specs", "-o", EXAMPLES]
    command += ["--backend", "local", "--stub", "run_sdp_pipeline", "--check"]
    done = subprocess.run(command, env={"PYTHONHASHSEED": hash_seed}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.versions
def test_parsing_imports_no_client_and_no_model_and_opens_nothing(tmp_path):
    cli("translate", QUALITY_GATE, "-o", tmp_path)
    probe = f"""
import runpy, sys
from airflow import DAG
DAG("warm", schedule=None)  # What Airflow does for its first DAG is not ours.
def refuse(event, arguments):
    assert event not in ("socket.connect", "subprocess.Popen", "os.fork"), event
sys.addaudithook(refuse)
runpy.run_path({str(tmp_path / "quality_gate.py")!r})
heavy = ("airflow.providers.databricks.", "databricks", "airflow_lakeflow.spec", "airflow_lakeflow.runtime")
found = [name for name in sys.modules if name.startswith(heavy) and "provider_info" not in name]
assert not found, found
"""
    done = subprocess.run([sys.executable, "-c", probe], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
