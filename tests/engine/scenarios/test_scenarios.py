import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_lakeflow import simulate
from airflow_lakeflow.errors import InputError
from tests.support.cli import cli
from tests.support.jobs import QUALITY_GATE, condition, job, loop, task


def test_simulate_says_why_and_exits_0_for_a_failed_job():
    result = cli("simulate", QUALITY_GATE, "--fail", "dq_check_gold")
    [line] = [line for line in result.out.splitlines() if line.startswith("dq_report")]
    assert (result.status, line.split()[1]) == (0, "UPSTREAM_FAILED")
    assert "began at dq_check_gold" in line


def test_json_is_shaped_like_runs_get_with_one_entry_per_attempt():
    flags = ["--value", "dq_check_gold.row_count=1", "--fail", "low_data_warning", "--param", "run_date=x"]
    run = cli("simulate", QUALITY_GATE, *flags, "--json").json
    attempts = [entry for entry in run["tasks"] if entry["task_key"] == "low_data_warning"]
    assert [(a["attempt_number"], a["state"]["result_state"]) for a in attempts] == [
        (0, "FAILED"),
        (1, "FAILED"),
    ]
    assert (run["state"]["life_cycle_state"], run["state"]["result_state"]) == ("INTERNAL_ERROR", "FAILED")
    assert run["job_parameters"] == [{"name": "run_date", "default": "2024-03-01", "value": "x"}]


def test_save_and_repair(tmp_path):
    saved = tmp_path / "run.json"
    cli("simulate", QUALITY_GATE, "--fail", "dq_check_gold", "--save", saved)
    result = cli("simulate", QUALITY_GATE, "--repair", saved, "--value", "dq_check_gold.row_count=9")
    assert "SUCCESS in 5s, repaired 1x" in result.out


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_people_type_it(tmp_path, encoding):
    text = "parameters: {run_date: 2024-03-02}\r\ntasks:\r\n  run_sdp_pipeline:\r\n"
    text += "  check_row_threshold: {outcome: False}\r\n  low_data_warning: {attempts: Cancelled}\r\n"
    (tmp_path / "s.yml").write_bytes(text.encode(encoding))
    run = simulate(QUALITY_GATE, tmp_path / "s.yml")
    assert (run["low_data_warning"].state, run.overrides) == ("CANCELED", {"run_date": "2024-03-02"})


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("tasks:\n  dq_chek_gold: {}", 2, "Did you mean 'dq_check_gold'?"),
        ("tasks:\n  dq_alert:\n    attempt: [failed]", 3, "Did you mean 'attempts'?"),
        ("tasks:\n  dq_alert:\n    attempts: [broken]", 3, "should be 'success', 'failed'"),
        ("tasks:\n  dq_alert:\n    outcome: true", 3, "outcome is for an if/else task"),
        ("tasks:\n  dq_alert: {}\n  dq_alert: {}", 3, "repeated"),
        ("\nparameters: {rundate: x}", 2, "Did you mean 'run_date'?"),
        ("tasks: [a]", 1, "should be a mapping"),
        ("tasks: {a: [}", 1, "Not valid YAML"),
    ],
)
def test_a_bad_file_gets_file_line_and_cause(tmp_path, text, line, message):
    (tmp_path / "s.yml").write_text(text)
    result = cli("simulate", QUALITY_GATE, "--scenario", tmp_path / "s.yml")
    assert result.status == 2
    assert f"s.yml:{line}: " in result.err
    assert message in result.err


@pytest.mark.parametrize(
    "flags", ["--fail nope", "--value dq_alert=1", "--value dq_alert.v=[1", "--param x", "--only nope"]
)
def test_bad_flags_exit_2(flags):
    assert cli("simulate", QUALITY_GATE, *flags.split()).status == 2


WORDS = "tasks jobs parameters attempts seconds values output outcome inputs iterations cancel_at start_time"
WORD = st.sampled_from([*WORDS.split(), "a", "c", "l", "l_each", "failed", "timedout", "true", "rows", "0"])
DATA = st.recursive(
    WORD | st.none() | st.booleans() | st.integers() | st.floats(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORD, inner, max_size=2),
    max_leaves=4,
)
SCRIPTS = st.dictionaries(st.sampled_from("acl"), st.dictionaries(WORD, DATA, max_size=1), max_size=1)
JOB = job(task("a"), condition("c", "a", left="{{tasks.a.values.a}}"), loop("l", "c:true"))


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.dictionaries(WORD, DATA, max_size=1) | st.fixed_dictionaries({"tasks": SCRIPTS}))
def test_any_data_gives_a_run_or_a_clear_error(data):
    try:
        assert simulate(JOB, data).state
    except InputError as error:
        assert error.findings[0].code == "bad-scenario"
