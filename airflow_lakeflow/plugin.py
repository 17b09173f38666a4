"""What Airflow's scheduler needs from this package."""

from typing import Any

from airflow.listeners import hookimpl
from airflow.plugins_manager import AirflowPlugin

from airflow_lakeflow.internals import clear_if_all_succeeded
from airflow_lakeflow.timetables.quartz import MultipleClocksTimetable, QuartzTimetable


class ResumedRuns:
    """Has a job judged again when its DAG run resumes.

    A clear can leave out a `lakeflow.end` that has succeeded. A cancel could then skip tasks with nothing
    left to notice, and no task can change the state of another.
    """

    @hookimpl
    def on_dag_run_running(self, dag_run: Any) -> None:
        """Clear each job's end and its gates. An end that a person marked stays, as its gates are clear."""
        for task in dag_run.dag.tasks if dag_run.dag else ():
            if task.task_type == "LakeflowEndOperator":
                gates = ("LakeflowGate", "LakeflowResultGate")
                below = (each.task_id for each in task.downstream_list if each.task_type in gates)
                clear_if_all_succeeded(dag_run, [task.task_id, *below])


class LakeflowPlugin(AirflowPlugin):
    """Loaded through the `airflow.plugins` entry point. Airflow deserializes only a plugin's timetables."""

    name = "lakeflow"
    timetables = [QuartzTimetable, MultipleClocksTimetable]  # noqa: RUF012
    listeners = [ResumedRuns()]  # noqa: RUF012
