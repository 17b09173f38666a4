"""`compare`: a job in Lakeflow against a DAG in Airflow."""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.equivalence.comparison import Comparison
from airflow_lakeflow.equivalence.coverage import compare_graph, compare_plan, shape_differences
from airflow_lakeflow.equivalence.model.graph import Subject, naive_graph, plan_graph
from airflow_lakeflow.equivalence.model.lakeflow_side import Flow
from airflow_lakeflow.equivalence.result import (
    DAG,
    NAIVE,
    TRANSLATION,
    Coverage,
    Difference,
    Kind,
    SideBySide,
)
from airflow_lakeflow.equivalence.search.witnesses import ScenarioWriter
from airflow_lakeflow.errors import InputError
from airflow_lakeflow.findings import Finding, Level
from airflow_lakeflow.semantics.readings import reading_dependent
from airflow_lakeflow.semantics.states import Reading
from airflow_lakeflow.spec.loading import load_jobs
from airflow_lakeflow.spec.model import Job
from airflow_lakeflow.translate.findings import reading_findings
from airflow_lakeflow.translate.options import Backend, Mode, Options
from airflow_lakeflow.translate.plan import Plan, safe_id
from airflow_lakeflow.translate.planner import plan_job

if TYPE_CHECKING:
    from airflow_lakeflow.engine.scenarios.reader import ScenarioLike
    from airflow_lakeflow.equivalence.embedded.client import EmbeddedAirflow
    from airflow_lakeflow.equivalence.playback.mirror import Stage

MAX_ACTED_OUT = 10
"""How many of a job's differences are run side by side, first-hand ones first."""


def compare(
    job: Job | str | Path,
    scenario: ScenarioLike = None,
    *,
    scenarios: Mapping[str, ScenarioLike] = {},
    dag: str | Path | None = None,
    dag_id: str | None = None,
    task_map: Mapping[str, str] = {},
    naive: bool = False,
    real: bool = False,
    excluded: Reading | str | None = None,
    backend: Backend | str | None = None,
    options: Options | None = None,
    plan: Plan | None = None,
    seed: int = 0,
    act_out: bool = False,
    airflow: EmbeddedAirflow | None = None,
    stage: Stage | None = None,
) -> Comparison:
    """Compare a job with its translation, over every scenario or the given ones. The result is true if equal.

    :param job: the job, or a spec that holds one job.
    :param scenario: run only this scenario, side by side.
    :param scenarios: several such scenarios, by name.
    :param dag: check this DAG file in place of the translation. It is imported; its tasks are never run.
    :param dag_id: the DAG to check, where the file has several.
    :param task_map: Lakeflow keys to the DAG's task ids, where they differ. `{task_id: ""}` marks a helper.
    :param naive: check the same-name mapping: in place of the translation, or beside it in a scenario.
    :param real: run scenarios in real Airflow, or confirm the differences there.
    :param excluded: the reading of Excluded; `documented` by default.
    :param backend: whose translation to check. By default that of `options`, or the local one, which has the
        same wiring, for a job that cannot go to Databricks as it is.
    :param options: the choices that the translation is made with.
    :param plan: the translation, if it has been made already.
    :param seed: for the sample, where there are too many scenarios to try.
    :param act_out: also run the first differences side by side, as `real` does, but in the model.
    :param airflow: an embedded Airflow to share between calls. Otherwise one is started if it is needed.
    :param stage: with `real`, the workspace for a mirror DAG's own operators: `testing.stage.standin_stage`.
        Without one, real Airflow runs the DAG's edges and rules, and its watchers are only acted out.
    """
    if not isinstance(job, Job):
        job = load_jobs(job).one()
    options = options or Options()
    reading = excluded or options.excluded or Reading.DOCUMENTED
    named: dict[str, Any] = {"excluded": reading, "backend": backend or options.backend}
    options = replace(options, **named)
    scenarios = scenarios if scenario is None else {"scenario": scenario, **scenarios}
    if (dag is None and (dag_id or task_map)) or (dag and naive and not scenarios):
        raise InputError.of(
            "bad-option", "--dag-id and --map need --dag, which goes with --naive only in a scenario."
        )
    with ExitStack() as stack:
        if airflow is None and (real or dag):
            airflow = stack.enter_context(embedded_airflow())
        work = _Work(Flow(job, options), airflow if real else None, stage)
        if dag and airflow:
            work.read_dag(airflow, Path(dag), dag_id, task_map)
        if scenarios:
            return work.play(scenarios, naive)
        return work.cover(None if dag or naive else work.plan(plan, any_backend=not backend), seed, act_out)


def embedded_airflow() -> EmbeddedAirflow:
    """An embedded Airflow that knows the few settings that shape a DAG as its file is read."""
    from airflow_lakeflow.equivalence.embedded.client import EmbeddedAirflow

    kept = ("AIRFLOW_VAR_", "AIRFLOW__CORE__DEFAULT_TASK_RETRIES", "AIRFLOW__CORE__PLUGINS_FOLDER")
    return EmbeddedAirflow({name: value for name, value in os.environ.items() if name.startswith(kept)})


class _Work:
    """One comparison. `real` is the Airflow to run scenarios in, if that was asked for."""

    def __init__(self, flow: Flow, real: EmbeddedAirflow | None, stage: Stage | None) -> None:
        self.flow, self.real, self.stage = flow, real, stage
        self.dag: Subject | None = None
        self.calendar: list[Difference] = []
        dependent = reading_dependent(flow.job, flow.selection)
        self.findings = list(reading_findings(flow.job, dependent, flow.reading))

    def read_dag(
        self, airflow: EmbeddedAirflow, file: Path, dag_id: str | None, named: Mapping[str, str]
    ) -> None:
        from airflow_lakeflow.equivalence.user_dags.schedule import compare_calendars
        from airflow_lakeflow.equivalence.user_dags.to_graph import DagGraph

        facts = airflow.call(
            "describe", file=file.absolute(), dag_id=dag_id, likely_id=safe_id(self.flow.job.key)
        )
        read = DagGraph(self.flow, facts, named, file)
        self.dag = Subject(DAG, read.graph)
        self.findings += read.findings
        if read.graph.is_mirror:
            # The mode decides which triggers the DAG is to take over.
            options = replace(self.flow.options, mode=Mode.MIRROR, backend=Backend.DATABRICKS)
            self.flow = Flow(self.flow.job, options)
        for found in compare_calendars(
            self.flow, facts, lambda at: airflow.call("fire_times", dag_id=facts.dag_id, probes=at)
        ):
            if isinstance(found, Finding):
                self.findings.append(found)
            else:
                self.calendar.append(found._replace(subject=DAG))

    def plan(self, given: Plan | None, *, any_backend: bool) -> Plan:
        job, options = self.flow.job, self.flow.options
        plan = given or plan_job(job, options)
        # Mirror mode has no local backend.
        if (
            plan.verdict is Level.BLOCKED
            and any_backend
            and not options.strict
            and options.mode is not Mode.MIRROR
        ):
            local = self._translation().plan
            if local and local.verdict is not Level.BLOCKED:
                codes = ", ".join(
                    sorted({each.code for each in plan.findings if each.level is Level.BLOCKED})
                )
                message = f"`translate` blocks it for Databricks ({codes}), so the local backend is compared."
                self.findings.append(job.finding("compared-locally", Level.EXACT, message))
                return local
        return plan

    def cover(self, plan: Plan | None, seed: int, act_out: bool) -> Comparison:
        """Compare with the plan. Without one, with the DAG that was read, or else the same-name mapping."""
        flow = self.flow
        subject = None
        if plan:
            comparison = compare_plan(flow.job, plan, flow.options)
        else:
            subject = self.dag or Subject(NAIVE, naive_graph(flow))
            comparison = compare_graph(flow, subject.graph, subject.name, seed)
        if (self.real or act_out) and comparison.coverage is not Coverage.NONE:
            self._act_out(comparison, subject or self._translation())
        comparison.differences += self.calendar
        # No reading of Excluded goes into a mirror DAG's structure.
        unused = "excluded-reading" if comparison.coverage is Coverage.STRUCTURAL else None
        comparison.findings += [finding for finding in self.findings if finding.code != unused]
        return comparison

    def play(self, scenarios: Mapping[str, ScenarioLike], naive: bool) -> Comparison:
        from airflow_lakeflow.engine.scenarios.reader import read_scenario
        from airflow_lakeflow.equivalence.playback.side_by_side import play

        flow = self.flow
        scripts = {name: read_scenario(scenario, flow.job) for name, scenario in scenarios.items()}
        subject = self.dag or self._translation()
        if subject.plan and subject.plan.verdict is Level.BLOCKED:
            return compare_plan(flow.job, subject.plan)
        subjects = [subject, Subject(NAIVE, naive_graph(flow))] if naive else [subject]
        runs = [play(flow, subjects, script, name, self.real, self.stage) for name, script in scripts.items()]
        found = [
            *shape_differences(flow, subject.graph, subject.name),
            *(each for run in runs for each in run.differences),
        ]
        graphs = {each.name: each.graph for each in subjects}
        return Comparison(
            flow.job.key, subject.name, Coverage.SCRIPTED, len(runs), found, self.findings, runs, graphs
        )

    def _translation(self) -> Subject:
        """Only the local backend follows a scenario, with the same wiring. A mirror follows its workspace."""
        job, options = self.flow.job, self.flow.options
        # Airflow 3.4.1's in-process API fails XCom pushes in a DAG whose id is not ASCII.
        dag_id = safe_id(job.key.encode("ascii", "replace").decode())
        if options.mode is Mode.MIRROR:
            plan = plan_job(job, options, dag_id=dag_id)
            if not (graph := plan_graph(plan)).whole_job:
                return Subject(TRANSLATION, graph, plan)
            options = replace(options, mode=Mode.JOB)  # A job of one task has no watcher.
        plan = plan_job(job, replace(options, backend=Backend.LOCAL), dag_id=dag_id)
        return Subject(TRANSLATION, plan_graph(plan), plan)

    def _act_out(self, comparison: Comparison, subject: Subject) -> None:
        """Run the scenarios of the first differences. With none, run the one in which nothing fails."""
        differences = comparison.differences
        scripted = [index for index, each in enumerate(differences) if each.scenario]
        for index in scripted[:MAX_ACTED_OUT]:
            run = self._run(comparison, subject, differences[index].scenario, f"difference {index + 1}")
            if run and self.real:
                differences[index] = differences[index]._replace(confirmed=_shows(run, differences[index]))
        if not scripted:
            run = self._run(comparison, subject, ScenarioWriter(self.flow).write(()), "nothing fails")
            differences += run.differences if run and self.real else ()
        comparison.graphs = {subject.name: subject.graph}

    def _run(
        self, comparison: Comparison, subject: Subject, data: Mapping[str, Any], name: str
    ) -> SideBySide | None:
        from airflow_lakeflow.engine.scenarios.model import Scenario
        from airflow_lakeflow.equivalence.playback.side_by_side import UnplayableError, play

        scenario = Scenario.model_validate(data)
        for earlier in comparison.runs:
            if earlier.scenario == scenario.to_data():
                return earlier
        try:
            comparison.runs.append(play(self.flow, [subject], scenario, name, self.real, self.stage))
        except UnplayableError:
            return None
        return comparison.runs[-1]


def _shows(run: SideBySide, difference: Difference) -> bool:
    """A run may show a task starting before another task than the search named."""
    alike = (each for each in run.differences if (each.kind, each.task) == (difference.kind, difference.task))
    return any(each.kind is Kind.ORDER or each.airflow == difference.airflow for each in alike)
