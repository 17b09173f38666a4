import random

import pytest

from airflow_lakeflow import simulate
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.translate.options import Options
from airflow_lakeflow.translate.planner import plan_job, plan_jobs
from tests.support.jobs import condition, job, local_plan, loop, task
from tests.support.specs import bundle, codes, read


def layered(handlers, layers=50, width=20, parents=2):
    chance, tasks = random.Random(0), []
    for layer in range(layers):
        for n in range(width):
            after = [f"t{layer - 1}_{m}" for m in chance.sample(range(width), parents)] if layer else []
            tasks.append(task(f"t{layer}_{n}", *after))
    for handler in chance.sample(tasks[width:], handlers):
        handler["run_if"] = chance.choice(["AT_LEAST_ONE_FAILED", "ALL_DONE", "ALL_FAILED"])
    return job(*tasks)


def test_default_conditions_need_no_extra_node_or_edge_but_the_ending():
    the_job = layered(0)
    *nodes, end, result = local_plan(the_job).nodes
    assert (set(end.upstream), result.upstream) == (set(the_job.leaves), ["lakeflow.end"])
    assert {node.id: node.upstream for node in nodes} == {
        each.task_key: [edge.task_key for edge in each.depends_on] for each in the_job.tasks
    }
    assert {node.trigger_rule for node in nodes} == {"all_success"}


@pytest.mark.parametrize(("handlers", "layers"), [(1, 50), (30, 50), (300, 50), (30, 25)])
def test_added_edges_stay_near_linear(handlers, layers):
    the_job = layered(handlers, layers)
    written = sum(len(each.depends_on) for each in the_job.tasks)
    assert sum(len(node.upstream) for node in local_plan(the_job).nodes) < 4 * written


JOINED = job(condition("c"), task("a", "c:true"), task("b", "c:false"), task("join", "a", "b"))


def test_real_work_never_runs_on_a_guess():
    plan = plan_job(JOINED)
    [finding] = [finding for finding in plan.findings if finding.level == "blocked"]
    assert (finding.code, finding.task, plan.nodes) == ("excluded-reading", "join", [])
    assert all(
        way in finding.message for way in ("EXCLUDED", "--excluded", "replay", "--mode mirror", "NONE_FAILED")
    )


@pytest.mark.parametrize("options", [{"excluded": "observed"}, {"mode": "job"}, {"backend": "local"}])
def test_the_ways_out_of_the_two_readings(options):
    assert plan_job(JOINED, Options(**options)).nodes


def test_for_other_jobs_the_reading_is_never_mentioned_but_a_named_one_is_wired():
    together = job(condition("c"), task("a", "c:true"), task("b", "c:true"), task("join", "a", "b"))
    documented, observed = (plan_job(together, Options(excluded=reading)) for reading in (None, "observed"))
    # A mark can still lead to a disputed cell. Only then do the two wirings decide differently.
    assert [] != documented.nodes != observed.nodes
    assert "excluded-reading" not in [finding.code for finding in documented.findings + observed.findings]


def test_strict_refuses_what_differs():
    mailing = job(task("a"), email_notifications={"on_failure": ["team@example.com"]})
    assert (local_plan(mailing).verdict, local_plan(mailing, strict=True).verdict) == ("differs", "blocked")


def test_dag_ids_are_safe_and_distinct_even_where_case_is_ignored():
    jobs = [job(task("a"), name=name) for name in ("../a b", "a_b", "A_B", "[]")]
    assert [plan.dag_id for plan in plan_jobs(jobs, Options())] == ["a_b_2", "a_b", "A_B_3", "job"]


@pytest.mark.parametrize(
    "options", [{"mode": "task"}, {"stubs": ["x"]}, {"parameters": {"x": ""}}, {"serverless_retries": 4}]
)
def test_an_option_that_means_nothing_is_refused(options):
    with pytest.raises(InputError):
        local_plan(job(task("a")), **options)


@pytest.mark.parametrize(
    "doubtful",
    [
        job(task("a", run_job_task={"job_id": 7, "job_parameters": {"p": "{{job.parameters.undeclared}}"}})),
        job(task("a"), task("b", parameters={"p": "{{tasks.a.result_state}}"}), job_id=7),
        job(task("a"), parameters={"p": "{{tasks.a.values.v}}"}),
        job(loop("a", nested=task("each", disabled=True))),
        job(loop("a", nested=condition("each"))),
    ],
)
def test_what_lakeflow_may_save_but_does_not_explain_is_left_to_lakeflow(doubtful):
    assert codes(doubtful.findings) == ["doubtful-setting"]
    assert plan_job(doubtful, Options(mode="job")).verdict != "blocked"
    for plan in (plan_job(doubtful), local_plan(doubtful), local_plan(doubtful, mode="job")):
        assert plan.verdict == "blocked"
        assert "needs-lakeflow" in codes(plan.findings)


def test_a_blocked_child_blocks_its_parent_only_where_the_parent_runs_it(tmp_path):
    parent = {"tasks": [task("start", run_job_task={"job_id": "${resources.jobs.child.id}"})]}
    child = {"tasks": [task("a", parameters={"p": "${var.unset}"})]}
    files = bundle(variables={"unset": {}}, resources={"jobs": {"parent": parent, "child": child}})
    found = read(tmp_path, files)["parent"]
    assert plan_job(found).verdict != "blocked"
    assert local_plan(found).verdict == "blocked"
    assert "blocked-child" in codes(local_plan(found).findings)


def test_a_task_field_that_is_unknown_fails_its_task_locally_and_is_left_to_lakeflow_on_databricks():
    unknown = job(task("a"), task("b", "a", parameters={"p": "{{tasks.a.state}}"}))
    assert codes(unknown.findings) == ["unknown-task-field"]
    assert "needs-lakeflow" in codes(plan_job(unknown).findings)
    assert plan_job(unknown, Options(mode="job")).nodes
    assert local_plan(unknown).nodes
    assert simulate(unknown).states == {"a": "SUCCESS", "b": "FAILED"}


def test_only_may_be_one_key():
    assert Options(only="load") == Options(only=("load",))
