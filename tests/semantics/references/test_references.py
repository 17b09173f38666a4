"""Expected values are from Databricks' page on dynamic value references, and from Java's Double.toString."""

from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from airflow_lakeflow.semantics.conditions import evaluate
from airflow_lakeflow.semantics.references.parameters import resolve_task, run_parameters
from airflow_lakeflow.semantics.references.scope import CurrentTask, Iteration, Scope, TaskFacts, Trigger
from airflow_lakeflow.semantics.references.values import TaskError
from airflow_lakeflow.semantics.states import State

# 2024-03-31 00:05:09.250 UTC, a Sunday, though still Saturday in this zone.
START = datetime(2024, 3, 30, 19, 5, 9, 250_000, timezone(timedelta(hours=-5)))
VALUES = {"n": 3, "text": "a b", "yes": True, "list": [1, "x"], "odd key": "v", "again": "{{job.id}}"}
FACTS = {
    "up-1": TaskFacts(State.FAILED, 55, 2, "RunExecutionError", "/nb", VALUES),
    "sql": TaskFacts(State.SUCCESS, output={"rows": [{"a": "1", "b": ""}], "alert_state": "OK"}),
}
TABLES = {"updated_tables": ["c.s.t"], "c.s.t": {"version": 12}}


def scope(item=None, **fields):
    trigger = Trigger(START, "table", {"table_update": TABLES}, datetime(2024, 3, 1, tzinfo=UTC))
    task = CurrentTask("me", 77, START, 3, 1, "/me", None if item is None else Iteration(0, item))
    return Scope(5, "orders", 66, lambda: START, trigger, FACTS.__getitem__, 1, task=task, **fields)


@pytest.mark.parametrize(
    ("text", "expected"),
    {
        "{{job.id}}/{{job.name}}/{{job.run_id}}/{{job.repair_count}}": "5/orders/66/1",
        "{{job.parameters.day}} {{ job.parameters.`a.b` }}": "mon dotted",
        "{{job.start_time.iso_date}}": "2024-03-31",
        "{{job.start_time.iso_datetime}}": "2024-03-31T00:05:09.250Z",
        "{{job.start_time.iso_weekday}} {{job.start_time.is_weekday}}": "7 false",
        "{{job.trigger.time.year}}-{{job.trigger.time.month}} {{job.trigger.time.minute}}": "2024-3 5",
        "{{job.start_time.timestamp_ms}}": "1711843509250",
        "{{(job.start_time - 1.month).iso_date}}": "2024-02-29",
        "{{(job.trigger.time - 2.hours).day}} {{(job.start_time + 1.weeks).day}}": "30 7",
        "{{job.trigger.type}} {{job.trigger.table_update.updated_tables}}": 'table ["c.s.t"]',
        "{{job.trigger.table_update.`c.s.t`.version}} {{job.trigger.table_update.version}}": "12 12",
        "{{job.trigger.job_completion.completed_jobs}}": "[]",
        "{{task.name}} {{task.run_id}} {{task.execution_count}} {{task.notebook_path}}": "me 77 3 /me",
        "{{tasks.up-1.result_state}} {{tasks.up-1.error_code}}": "failed RunExecutionError",
        "{{tasks.up-1.run_id}} {{tasks.up-1.execution_count}} {{tasks.up-1.notebook_path}}": "55 2 /nb",
        "{{tasks.up-1.values.n}} {{tasks.up-1.values.text}} {{tasks.up-1.values.yes}}": "3 a b true",
        "{{tasks.up-1.values.list}} {{tasks.`up-1`.values.`odd key`}}": '[1,"x"] v',
        "{{tasks.up-1.values.again}}": "{{job.id}}",
        "{{tasks.sql.output.rows}} {{tasks.sql.output.first_row.a}}": '[{"a":"1","b":""}] 1',
        "{{tasks.sql.output.first_row}} {{tasks.sql.output.alert_state}}": '{"a":"1","b":""} OK',
        "{{backfill.iso_date}} {{backfill.iso_weekday}}": "2024-03-01 5",
        "{{job_id}} {{run_id}} {{parent_run_id}} {{task_key}} {{task_retry_count}}": "5 77 66 me 1",
        "{{start_date}} {{start_time}}": "2024-03-31 1711843509250",
        '{"id":{{job.id}}}': '{"id":5}',
    }.items(),
)
def test_a_reference_gives_its_value(text, expected):
    assert scope(parameters={"day": "mon", "a.b": "dotted"}).render(text) == expected


@pytest.mark.parametrize(
    "text", ["{{secrets/scope/key}}", "{{ ds }}", "{{job.id", "{{job..id}}", "{# x #} ${y}"]
)
def test_other_text_is_left_alone(text):
    assert scope().render(text) == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{{job.nmae}}", "job takes one of id, name"),
        ("{{input.a.b}}", "input.a takes nothing"),
        ("{{backfill.hour}}", "not a valid reference"),
        ("{{tasks.up-1.values.missing}}", "up-1 ended FAILED without setting 'missing'"),
        ("{{input}}", "not inside a for each"),
        ("{{(job.start_time + 99999.years).day}}", "has no value"),
    ],
)
def test_a_reference_with_no_value_names_the_cause(text, cause):
    with pytest.raises(TaskError, match=cause):
        scope().render(text)


@pytest.mark.parametrize(
    ("item", "text", "expected"),
    [
        ("a", "{{input}}", "a"),
        (7, "{{input}}", "7"),
        ({"n": 7}, "{{input.n}}", "7.0"),
        ({"n": 12345678}, "{{input.n}}", "1.2345678E7"),
        ({"n": 10_000_000}, "{{input.n}}", "1.0E7"),
        ({"n": -0.0001}, "{{input.n}}", "-1.0E-4"),
        ({"s": "x", "b": True, "l": [1]}, "{{input}} {{input.s}}", '{"s":"x","b":true,"l":[1.0]} x'),
    ],
)
def test_loop_items(item, text, expected):
    assert scope(item).render(text) == expected


@pytest.mark.parametrize(
    ("left", "op", "right", "outcome"),
    [
        ("1.0", "EQUAL_TO", "1", "false"),
        ("05", "NOT_EQUAL", "5", "true"),
        ("{{tasks.up-1.values.yes}}", "EQUAL_TO", "true", "true"),
        ("10", "GREATER_THAN", "9", "true"),
        ("1.0", "GREATER_THAN_OR_EQUAL", "1", "true"),
        ("{{tasks.up-1.values.n}}", "LESS_THAN", "3", "false"),
        ("-1e3", "LESS_THAN_OR_EQUAL", "-1000", "true"),
    ],
)
def test_conditions(left, op, right, outcome):
    assert evaluate({"left": left, "op": op, "right": right}, scope()).outcome == outcome


@pytest.mark.parametrize(
    ("left", "op"),
    [
        ("{{tasks.up-1.values.list}}", "EQUAL_TO"),
        ("{{tasks.up-1.values.text}}", "LESS_THAN"),
        ("1_0", "LESS_THAN"),
    ],
)
def test_an_operand_of_the_wrong_kind_fails_the_condition(left, op):
    with pytest.raises(TaskError, match="number"):
        evaluate({"left": left, "op": op, "right": "1"}, scope())


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        (
            "notebook_task",
            {"base_parameters": {"p": "own", "q": "1"}},
            {"base_parameters": {"q": "1", "p": "job"}},
        ),
        ("python_wheel_task", {}, {"named_parameters": {"p": "job"}}),
        ("python_wheel_task", {"parameters": ["a"]}, {"parameters": ["a"]}),
        ("sql_task", {"file": {"path": "x"}}, {"file": {"path": "x"}, "parameters": {"p": "job"}}),
        ("run_job_task", {"job_parameters": {"p": "own"}}, {"job_parameters": {"p": "job"}}),
        ("spark_python_task", {"parameters": ["{{job.parameters.p}}"]}, {"parameters": ["job"]}),
        ("spark_jar_task", {}, {}),
        ("dbt_task", {"commands": ["dbt run"]}, {"commands": ["dbt run"]}),
    ],
)
def test_pushdown_by_task_type(kind, body, expected):
    assert resolve_task({kind: body}, scope(parameters={"p": "job"})) == {kind: expected}


def test_job_parameters_may_name_each_other_but_not_in_a_cycle():
    written = {"path": "/in/{{job.parameters.day}}", "day": "{{job.start_time.day}}"}
    assert run_parameters(written, scope()) == {"path": "/in/31", "day": "31"}
    with pytest.raises(TaskError, match="cycle"):
        run_parameters({"a": "{{job.parameters.b}}", "b": "{{job.parameters.a}}"}, scope())


PIECES = (
    "{{ }} { } . ` ( ) + - 1 9999999 job task tasks sql input values output first_row trigger time year days"
)
PIECES += " parameters table_update version start_time backfill workspace id iso_date run_id"


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.sampled_from(PIECES.split()) | st.text(max_size=2), max_size=6), st.sampled_from(["", "."])
)
def test_any_text_gives_text_or_a_task_error(pieces, glue):
    lenient = scope({"id": 1})
    object.__setattr__(lenient, "facts", lambda key: FACTS["sql"])
    try:
        assert isinstance(lenient.render("{{" + glue.join(pieces) + "}}"), str)
    except TaskError as error:
        assert "{{" in str(error)
