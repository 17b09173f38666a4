"""References are checked in the text that a run replaces them in, and nowhere else."""

import pytest

from airflow_lakeflow.errors import InputError
from tests.support.jobs import job, task


def test_a_bad_reference_that_spans_lines_is_refused():
    with pytest.raises(InputError, match="names no job parameter"):
        job(task("a", parameters={"day": "{{\n  job.parameters.day\n}}"}))


def test_braces_in_the_name_of_a_parameter_are_plain_text():
    named = {"{{job.parameters.day}}": "1"}
    assert job(task("a", parameters=named)).tasks[0].body["base_parameters"] == named
