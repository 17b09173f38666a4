"""Mirror mode in the embedded Airflow. The expected states are those of the stand-in's own record."""

import pytest

from airflow_lakeflow.semantics.states import State
from tests.support.jobs import condition, job, loop, task
from tests.support.mirror import END, START, shown_by, watchers
from tests.support.on_databricks import CANCEL, REPAIR, RUN_NOW, dag_source

TWO_BRANCHES = (
    task("eu"),
    task("us"),
    task("merge", "eu", "us"),
    task("alert", "merge", run_if="AT_LEAST_ONE_FAILED"),
    task("publish", "merge"),
)


def mirrored(workspace, *tasks, saved=None, more="", conf=None, parameters=None, **options):
    """A run of the DAG for `tasks`. The saved job has `saved`, where that is given."""
    workspace.add_job(job(*saved or tasks, parameters=parameters).settings)
    source = dag_source(job(*tasks, parameters=parameters), mode="mirror", **options)
    return workspace.run(source + more, conf=conf)


def repaired(workspace):
    return [request["rerun_tasks"] for request in workspace.received(REPAIR)]


@pytest.mark.versions
@pytest.mark.parametrize("deferrable", [True, False])
def test_each_task_ends_as_lakeflows_did_and_tells_why(workspace, deferrable):
    workspace.script("flaky", attempts=["failed", "success"])

    def with_words(request):
        found = workspace.call("GET 2.1/jobs/runs/get-output", **request.args)
        trace = {"error_trace": f"Traceback of {found['metadata']['run_name']}"} if "error" in found else {}
        return found | {"notebook_output": {"result": "42 rows"}} | trace

    workspace.route("GET 2.2/jobs/runs/get-output", with_words)
    workspace.script("broken", attempts=["failed"])
    workspace.script("l", iterations={1: {"attempts": ["failed"]}})
    tasks = (
        task("flaky", max_retries=1),
        condition("check", "flaky"),
        task("yes", "check:true"),
        task("no", "check:false"),
        task("off", disabled=True),
        task("broken"),
        task("held", "broken"),
        loop("l"),
    )
    run = mirrored(workspace, *tasks, deferrable=deferrable)
    assert (run.state, watchers(run)) == ("failed", shown_by(workspace))
    assert set(watchers(run).values()) == {"success", "failed", "skipped"}
    assert [run.task(key).xcoms["return_value"] for key in ("flaky", "check")] == ["42 rows", "true"]
    for key, said in (
        ("flaky", "Attempt 1 ended FAILED"),
        ("flaky", "Attempt 2 ended SUCCESS"),
        ("broken", "Traceback of broken"),
        ("held", "UPSTREAM_FAILED"),
        ("l", "1 of 2 iterations succeeded"),
        ("l", "Traceback of l_each"),
        (END, "Translation check: no disagreement"),
        (END, "Clear broken, l with downstream."),
    ):
        assert said in run.task(key).log
    [real] = workspace.runs()
    assert run.task("yes").xcoms["run_page_url"].endswith(f"/run/{real['yes'].run_id}")
    assert (len(workspace.received(RUN_NOW)), workspace.received(CANCEL)) == (1, [])


@pytest.mark.parametrize("deferrable", [True, False])
def test_each_clear_makes_one_repair_with_the_runs_parameters(workspace, deferrable):
    workspace.script("eu", attempts=["failed", "success"])
    workspace.script("us", attempts=["failed", "failed", "success"])
    given = {"parameters": {"day": "mon"}, "conf": {"day": "tue"}, "deferrable": deferrable}
    run = mirrored(workspace, *TWO_BRANCHES, **given)
    for cleared, state in (
        ({"only_failed": True}, "failed"),
        ({"task_ids": ["us"], "downstream": True}, "success"),
        ({"task_ids": ["publish"], "downstream": True}, "success"),
    ):
        run = workspace.clear(run, **cleared)
        assert (run.state, watchers(run)) == (state, shown_by(workspace))
    assert repaired(workspace) == [
        ["eu", "merge", "publish", "us"],
        ["alert", "merge", "publish", "us"],
        ["publish"],
    ]
    assert {request["job_parameters"]["day"] for request in workspace.received(REPAIR)} == {"tue"}
    assert len(workspace.runs()) == 1


def test_clearing_the_start_makes_a_new_run(workspace):
    run = workspace.clear(mirrored(workspace, *TWO_BRANCHES), [START], downstream=True)
    assert (run.state, len(workspace.runs()), repaired(workspace)) == ("success", 2, [])


def test_watchers_of_the_run_before_neither_cancel_the_new_run_nor_hide_its_failure(workspace):
    run = mirrored(workspace, *TWO_BRANCHES)
    workspace.script("publish", attempts=["failed"], seconds=0.5)
    run = workspace.clear(run, [START, END, "lakeflow.exit", "lakeflow.result"])
    assert (run.state, run.states["publish"], workspace.received(CANCEL)) == ("failed", "success", [])


def test_a_repair_made_in_the_workspace_is_shown_and_not_made_again(workspace):
    workspace.script("eu", attempts=["failed", "success"])
    run = mirrored(workspace, *TWO_BRANCHES)
    workspace.call(
        "POST 2.1/jobs/runs/repair", run_id=workspace.runs()[0].run_id, rerun_all_failed_tasks=True
    )
    run = workspace.clear(run, only_failed=True)
    assert (run.state, workspace.ran().count("eu"), len(workspace.runs()[0].repairs)) == ("success", 2, 1)


def test_a_refused_repair_fails_the_task_and_the_next_clear_asks_again(workspace):
    workspace.script("a", attempts=["failed", "success"])
    run = mirrored(workspace, task("a"), task("b", "a", run_if="ALL_DONE"))
    workspace.fault(REPAIR, status=400)
    run = workspace.clear(run, ["a"], downstream=True)
    assert (run.state, repaired(workspace)) == ("failed", [["a", "b"]])
    assert all("cannot be repaired now" in run.task(key).log for key in "ab")
    assert (workspace.clear(run, only_failed=True).state, workspace.ran()) == ("success", [*"abab"])


def test_the_start_alone_launches_nothing_once_the_end_has_finished(workspace):
    run = workspace.clear(mirrored(workspace, task("a"), task("b")), [START])
    assert (len(workspace.runs()), "with downstream" in run.task(START).log) == (1, True)


def test_a_large_job_starts_its_watchers_on_a_worker():
    sizes = (200, 201)
    sources = (dag_source(job(*(task(f"t{n}") for n in range(size))), mode="mirror") for size in sizes)
    assert [source.count("start_from_trigger=False") for source in sources] == [0, 201]


def test_a_watcher_that_starts_on_a_worker_leaves_the_looking_to_the_triggerer(workspace):
    more = "for each in (a, b):\n    each.start_from_trigger, each.start_trigger_args = False, None\n"
    run = mirrored(workspace, task("a"), task("b", "a"), more=more)
    assert (run.state, watchers(run)) == ("success", shown_by(workspace))
    assert run.order == [START, "a", "b", END]


@pytest.mark.parametrize(
    ("saved", "fails", "state", "said"),
    [
        ((task("a"), task("b", "a"), task("new")), "new", "failed", "has gained new"),
        ((task("a"), task("b", "a"), task("new", "b", run_if="ALL_DONE")), "b", "success", "has gained new"),
        ((task("b"), task("new")), "a", "success", "has lost a"),
    ],
    ids=["a new task fails", "a new task follows a failed leaf", "a task is gone"],
)
def test_a_dag_that_is_out_of_date_ends_as_lakeflows_run_did(workspace, saved, fails, state, said):
    workspace.script(fails, attempts=["failed"])
    run = mirrored(workspace, task("a"), task("b", "a"), saved=saved)
    assert (run.state, said in run.task(END).log) == (state, True)


def test_only_leaves_the_other_tasks_skipped_and_a_clear_does_not_run_them(workspace):
    workspace.script("a", attempts=["failed", "success"])
    chain = task("a"), task("b", "a"), task("c", "b")
    run = mirrored(workspace, *chain, conf={"only": "a,c"})
    assert watchers(run) == shown_by(workspace) == {"a": "failed", "b": "skipped", "c": "success"}
    run = workspace.clear(run, ["a"], downstream=True)
    assert (run.state, repaired(workspace)) == ("success", [["a", "c"]])


@pytest.mark.versions
def test_a_failure_alerts_once_and_other_tasks_can_follow_any_watcher(workspace, tmp_path):
    workspace.script("eu", attempts=["failed"])
    more = f"""
def note(context):
    with open({str(tmp_path / "said")!r}, "a") as said:
        print(context["ti"].task_id, file=said)

from airflow_lakeflow.version_compat import AIRFLOW_3
from airflow_lakeflow.operators.gate import LakeflowGate
for each in (eu, us, merge, publish):
    each.on_failure_callback = each.on_success_callback = [note] if AIRFLOW_3 else note
us >> LakeflowGate(task_id="mine.own", dag=dag)
"""
    run = mirrored(workspace, *TWO_BRANCHES, more=more)
    assert sorted((tmp_path / "said").read_text().split()) == ["eu", "us"]
    assert (run.state, run.states["mine.own"]) == ("failed", "success")


@pytest.mark.versions
def test_beside_a_users_own_task_a_leaf_that_fails_after_the_end_turns_the_run_red(workspace):
    workspace.script("b", attempts=["success", "failed"])
    more = "from airflow_lakeflow.equivalence.embedded.inside.compat import standard_operators\n"
    more += "a >> standard_operators('empty').EmptyOperator(task_id='mine.own', dag=dag)\n"
    run = workspace.clear(mirrored(workspace, task("a"), task("b", "a"), more=more), ["b"])
    assert (run.states["b"], run.states[END], run.state) == ("failed", "success", "failed")


def test_a_job_of_one_task_is_run_again_as_it_cannot_be_repaired(workspace):
    workspace.script("a", attempts=["failed"])
    run = mirrored(workspace, task("a"))
    workspace.script("a")
    run = workspace.clear(run, only_failed=True)
    assert (run.state, watchers(run), len(workspace.runs())) == ("success", {"a": "success"}, 2)


def test_a_run_that_lakeflow_skips_is_red(workspace):
    workspace.script("a", seconds=600)
    workspace.start_run(workspace.add_job(job(task("a"), task("b", "a")).settings))
    run = workspace.run(job(task("a"), task("b", "a")), mode="mirror")
    assert (run.state, workspace.runs()[1].state) == ("failed", State.MAXIMUM_CONCURRENT_RUNS_REACHED)
    assert "success" not in run.states.values()
    assert f"Clear {START} with downstream." in run.task(END).log


def test_the_check_names_the_reading_and_a_disagreement_leaves_the_result_alone(workspace):
    tasks = condition("c"), task("x", "c:false"), task("s"), task("both", "x", "s")
    assert "shows the documented reading" in mirrored(workspace, *tasks).task(END).log

    def without_rules(request):
        found = workspace.call("GET 2.1/jobs/runs/get", **request.args)
        for entry in found["tasks"]:
            entry["run_if"] = "ALL_FAILED" if entry["task_key"] == "both" else entry["run_if"]
        return found

    workspace.route("GET 2.2/jobs/runs/get", without_rules)
    run = workspace.run(job(*tasks), mode="mirror")
    assert (run.state, "disagreement. both: the run has SUCCESS" in run.task(END).log) == ("success", True)
