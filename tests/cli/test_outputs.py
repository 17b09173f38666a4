"""Where commands refuse to write, and what they must not lose."""

import json
import os
import subprocess
import sys

import pytest

from tests.support.cli import cli
from tests.support.jobs import job_settings, task

BACKFILL = "backfill --start 2024-03-01 --end 2024-03-01 --stub a --save"


@pytest.fixture
def spec(tmp_path):
    (tmp_path / "job.json").write_text(json.dumps(job_settings(task("a"))))
    return tmp_path / "job.json"


@pytest.mark.parametrize("command", ["run --stub a --save", BACKFILL, "compare --junit", "compare --html"])
def test_the_spec_is_never_replaced(spec, command):
    before = spec.read_text()
    result = cli(*command.split(), spec, spec)
    assert (result.status, spec.read_text()) == (2, before)
    assert "Name another file" in result.err


def test_a_backfill_that_could_not_be_saved_does_not_start(spec, tmp_path):
    result = cli(*BACKFILL.split(), tmp_path / "nowhere" / "runs.json", spec)
    assert (result.status, result.out) == (2, "")


@pytest.mark.parametrize("command", ["run --stub a --save", BACKFILL])
def test_a_reader_that_leaves_early_does_not_cost_the_saved_runs(spec, tmp_path, command):
    reading, writing = os.pipe()
    os.close(reading)
    arguments = [*command.split(), tmp_path / "saved.json", spec, "--json"]
    subprocess.run([sys.executable, "-u", "-m", "airflow_lakeflow", *arguments], stdout=writing)
    os.close(writing)
    assert "SUCCESS" in (tmp_path / "saved.json").read_text()
