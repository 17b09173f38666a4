"""What to do for one wave, and how to undo it. Each job's own commands are in its cut-over."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence

from airflow_lakeflow.findings import Level
from airflow_lakeflow.migration.assessment import Assessment
from airflow_lakeflow.migration.cutover.steps import Todo
from airflow_lakeflow.translate.options import Mode, Options
from airflow_lakeflow.wording import count, listed


def wave_steps(jobs: Sequence[Assessment], reading: Sequence[str], options: Options) -> Iterator[Todo]:
    """From review to the first runs. `reading` is the arguments that name the specs."""
    live = [one for one in jobs if one.live]
    paused = [one.job.key for one in jobs if one.cutover.moved and not one.live]
    by_hand = [one for one in jobs if not one.cutover.moved]
    if changes := Counter(_codes(jobs, Level.DIFFERS)):
        names = listed([code for code, _ in changes.most_common()])
        yield Todo(f"Have each job's owner accept what differs: {names}.")
    if "bridge" in _codes(jobs, Level.EXACT):
        text = "Put the notebook that carries task values in the workspace, unless it is already there."
        yield Todo(text, "airflow-lakeflow bridge")
    translate = _commands("translate", jobs, [*reading, *_flags(options), "-o", "deploy"])
    yield Todo("Write the DAGs. For MWAA, add --mwaa with your Airflow version.", translate)
    yield Todo("Deploy them, and check that Airflow shows no import error. They arrive paused.")
    if live:
        text = (
            f"Hand over the triggers of {count(len(live), 'job')}, one job at a time. This prints the "
            "edit or API call for each, in the order that neither doubles nor misses a run."
        )
        if any(trigger.kind == "job_completion" for one in live for trigger in one.live):
            text += " Do a job that waits for another before that other, with no run of either in between."
        yield Todo(text, _commands("cutover", live, reading))
    if by_hand:
        yield Todo(
            f"Unpause the {count(len(by_hand), 'DAG')} with no schedule. Whoever starts those jobs today "
            "should trigger the DAG instead."
        )
    if paused:
        yield Todo(f"Leave {count(len(paused), 'DAG')} paused, to match Lakeflow: {listed(paused)}.")
    if live or by_hand:
        yield Todo(
            "Go on when the runs that fall due have succeeded. Keep the saved jobs: they are the way back."
        )


def wave_way_back(jobs: Sequence[Assessment], reading: Sequence[str]) -> Iterator[Todo]:
    """Back to Lakeflow."""
    yield Todo("First take back any job of a later wave that starts or waits for one of these.")
    if live := [one for one in jobs if one.live]:
        text = "Give the triggers back to Lakeflow, by the way back that this prints for each job."
        yield Todo(text, _commands("cutover", live, reading))
    if any(not one.cutover.moved for one in jobs):
        yield Todo("Pause the DAGs with no schedule, and have their callers start the saved jobs again.")
    yield Todo("Remove the DAG files once none of their runs is going.")


def _commands(command: str, jobs: Sequence[Assessment], arguments: Sequence[str]) -> str:
    """One for each mode. With `=`, a key that starts with a dash is not taken for an option."""
    lines = []
    for mode in Mode:
        if keys := [f"--job={one.job.key}" for one in jobs if one.mode is mode]:
            lines.append(shlex.join(["airflow-lakeflow", command, *arguments, "--mode", mode.value, *keys]))
    return "\n".join(lines)


def _codes(jobs: Sequence[Assessment], level: Level) -> list[str]:
    return [code for one in jobs for code in one.evidence.codes(one.mode or Mode.JOB, level)]


def _flags(chosen: Options) -> list[str]:
    """The options that `translate` needs in order to write the DAGs that were planned."""
    flags = [
        f"--{name.replace('_', '-')}={value}"
        for name in ("excluded", "serverless_retries", "conn_id")
        if (value := getattr(chosen, name)) != getattr(Options, name)
    ]
    return flags + ["--no-deferrable"] * (not chosen.deferrable) + ["--strict"] * chosen.strict
