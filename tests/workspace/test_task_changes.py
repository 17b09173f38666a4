import json

from airflow_lakeflow.workspace.task_changes import TaskChanges


def entry(key, run_id, life_cycle, result=None, **fields):
    state = {"life_cycle_state": life_cycle, "result_state": result}
    return {"task_key": key, "run_id": run_id, "state": state, **fields}


def test_each_change_is_told_once_in_the_order_in_which_it_came():
    changes, waiting = TaskChanges(), entry("b", 2, "BLOCKED")
    going = {"tasks": [waiting, entry("a", 1, "RUNNING", start_time=10)]}
    assert (changes.lines(going), changes.lines(going)) == (["Task a is RUNNING."], [])
    retry = entry("a", 3, "PENDING", start_time=30, attempt_number=1)
    failed = entry("a", 1, "TERMINATED", "FAILED", start_time=10, end_time=20)
    assert changes.lines({"tasks": [retry, waiting, failed]}) == [
        "Task a ended FAILED.",
        "Task a (attempt 2) is PENDING.",
    ]
    assert changes.lines({}) == []


def test_a_recorded_run_is_told_with_its_own_states_and_messages(test_data):
    run = json.loads((test_data / "recorded-runs/probe_upstream_failed.json").read_text())["run"]
    lines = TaskChanges().lines(run)
    assert len(lines) == len(run["tasks"]) > 1
    for each in run["tasks"]:
        ending = f"ended {each['state']['result_state']}. {each['state']['state_message']}".rstrip()
        assert any(line.startswith(f"Task {each['task_key']} ") and line.endswith(ending) for line in lines)
