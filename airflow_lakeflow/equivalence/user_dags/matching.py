"""Which task of someone's DAG stands for which Lakeflow task."""

from collections.abc import Mapping

from airflow_lakeflow.contract import NO_RUNS, Role, part_id
from airflow_lakeflow.equivalence.user_dags.facts import DagFacts, OperatorFacts, Sort
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.spec.model import Job
from airflow_lakeflow.wording import suggest

WHOLE_JOB, HELPER = "<job>", ""
"""In place of a key: the task runs the whole job, or does no work of the job's and never fails."""


def match(job: Job, dag: DagFacts, named: Mapping[str, str]) -> dict[str, str]:
    """The Lakeflow key of each task id that has one. `named` is what the user said, either way round."""
    keys = _named(job, dag, named)
    outer = {task.nested.task_key: task.task_key for task in job.tasks if task.nested}
    ours = [task for task in dag.tasks if task.sort is Sort.OURS and task.id not in keys]
    # Of several jobs in one DAG, only this one's tasks count.
    ours = [task for task in ours if task.details["job"] == job.key] or ours
    conditions = {
        part_id(task.id, way): task.details["task_key"] for task in ours for way in ("true", "false")
    }
    for task in ours:
        key, role = task.details["task_key"], Role(task.details["role"])
        key = outer.get(key, key) if role is Role.ITERATION else key
        key = conditions.get(task.id, key) if role is Role.OUTCOME else key
        # A watcher of a task that the job lacks is a difference, and is not left out of the model.
        stray = role is Role.MIRROR and key not in job.by_key
        if role in (Role.STEP, Role.END) or task.label == NO_RUNS or stray:
            keys[task.id] = HELPER
        elif key in job.by_key:
            keys[task.id] = key
    for names in (lambda task: task.id, lambda task: task.label, lambda task: outer.get(task.label, "")):
        free = job.by_key.keys() - keys.values()
        found: dict[str, list[str]] = {}
        for task in dag.tasks:
            if task.id not in keys and task.sort is not Sort.OURS and names(task) in free:
                found.setdefault(names(task), []).append(task.id)
        keys |= {ids[0]: key for key, ids in found.items() if len(ids) == 1}
    return _with_whole_job(job, dag, keys)


def _with_whole_job(job: Job, dag: DagFacts, keys: dict[str, str]) -> dict[str, str]:
    """If one task runs the whole job, say so, even where it is named like one of the job's tasks."""
    runners = [task for task in dag.tasks if task.sort in (Sort.OUR_JOB, Sort.RUN_NOW)]
    unnamed = [task for task in runners if task.id not in keys and not other_job(task, job)]
    runners = [task for task in runners if _names_the_job(task, job)] or unnamed
    others = {key for task_id, key in keys.items() if not runners or task_id != runners[0].id} - {HELPER}
    return {**keys, runners[0].id: WHOLE_JOB} if len(runners) == 1 and not others else keys


def _names_the_job(task: OperatorFacts, job: Job) -> bool:
    details = task.details
    same_id = job.job_id is not None and str(details.get("job_id")) == str(job.job_id)
    return same_id or details.get("job_name") == job.name or details.get("job") == job.key


def other_job(task: OperatorFacts, job: Job) -> str | None:
    """The name or id that a run-now operator gives, where it is plainly not this job's."""
    for name, own in (("job_name", job.name), ("job_id", job.job_id)):
        given = task.details.get(name)
        if isinstance(given, str | int) and own and "{{" not in str(given) and str(given) != str(own):
            return str(given)
    return None


def _named(job: Job, dag: DagFacts, named: Mapping[str, str]) -> dict[str, str]:
    ids = {task.id for task in dag.tasks}
    known = {job.key: WHOLE_JOB, HELPER: HELPER} | {key: key for key in job.by_key}
    keys: dict[str, str] = {}
    for left, right in named.items():
        key, task_id = (left, right) if left in known and right in ids else (right, left)
        if key not in known or task_id not in ids:
            wrong, among = (right, ids) if left in known else (left, {*ids, *known})
            wrong, among = (right, set(known)) if left in ids and left not in known else (wrong, among)
            problem = f"--map {left}={right}: there is no such task as {wrong!r}.{suggest(wrong, among)}"
            raise InputError.of("bad-option", f"{problem} Give KEY=TASK_ID.")
        if task_id in keys or (key and known[key] in keys.values()):
            raise InputError.of("bad-option", f"--map {left}={right} names a task that is already mapped.")
        keys[task_id] = known[key]
    if WHOLE_JOB in keys.values() and set(keys.values()) - {WHOLE_JOB, HELPER}:
        raise InputError.of("bad-option", "--map names both the whole job and single tasks of it.")
    return keys
