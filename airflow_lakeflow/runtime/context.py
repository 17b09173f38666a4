"""A DAG run seen as a run of a Lakeflow job, from inside one of its tasks."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any

from airflow_lakeflow.contract import RECORD_XCOM, SCENARIO_CONF
from airflow_lakeflow.errors import LakeflowError
from airflow_lakeflow.operators.base import LakeflowOperator
from airflow_lakeflow.operators.config import JobConfig
from airflow_lakeflow.runs.result import Result
from airflow_lakeflow.runtime.records import Record, Records, argument
from airflow_lakeflow.semantics.references.parameters import run_parameters
from airflow_lakeflow.semantics.references.scope import CurrentTask, Iteration, Scope, Trigger
from airflow_lakeflow.semantics.references.values import as_text
from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.version_compat import fail_task
from airflow_lakeflow.wording import suggest

if TYPE_CHECKING:
    from airflow_lakeflow.engine.scenarios.model import Scenario


@contextmanager
def running(operator: LakeflowOperator, context: Any, job: JobConfig | None = None) -> Iterator[RunContext]:
    """Enter a task. What is the user's to fix fails it at once, since a retry would change nothing."""
    try:
        run = RunContext(operator, context, job or operator.job)
        if run.job.backend == "databricks" and SCENARIO_CONF in run.conf:
            fail_task(f"{SCENARIO_CONF} is for the local backend. Nothing was launched on Databricks.")
        yield run
    except LakeflowError as error:
        fail_task(str(error))


def stable_id(*parts: object) -> int:
    """A number to stand for a Lakeflow run id. It fits a double, as real ones do."""
    return int.from_bytes(sha256(repr(parts).encode()).digest()[:6])


class RunContext:
    """The job run that one task instance belongs to."""

    def __init__(self, operator: LakeflowOperator, context: Any, job: JobConfig) -> None:
        self.operator, self.context, self.job = operator, context, job
        self.ti, self.dag_run = context["ti"], context["dag_run"]
        self.conf: Mapping[str, Any] = self.dag_run.conf or {}
        self.repair_count: int = self.dag_run.clear_number or 0
        self.run_id = stable_id(self.ti.dag_id, self.ti.run_id, job.param_prefix)
        self.records = Records(context, job, self.repair_count)
        self.iteration: Iteration | None = None
        self.entered = time.time()

    @property
    def tries(self) -> int:
        """This try's number since the task was last cleared, from 1. A clear moves `max_tries` along."""
        return max(int(self.ti.try_number - (self.ti.max_tries - self.operator.retries)), 1)

    @cached_property
    def scenario(self) -> Scenario | None:
        """The script that stands in for the tasks' code, if the DAG run was given one."""
        if SCENARIO_CONF not in self.conf:
            return None
        from airflow_lakeflow.engine.scenarios.reader import scenario_from_data

        scenario = scenario_from_data(self.conf[SCENARIO_CONF])
        return scenario.jobs.get(self.job.key, scenario)

    @cached_property
    def only(self) -> Sequence[str]:
        """The partial run that the DAG run's conf asks for. The plain key yields to a param of that name."""
        plain = None if "only" in self.context["dag"].params else self.conf.get("only")
        asked = self.conf.get("lakeflow_only", plain) or ()
        return [entry.strip() for entry in (asked.split(",") if isinstance(asked, str) else map(str, asked))]

    @cached_property
    def _triggered(self) -> tuple[Trigger, Mapping[str, str]]:
        from airflow_lakeflow.runtime.schedule.run_trigger import run_trigger

        return run_trigger(self)

    @property
    def trigger(self) -> Trigger:
        """What started the run."""
        start = self.scenario and self.scenario.start_time
        return self._triggered[0]._replace(time=start) if start else self._triggered[0]

    @cached_property
    def overrides(self) -> dict[str, str]:
        """The declared job parameters that this run sets, with their references unresolved."""
        job, params = self.job, self.context["params"]
        found = dict(self._triggered[1])
        found |= {
            name: self.operator.render_template(text, self.context) for name, text in job.overrides.items()
        }
        for name, default in job.parameters.items():
            own = job.param_prefix + name
            # The trigger form sends every param, so a value that equals the default is no override.
            given = (
                as_text(v)
                for v in (self.conf.get(own), self.conf.get(name), params.get(own))
                if v is not None
            )
            if (text := next((text for text in given if text != default), None)) is not None:
                found[name] = text
            elif default and own in self.conf and self.conf[own] is None:
                found[name] = ""  # The form sends null for a field that was emptied.
        found |= self.scenario.parameters if self.scenario else {}
        return {name: as_text(value) for name, value in found.items() if name in job.parameters}

    @cached_property
    def start_time(self) -> datetime:
        """When the job run started. A clear resets the DAG run's start, but a repair keeps Lakeflow's."""
        if self.scenario and self.scenario.start_time:
            return self.scenario.start_time
        if not self.repair_count:
            return self._last_start
        for task in self.records.operators:
            record = self.records.pushed(task.task_id) if argument(task, "role") != "iteration" else None
            if record and record.job_start:
                return datetime.fromisoformat(record.job_start)
        return self.trigger.time

    @cached_property
    def _last_start(self) -> datetime:
        """When the run, or its latest repair, started."""
        from airflow_lakeflow.runtime.schedule.run_trigger import job_start

        entry = next((t for t in self.records.operators if t.task_id.endswith("lakeflow.start")), None)
        record = self.records.pushed(entry.task_id) if entry and not self.scenario else None
        starts = [
            self.dag_run.start_date,
            job_start(self),
            record and datetime.fromtimestamp(record.end, UTC),
        ]
        return max((start for start in starts if start), default=datetime.now(UTC))

    @cached_property
    def deadline(self) -> float | None:
        """When the run is stopped, on the run's clock. A scenario's clock is virtual and starts at 0."""
        if self.scenario:
            limits = (self.job.timeout_seconds or None, self.scenario.cancel_at)
            return min((limit for limit in limits if limit is not None), default=None)
        return self._last_start.timestamp() + self.job.timeout_seconds if self.job.timeout_seconds else None

    @cached_property
    def ready(self) -> float:
        """When this task became ready, on the run's clock: under a scenario, when all above it had ended."""
        if not self.scenario:
            return self.entered
        ends = [0.0]
        # Only a deadline needs the true time, and finding it costs requests.
        for task in self.records.above(self.ti.task_id) if self.deadline is not None else ():
            if argument(task, "role") != "iteration" and (record := self.records.of(task.task_id)):
                ends.append(record.end if record.repair == self.repair_count else 0)
        return max(ends)

    def execution_count(self, executions: int) -> int:
        """Add to a count of real attempts the repairs before which the task was only marked."""
        never_ran = self.ti.max_tries == self.operator.retries and self.iteration is None
        return executions + (self.repair_count if never_ran else 0)

    def current_task(self, executions: int, tries: int, notebook_path: str = "") -> CurrentTask:
        """This task's attempt number `executions`, which is number `tries` since the last clear."""
        start = self.scenario and self.scenario.start_time
        return CurrentTask(
            name=self.operator.task_key,
            run_id=stable_id(self.run_id, self.ti.task_id, self.ti.map_index, executions),
            start_time=start or datetime.fromtimestamp(self.entered, UTC),
            execution_count=self.execution_count(executions),
            retry_count=tries - 1,
            notebook_path=notebook_path,
            iteration=self.iteration,
        )

    def scope(self, task: CurrentTask | None = None) -> Scope:
        """What references stand for. Raises `TaskError` if a job parameter cannot be resolved."""
        job = self.job
        scope = Scope(
            job_id=job.job_id or 1,
            job_name=self.deployed(job.name),
            run_id=self.run_id,
            start_time=lambda: self.start_time,
            trigger=self.trigger,
            facts=self.records.facts,
            repair_count=self.repair_count,
            task=task,
        )
        if job.backend == "databricks":
            from airflow_lakeflow.runtime.databricks.lookups import workspace_value

            scope = replace(scope, workspace=lambda name: workspace_value(job, name))
        return replace(
            scope, parameters=run_parameters(self.deployed(job.parameters | self.overrides), scope)
        )

    def deployed(self, value: Any) -> Any:
        """A value with a bundle's deploy-time placeholders filled in, on the Databricks backend."""
        if not self.job.deploy_values or self.job.backend != "databricks":
            return value
        from airflow_lakeflow.runtime.databricks.lookups import fill_deploy_values

        return fill_deploy_values(self.job, value)

    def check_tasks_mode(self) -> None:
        """Fail on a conf that would otherwise be ignored in silence."""
        if self.only:
            fail_task("A DAG in tasks mode cannot take `only` from its conf. Translate it with --only.")
        known = {argument(task, "task_key") for task in self.context["dag"].tasks} - {None}
        for key in sorted(self.scenario.tasks.keys() - known if self.scenario else ()):
            fail_task(f"{SCENARIO_CONF} names {key!r}, which is no task here.{suggest(key, known)}")

    def publish(
        self,
        result: Result,
        task: CurrentTask | None = None,
        resolved: Mapping[str, Any] | None = None,
        end: float | None = None,
    ) -> None:
        """Leave this attempt's record for later tasks."""
        task = task or self.current_task(self.ti.try_number, self.tries)
        record = Record(
            result,
            task.run_id,
            task.execution_count,
            resolved,
            end=(self.ready if self.scenario else time.time()) if end is None else end,
            repair=self.repair_count,
            position=self.iteration.position if self.iteration else None,
            job_start=self.start_time.isoformat(),
        )
        self.ti.xcom_push(key=RECORD_XCOM, value=record.to_xcom())

    def conclude(self, result: Result) -> None:
        """Return for a success; for anything else, fail the task with no retry."""
        if result.state is not State.SUCCESS:
            fail_task(f"{result.state}: {result.message}")
        if result.message:
            self.operator.log.info("%s", result.message)


def too_late() -> Result:
    """The result of a task that the end of the whole run stopped, or kept from starting."""
    return Result(State.CANCELED, "The run timed out or was canceled.")
