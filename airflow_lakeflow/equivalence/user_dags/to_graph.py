"""Someone's DAG as a graph, with a finding for all that the graph leaves out or takes on trust."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from airflow_lakeflow.contract import Role
from airflow_lakeflow.equivalence.model.graph import Graph, Vertex, end_vertex, mirror_vertex
from airflow_lakeflow.equivalence.model.lakeflow_side import Flow
from airflow_lakeflow.equivalence.user_dags.facts import DagFacts, OperatorFacts, Sort
from airflow_lakeflow.equivalence.user_dags.matching import HELPER, WHOLE_JOB, match, other_job
from airflow_lakeflow.findings import Finding, Level, Location
from airflow_lakeflow.graphs import closure
from airflow_lakeflow.semantics.retries import retry_policy

_OUTCOMES = ("true", "false")
_SKIPPERS = (Sort.BRANCH, Sort.SHORT_CIRCUIT)


class DagGraph:
    """Reads a DAG against a job. The results are `graph` and `findings`."""

    def __init__(self, flow: Flow, dag: DagFacts, named: Mapping[str, str], file: Path) -> None:
        self._flow, self._job, self._file = flow, flow.job, file
        self._keys = match(flow.job, dag, named)
        if WHOLE_JOB in self._keys.values():
            self._keys = {task_id: key for task_id, key in self._keys.items() if key in (WHOLE_JOB, HELPER)}
        self._children: dict[str, list[str]] = {task.id: [] for task in dag.tasks}
        for task in dag.tasks:
            for parent in task.upstream:
                self._children[parent].append(task.id)
        self.findings: list[Finding] = []
        for obstacle in dag.obstacles:
            self._not_modelled(f"The DAG {obstacle}.")
        for task in dag.tasks:
            for obstacle in dict.fromkeys((*task.obstacles, *self._obstacles(task))):
                self._not_modelled(f"`{task.id}` ({task.operator}) {obstacle}.", task)
        self.graph = Graph(map(self._vertex, dag.tasks))

    def _not_modelled(self, fact: str, task: OperatorFacts | None = None) -> None:
        self._report("not-modelled", Level.BLOCKED, f"{fact} The comparison does not cover that.", task)

    def _report(self, code: str, level: Level, message: str, task: OperatorFacts | None) -> None:
        key = self._keys.get(task.id) if task else None
        key = key if key in self._job.by_key else None
        self.findings.append(Finding(code, level, message, self._job.key, key, Location(str(self._file))))

    def _obstacles(self, task: OperatorFacts) -> Iterator[str]:
        key = self._keys.get(task.id)
        own = self._job.by_key.get(key or "")
        if task.sort in _SKIPPERS and not (own and own.is_condition and not task.mapped):
            yield "skips other tasks, and matches no if/else task (name its match with --map KEY=TASK_ID)"
        elif key is None and (other := other_job(task, self._job)):
            yield f"starts another job, {other!r} (if that is this one, give --map {self._job.key}={task.id})"
        elif key is None and task.sort is not Sort.EMPTY:
            ways_out = f"--map KEY={task.id} names its match, --map {task.id}= says that it never fails"
            yield f"matches no task of the job ({ways_out})"
        elif task.mapped and not (own and own.nested):
            yield "is mapped, and matches no for each task"
        if "only" in task.details:
            yield from self._launch_obstacles(task)
        written = task.details.get("condition") or {}
        if own and written != {name: own.body.get(name, "") for name in written}:
            yield "tests something else than the job's if/else does"

    def _launch_obstacles(self, task: OperatorFacts) -> Iterator[str]:
        if other := other_job(task, self._job):
            yield f"starts another job, {other!r}"
        if set(task.details["only"]) != set(self._flow.options.only):
            yield "selects other tasks than --only does"

    def _vertex(self, task: OperatorFacts) -> Vertex:
        key = task.details.get("task_key")
        if task.id in self._keys and (
            vertex := mirror_vertex(task.operator, task.id, task.upstream, task.trigger_rule, key)
        ):
            return vertex
        if task.details.get("role") == Role.END:
            return end_vertex(task.id, task.upstream)
        key = self._keys.get(task.id)
        vertex = Vertex(
            task.id, Role.GATE if task.sort is Sort.EMPTY else Role.STEP, task.upstream, task.trigger_rule
        )
        if not key:
            return vertex
        foreign = task.sort not in (Sort.OURS, Sort.OUR_JOB)
        vertex = vertex._replace(role=Role.TASK, retries=task.retries, foreign=foreign)
        if key == WHOLE_JOB:
            return vertex
        own = self._job.by_key[key]
        vertex = vertex._replace(task_key=key, inner_retries=self._inner_retries(task))
        if task.sort is Sort.OURS:
            role = Role(task.details["role"])
            return vertex._replace(role=role, outcome=task.details["outcome"], items_from=task.items_from)
        if task.mapped and own.nested:
            return vertex._replace(role=Role.ITERATION, items_from=task.items_from)
        if own.is_condition:
            return vertex._replace(role=Role.CONDITION, skips=self._skips(task, key))
        return vertex

    def _inner_retries(self, task: OperatorFacts) -> int:
        if task.submits is None:
            return 0
        written = str(task.submits.get("max_retries", 0))
        if not written.removeprefix("-").isdecimal():
            self._not_modelled(f"`{task.id}` submits max_retries {written!r}, which is not a number.", task)
            return 0
        names = ("min_retry_interval_millis", "timeout_seconds")
        settings = {name: value for name, value in task.submits.items() if name not in names}
        return retry_policy(
            {**settings, "max_retries": int(written)}, self._flow.options.serverless_retries
        ).retries

    def _skips(self, task: OperatorFacts, key: str) -> dict[str, tuple[str, ...]]:
        """What a branch operator skips. Its callable is never run, so the job tells which way it goes."""
        children = self._children[task.id]
        if task.sort not in _SKIPPERS or task.mapped or not children:
            return {}
        follows = self._follows(task, key)
        if task.sort is Sort.SHORT_CIRCUIT:
            stops = "true" if len(follows["false"]) > len(follows["true"]) else "false"
            everything = task.details["ignore_downstream_trigger_rules"]
            skips = {stops: tuple(sorted(self._below(children) if everything else children))}
            words = f"stops when `{key}` is {stops}"
        else:
            # Airflow spares a child that is also downstream of one that is followed.
            skips = {side: tuple(sorted(set(children) - self._below(follows[side]))) for side in _OUTCOMES}
            ways = (
                f"{', '.join(f'`{each}`' for each in follows[side]) or 'nothing'} when {side}"
                for side in _OUTCOMES
            )
            words = f"follows {' and '.join(ways)}"
        message = f"`{task.id}` is not run, and is taken to mean what the job does: it {words}."
        self._report("branch-assumed", Level.EXACT, message, task)
        return skips

    def _follows(self, task: OperatorFacts, key: str) -> dict[str, list[str]]:
        children = self._children[task.id]
        wanted = {child: self._outcomes_wanted(child, key) for child in children}
        follows = {side: [child for child in children if side in wanted[child]] for side in _OUTCOMES}
        written = [task.details.get(f"follow_task_ids_if_{side}") for side in _OUTCOMES]
        if written == [None, None]:
            # An outcome that no task of the job waits for takes the paths that are left.
            return {side: follows[side] or [c for c in children if not wanted[c]] for side in _OUTCOMES}
        sides = [
            [c for c in children if c in ([ids] if isinstance(ids, str) else ids or ())] for ids in written
        ]
        # The operator's test may be the opposite of the job's.
        ways = (dict(zip(_OUTCOMES, order, strict=True)) for order in (sides, sides[::-1]))
        return max(ways, key=lambda way: sum(child in follows[side] for side in way for child in way[side]))

    def _outcomes_wanted(self, child: str, key: str) -> set[str]:
        """The outcomes of an if/else that the first Lakeflow tasks from a child on depend on."""
        reached = closure([child], lambda each: () if self._keys.get(each) else self._children[each])
        tasks = filter(None, (self._job.by_key.get(self._keys.get(each, "")) for each in reached))
        edges = (edge for task in tasks for edge in task.depends_on if edge.task_key == key)
        return {side for edge in edges for side in _OUTCOMES if edge.outcome in (side, None)}

    def _below(self, task_ids: Iterable[str]) -> set[str]:
        return closure(task_ids, self._children.__getitem__)
