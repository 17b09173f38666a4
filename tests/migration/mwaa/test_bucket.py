"""`translate --mwaa`: the bucket's files, and that they install where MWAA would install them."""

import hashlib
import io
import json
import os
import shutil
import subprocess
import sys
import tomllib
import zipfile
from base64 import urlsafe_b64decode
from importlib.metadata import PathDistribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from airflow_lakeflow import __version__
from airflow_lakeflow.equivalence.embedded.rpc import private_environment
from tests.support.cli import cli
from tests.support.jobs import QUALITY_GATE, job_settings, task

PROJECT = Path(__file__).parents[3]
WHEEL = f"airflow_lakeflow-{__version__}-py3-none-any.whl"
CONSTRAINTS = "https://raw.githubusercontent.com/apache/airflow/constraints-{}/constraints-3.12.txt"

# From images/airflow/<version>/etc/airflow_constraints.txt in https://github.com/aws/amazon-mwaa-docker-images
PINS = {
    "2.11.2": "aiofiles==24.1.0 apache-airflow-providers-databricks==7.10.0 click==8.3.1 jinja2==3.1.6 "
    "pydantic==2.12.5 pyyaml==6.0.3 rich==13.9.4 typer==0.24.1",
    "3.3.1": "aiofiles==24.1.0 apache-airflow-providers-databricks==7.18.1 click==8.4.2 jinja2==3.1.6 "
    "pydantic==2.13.4 pyyaml==6.0.3 rich==14.3.4 typer==0.27.1",
}


def translate(folder, version="3.3.1", *specs):
    return cli("translate", QUALITY_GATE, *specs, "-o", folder, "--mwaa", version)


def members(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def plugins(folder):
    return members((folder / "plugins.zip").read_bytes())


def requirements(folder):
    return [line for line in (folder / "requirements.txt").read_text().splitlines() if line[:1] != "#"]


def test_the_bucket_has_the_dags_the_constraint_and_our_wheel_by_path(tmp_path):
    assert translate(tmp_path, "2.11.2").status == 0

    assert sorted(path.name for path in tmp_path.iterdir()) == ["dags", "plugins.zip", "requirements.txt"]
    assert (tmp_path / "dags" / "quality_gate.py").exists()
    assert requirements(tmp_path) == [
        f'--constraint "{CONSTRAINTS.format("2.11.2")}"',
        f"/usr/local/airflow/plugins/{WHEEL}",
    ]
    assert list(plugins(tmp_path)) == [WHEEL]


def test_the_wheel_is_pure_whole_and_registers_the_timetable(tmp_path):
    translate(tmp_path)
    wheel = plugins(tmp_path)[WHEEL]
    files, info = members(wheel), f"airflow_lakeflow-{__version__}.dist-info"
    built = PathDistribution(zipfile.Path(io.BytesIO(wheel), f"{info}/"))

    assert "Tag: py3-none-any" in built.read_text("WHEEL")
    assert {entry.group for entry in built.entry_points} >= {"airflow.plugins", "apache_airflow_provider"}
    assert {"airflow_lakeflow/py.typed", f"{info}/licenses/LICENSE"} <= files.keys()
    assert not any(name.endswith(".pyc") for name in files)
    recorded = {str(file): urlsafe_b64decode(f"{file.hash.value}=") for file in built.files if file.hash}
    del files[f"{info}/RECORD"]
    assert recorded == {name: hashlib.sha256(content).digest() for name, content in files.items()}


@pytest.mark.parametrize("version", PINS)
def test_every_dependency_is_one_that_mwaa_pins_at_a_version_that_fits(version):
    """https://github.com/apache/airflow/issues/69603"""
    pins = dict(pin.split("==") for pin in PINS[version].split()) | {"apache-airflow": version}
    declared = tomllib.loads((PROJECT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert [str(one) for one in map(Requirement, declared) if pins[one.name] not in one.specifier] == []


def test_what_the_user_added_is_kept(tmp_path):
    translate(tmp_path, "2.11.2")
    text = (tmp_path / "requirements.txt").read_text() + "dbt-core==1.9.0\n"
    (tmp_path / "requirements.txt").write_text(text, encoding="utf-8-sig", newline="\r\n")
    with zipfile.ZipFile(tmp_path / "plugins.zip", "a") as archive:
        archive.writestr("mine/plugin.py", "pass")
        archive.writestr("airflow_lakeflow-0.0.1-py3-none-any.whl", "")

    translate(tmp_path, "3.3.1")

    constraint, _, own = requirements(tmp_path)
    assert ("3.3.1" in constraint, own) == (True, "dbt-core==1.9.0")
    assert list(plugins(tmp_path)) == [WHEEL, "mine/plugin.py"]


@pytest.mark.parametrize("name", ["requirements.txt", "plugins.zip"])
def test_a_file_that_is_not_ours_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("dbt-core\n")
    result = translate(tmp_path)
    assert (result.status, name in result.err, (tmp_path / name).read_text()) == (2, True, "dbt-core\n")


def test_with_wheels_beside_it_the_install_needs_no_network(tmp_path):
    """https://github.com/aws/aws-mwaa-local-runner/issues/213"""
    (tmp_path / "wheels").mkdir()
    (tmp_path / "wheels" / "thrift-0.16.0-py3-none-any.whl").write_text("built elsewhere")
    translate(tmp_path)

    assert requirements(tmp_path)[:-1] == ["--no-index", "--find-links /usr/local/airflow/plugins"]
    assert list(plugins(tmp_path)) == [WHEEL, "thrift-0.16.0-py3-none-any.whl"]


@pytest.mark.parametrize("version", ["2.10.3", "3.4.1", "3", "latest"])
def test_a_version_that_mwaa_or_we_lack_is_refused_before_anything_is_written(tmp_path, version):
    result = translate(tmp_path, version)
    assert (result.status, "2.11.2" in result.err, list(tmp_path.iterdir())) == (2, True, [])


_PARSE = """
import json, sys
from airflow.models import DagBag
from airflow.serialization import serialized_objects as stored

bag, kind = DagBag(sys.argv[1]), getattr(stored, "DagSerialization", None) or stored.SerializedDAG
again = {dag_id: kind.from_dict(kind.to_dict(dag)) for dag_id, dag in bag.dags.items()}
timetables = {dag_id: type(dag.timetable).__module__ for dag_id, dag in again.items()}
import airflow.providers.databricks.hooks.databricks
print(json.dumps({"errors": bag.import_errors, "timetables": timetables}))
"""


@pytest.mark.slow
@pytest.mark.parametrize("version", PINS)
def test_it_installs_into_a_clean_airflow_changes_nothing_there_and_its_dags_parse(tmp_path, version):
    uv = shutil.which("uv", path=Path(sys.executable).parent) or shutil.which("uv")
    base, pinned = os.environ.get("LAKEFLOW_TEST_PYTHON312"), PROJECT / f"requirements/airflow-{version}.txt"
    if not base or not uv:
        pytest.skip("Needs uv, a package index, and LAKEFLOW_TEST_PYTHON312 naming a Python 3.12")
    bucket, home, python = tmp_path / "bucket", tmp_path / "home", tmp_path / "venv/bin/python"
    environment = private_environment(home, {"VIRTUAL_ENV": str(tmp_path / "venv")})
    environment.pop("PYTHONPATH", None)

    def run(*command):
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr[-4000:]
        return done.stdout.splitlines()

    # Airflow's constraints file cannot be fetched here. MWAA's pins for our dependencies stand in for it,
    # with the project's own for everything else.
    ours = {pin.partition("==")[0] for pin in PINS[version].split()}
    others = [line for line in pinned.read_text().splitlines() if line.partition("==")[0] not in ours]
    (tmp_path / "constraints.txt").write_text("\n".join([*PINS[version].split(), *others]))
    run(uv, "venv", "--python", base, "venv")
    run(uv, "pip", "install", f"apache-airflow=={version}", "--constraint", "constraints.txt")
    before = set(run(uv, "pip", "freeze"))

    last_friday = {"quartz_cron_expression": "0 30 6 ? * 6L", "timezone_id": "Europe/Paris"}
    (tmp_path / "monthly.json").write_text(
        json.dumps(job_settings(task("a"), name="monthly", schedule=last_friday))
    )
    assert translate(bucket, version, tmp_path / "monthly.json").status == 0
    shutil.unpack_archive(bucket / "plugins.zip", home / "plugins")
    text = (bucket / "requirements.txt").read_text().replace("/usr/local/airflow", str(home))
    (tmp_path / "here.txt").write_text(text.replace(f'"{CONSTRAINTS.format(version)}"', "constraints.txt"))
    run(uv, "pip", "install", "--requirement", "here.txt")

    assert before < set(run(uv, "pip", "freeze"))
    run(uv, "pip", "check")
    parsed = json.loads(run(python, "-c", _PARSE, bucket / "dags")[-1])
    assert (parsed["errors"], set(parsed["timetables"])) == ({}, {"quality_gate", "monthly"})
    assert parsed["timetables"]["monthly"] == "airflow_lakeflow.timetables.quartz"

    run(python.with_name("airflow-lakeflow"), "translate", QUALITY_GATE, "-o", "again", "--mwaa", version)
    assert members(plugins(tmp_path / "again")[WHEEL]) == members(plugins(bucket)[WHEEL])
    assert (tmp_path / "again/plugins.zip").read_bytes() == (bucket / "plugins.zip").read_bytes()
