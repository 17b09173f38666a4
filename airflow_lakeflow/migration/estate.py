"""The migration plan for many jobs, as the document that plan.json holds."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Any, NamedTuple

from airflow_lakeflow.findings import Finding, Level
from airflow_lakeflow.migration.assessment import STAY, Assessment, unreadable_to_json
from airflow_lakeflow.migration.capacity import costs
from airflow_lakeflow.migration.capacity.demand import Horizon
from airflow_lakeflow.migration.capacity.load import Load
from airflow_lakeflow.migration.capacity.prices import Prices
from airflow_lakeflow.migration.capacity.sizing import size, sizing_to_json
from airflow_lakeflow.migration.cutover.wave_steps import wave_steps, wave_way_back
from airflow_lakeflow.migration.cutover.waves import plan_waves
from airflow_lakeflow.migration.evidence import Evidence, examine
from airflow_lakeflow.migration.hazards import TITLES
from airflow_lakeflow.migration.history.sources import Histories
from airflow_lakeflow.migration.history.summary import explained
from airflow_lakeflow.migration.job_links import Links
from airflow_lakeflow.migration.recommendation import RULES, recommend
from airflow_lakeflow.migration.targets import paused_targets
from airflow_lakeflow.semantics.schedules.triggers import waits
from airflow_lakeflow.spec.jobs import Jobs
from airflow_lakeflow.translate.options import Mode, Options
from airflow_lakeflow.translate.planner import plan_jobs
from airflow_lakeflow.version import __version__
from airflow_lakeflow.wording import utc_text

FORMAT = 2
"""A reader of format 1 knows no `mirror`, and would pass over the jobs that have it as their `mode`."""
_SMALLEST_DEFAULT_WAVE, _USUAL_WAVES = 25, 10

Progress = Callable[[str, int, int | None], None]


class PlanRequest(NamedTuple):
    """How to plan."""

    options: Options
    mode: Mode | None
    """The mode to use wherever it is possible, instead of the recommended one."""
    history: Sequence[Path]
    """CSV downloads of the run timeline. An export's runs are found without being named."""
    prices: Prices
    week: date | None
    """A day in the first week to size. None for today."""
    wave_size: int | None
    reading: Sequence[str]
    """The specs, the target and the variables, to repeat in the commands that the plan suggests."""


def plan_estate(
    everything: Jobs, jobs: Jobs, request: PlanRequest, progress: Progress
) -> tuple[dict[str, Any], list[Finding]]:
    """The plan for `jobs`, and findings about the input. Other jobs count if they start or watch these."""
    now, prices = datetime.now(UTC), request.prices
    histories, links = Histories(everything.values(), request.history), Links(everything.values())
    horizon = Horizon(request.week or now.date(), prices.assumptions.days_per_month)

    evidence = {one.job.key: one for one in _examined(everything, jobs, request.options, progress)}
    choices = recommend(evidence, links, request.mode)
    assessed: dict[str, Assessment] = {}
    for key, found in evidence.items():
        history = histories.of(found.job)
        assessed[key] = Assessment(found, choices[key], history, request.options, links, horizon, prices)
        progress("Sizing", len(assessed), len(evidence))

    moving = {key: one for key, one in assessed.items() if one.mode}
    waves = _waves(moving, links, request)
    wave_of = {key: wave["number"] for wave in waves for key in wave["jobs"]}
    entries = {key: one.to_json(links, prices) for key, one in assessed.items()}
    for key, errors in unreadable_jobs(jobs).items():
        # A file that holds no readable job goes by its path, which a job could have as its name.
        name = f"{key} (unreadable)" if key in entries else key
        entries[name] = unreadable_to_json(key, errors, jobs.refused.get(key, {}))
    for key, entry in entries.items():
        entry["wave"] = wave_of.get(key)
    findings = [*jobs.errors, *jobs.remarks, *paused_targets(everything.values()), *histories.findings]
    plan = {
        "format": FORMAT,
        "version": __version__,
        "generated": utc_text(now),
        "summary": _summary(entries, assessed.values()),
        "jobs": entries,
        "waves": waves,
        **_size_and_costs(moving.values(), horizon, request),
        "all_purpose": costs.all_purpose_cost(
            [one.demand for one in assessed.values() if one.demand.all_purpose_seconds], prices
        ),
        "history": _history(assessed.values()),
        "prices": prices.model_dump(mode="json"),
        "findings": [finding.to_json() for finding in findings],
    }
    return plan, findings


def unreadable_jobs(jobs: Jobs) -> dict[str, list[Finding]]:
    """The errors of each job, or file of jobs, that cannot be read, without files that hold no job."""
    return {key: errors for key, errors in jobs.unreadable.items() if errors[0].code != "no-jobs"}


def outcome_of(entry: Mapping[str, Any]) -> str:
    """Whether a job of the plan moves `unchanged` or `changed`, is to `stay`, or needs a `fix`."""
    if entry["mode"] != STAY:
        return "unchanged" if entry["verdict"] == Level.EXACT else "changed"
    return "fix" if entry["rule"] in ("unreadable", "blocked") else "stay"


def _examined(everything: Jobs, jobs: Jobs, options: Options, progress: Progress) -> Iterator[Evidence]:
    """Translate each job task by task and as a whole, and prove the first."""
    options, modes = replace(options, mode=Mode.TASKS), (Mode.TASKS, Mode.JOB)
    both = (plan_jobs(everything.values(), replace(options, mode=mode), jobs.keys()) for mode in modes)
    for number, (split, whole) in enumerate(zip(*both, strict=True) if jobs else (), 1):
        yield examine(jobs[split.job_key], split, whole, options)
        progress("Translating and proving", number, len(jobs))


def _waves(moving: dict[str, Assessment], links: Links, request: PlanRequest) -> list[dict[str, Any]]:
    split = {key for key, one in moving.items() if one.mode is Mode.TASKS}
    waves = plan_waves(
        {key: one.risk for key, one in moving.items()},
        {key: [*links.starts[key], *links.watches[key]] for key in links.starts},
        (chain for chain in links.chains() if chain[0] in split),
        request.wave_size or max(_SMALLEST_DEFAULT_WAVE, -(-len(moving) // _USUAL_WAVES)),
    )
    found = []
    for number, wave in enumerate(waves, 1):
        jobs = [moving[key] for key in wave.jobs]
        steps = [step._asdict() for step in wave_steps(jobs, request.reading, request.options)]
        way_back = [step._asdict() for step in wave_way_back(jobs, request.reading)]
        found.append({"number": number, **wave._asdict(), "steps": steps, "way_back": way_back})
    return found


def _size_and_costs(moving: Collection[Assessment], horizon: Horizon, request: PlanRequest) -> dict[str, Any]:
    prices, load = request.prices, Load()
    for one in moving:
        load.add(one.demand, one.mode or Mode.JOB, always_waiting=waits(one.live))
    series = load.series(prices.assumptions.worker_seconds, deferrable=request.options.deferrable)
    sizing, demands = size(len(moving), series, prices), [one.demand for one in moving]
    hosted = [one.demand for one in moving if not one.serverless_obstacle]
    basis = Counter(demand.basis for demand in demands)
    more_starts = sum(one.evidence.starts_more_clusters for one in moving if one.mode is Mode.TASKS)
    known = bool(basis["measured"] or basis["assumed"] or max(series.tasks))
    bills = {
        "lakeflow": costs.lakeflow_cost(len(moving)),
        "mwaa": costs.mwaa_cost(sizing.chosen, demands, more_starts, prices),
        "mwaa_serverless": costs.serverless_cost(hosted, len(moving) - len(hosted), prices),
        "step_functions": costs.step_functions_cost(demands, prices),
    }
    return {
        "sizing": {
            **sizing_to_json(sizing, horizon, load_known=known or not basis["unknown"]),
            "deferrable": request.options.deferrable,
            "jobs_by_basis": {name: basis[name] for name in ("measured", "assumed", "idle", "unknown")},
        },
        "costs": bills,
    }


def _summary(entries: dict[str, dict[str, Any]], assessed: Collection[Assessment]) -> dict[str, Any]:
    rows = entries.values()
    modes, verdicts, rules = (Counter(row[name] for row in rows) for name in ("mode", "verdict", "rule"))
    hazards = Counter(hazard.code for one in assessed for hazard in one.hazards)
    outcomes = Counter(map(outcome_of, rows))
    return {
        "jobs": len(entries),
        "modes": {mode: modes[mode] for mode in (*(mode.value for mode in Mode), STAY)},
        "verdicts": {level.value: verdicts[level.value] for level in Level},
        "move_unchanged": outcomes["unchanged"],
        "move_with_changes": outcomes["changed"],
        "stay": outcomes["stay"],
        "fix_first": outcomes["fix"],
        "rules": {rule: rules[rule] for rule in RULES if rules[rule]},
        "hazards": {code: hazards[code] for code in TITLES if hazards[code]},
        "proved": sum(one.evidence.proof["result"] == "proved" for one in assessed),
        "same_name_breaks": sum(one.evidence.same_name["breaks"] is True for one in assessed),
    }


def _history(assessed: Collection[Assessment]) -> dict[str, Any] | None:
    histories = [one.history for one in assessed if one.history]
    if not histories:
        return None
    queues = [history.queued for history in histories if history.queued is not None]
    return {
        "jobs": len(histories),
        "runs": sum(history.runs for history in histories),
        "skipped": explained(sum((history.skipped for history in histories), Counter())),
        "queued": explained(sum(queues, Counter())) if queues else None,
    }
