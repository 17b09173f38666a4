"""Airflow's own `TriggerRuleDep` on a serialized DAG, without a database: thousands of decisions a second.

It feeds stub task instances to private interfaces, which is why only tests use it.
"""

import heapq
import itertools
import random
from functools import cache
from typing import NamedTuple

from airflow.models.dagrun import DagRun
from airflow.ti_deps.dep_context import DepContext
from airflow.ti_deps.deps.trigger_rule_dep import TR, TriggerRuleDep
from airflow.utils.state import TaskInstanceState

from airflow_lakeflow.equivalence.embedded.inside.compat import scheduler_dag
from airflow_lakeflow.version_compat import DAG, BaseOperator

# Airflow 2 has two more names, which operators replace with their synonyms.
RULES = sorted({rule.value for rule in TR} - {"dummy", "none_failed_or_skipped"})
RUNS = "runs"


class _Instance:
    map_index = region_index = -1
    dag_id = run_id = "stub"

    def __init__(self, task, state=None):
        self.task, self.task_id, self.state = task, task.task_id, state and TaskInstanceState(state)

    def get_dagrun(self, session=None):
        return None

    def set_state(self, state, session=None):
        self.state = state
        return True


class _Context(DepContext):
    def has_regions(self, ti, session=None):
        return False


class _Counts(list):
    """Stands in for the session, which is only asked how many instances each upstream has."""

    def execute(self, query):
        return self

    def all(self):
        return self


def _decide(task, instances):
    """`instances` has, for each upstream task id, the state of each of its instances."""
    finished = [
        _Instance(task.dag.task_dict[task_id], state)
        for task_id in task.upstream_task_ids
        for state in instances[task_id]
        if state
    ]
    ti = _Instance(task)
    statuses = TriggerRuleDep()._get_dep_statuses(
        ti=ti,
        session=_Counts((task_id, len(instances[task_id])) for task_id in task.upstream_task_ids),
        dep_context=_Context(flag_upstream_failed=True, finished_tis=finished),
    )
    passed = all([status.passed for status in statuses])  # noqa: C419 (the marks are made on the way)
    return ti.state.value if ti.state else RUNS if passed else None


@cache
def _join(rule, count):
    with DAG("cell", schedule=None) as dag:
        join = BaseOperator(task_id="join", trigger_rule=rule)
        join.set_upstream([BaseOperator(task_id=f"u{index}") for index in range(count)])
    return scheduler_dag(dag).task_dict["join"]


def decide(rule, upstream_states):
    """One cell: "runs", "skipped", "upstream_failed", or None to wait. An unfinished upstream is None."""
    instances = {f"u{index}": [state] for index, state in enumerate(upstream_states)}
    return _decide(_join(rule, len(instances)), instances)


class SteppedRun(NamedTuple):
    state: str
    states: dict
    """By task id. A mapped task that ran has a list."""
    events: list
    """("start", task id) and ("end", task id), in order. A task that is only marked has an end alone."""

    def started_before_end_of(self, task_id, other):
        start = ("start", task_id)
        return start in self.events and self.events.index(start) < self.events.index(("end", other))


class SteppedDag:
    """A DAG, serialized and read back once, to be run many times."""

    def __init__(self, dag):
        self.tasks = scheduler_dag(dag).task_dict

    def run(self, outcome, seed=0):
        """Step a run in a random order of events.

        `outcome(task_id, states)` is called when a task starts, gates too, and gives its end state. For a
        mapped task it may give a list, with one state per instance; an empty list skips the task.
        """
        return _Stepper(self.tasks, outcome, random.Random(seed)).finish()


class _Stepper:
    def __init__(self, tasks, outcome, chance):
        self.tasks, self.outcome, self.chance = tasks, outcome, chance
        self.instances = {task_id: [None] for task_id in tasks}
        self.states, self.events, self.queue, self.now, self.tickets = {}, [], [], 0, itertools.count()

    def finish(self):
        for task_id in sorted(self.tasks):
            self.later(0.01, self.consider, task_id)
        while self.queue:
            self.now, _, action, arguments = heapq.heappop(self.queue)
            action(*arguments)
        assert self.states.keys() == self.tasks.keys(), "Some tasks were never decided"
        stubs = [
            _Instance(self.tasks[key], state) for key, states in self.instances.items() for state in states
        ]
        leaves = DagRun._tis_for_dagrun_state(None, dag=stubs[0].task.dag, tis=stubs)
        failed = {leaf.state for leaf in leaves} & {"failed", "upstream_failed"}
        return SteppedRun("failed" if failed else "success", self.states, self.events)

    def later(self, spread, action, *arguments):
        # A long tail, so that one task often outlasts whole chains of others.
        moment = self.now + spread * self.chance.lognormvariate(0, 2)
        heapq.heappush(self.queue, (moment, next(self.tickets), action, arguments))

    def consider(self, task_id):
        decision = None if task_id in self.states else _decide(self.tasks[task_id], self.instances)
        if decision == RUNS:
            self.events.append(("start", task_id))
            result = self.states[task_id] = self.outcome(task_id, self.states) or "skipped"
            ends = [result] if isinstance(result, str) else result
            self.instances[task_id] = [None] * len(ends)
            for index, state in enumerate(ends):
                self.later(1, self.end, task_id, index, state)
        elif decision:
            self.states[task_id] = decision
            self.end(task_id, 0, decision)

    def end(self, task_id, index, state):
        self.instances[task_id][index] = state
        if all(self.instances[task_id]):
            self.events.append(("end", task_id))
        for downstream in sorted(self.tasks[task_id].downstream_task_ids):
            self.later(0.1, self.consider, downstream)
