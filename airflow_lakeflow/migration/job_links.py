"""Which jobs start or wait for which: Run Job tasks and job-completion triggers."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from airflow_lakeflow.graphs import closure
from airflow_lakeflow.semantics.schedules.triggers import read_triggers
from airflow_lakeflow.spec.model import Job
from airflow_lakeflow.translate.schedule.ownership import Watchers


class Links:
    """The links among jobs that were read together, by key."""

    def __init__(self, jobs: Collection[Job]) -> None:
        self.watchers = Watchers(jobs)
        self.starts = {job.key: _unique(task.child for task in job.all_tasks()) for job in jobs}
        self.watches = {job.key: _unique(self._watched(job)) for job in jobs}
        self.started_by, self.watched_by = _reversed(self.starts), _reversed(self.watches)

    def chains(self) -> Iterator[list[str]]:
        """Each set of jobs that job-completion triggers join."""
        seen: set[str] = set()
        for first, watched in self.watches.items():
            if watched and first not in seen:
                chain = closure([first], lambda key: (*self.watches[key], *self.watched_by[key]))
                seen |= chain
                yield [first, *sorted(chain - {first})]

    def _watched(self, job: Job) -> Iterator[Job]:
        """One at a time, since a watched job matters here even if another of the same trigger is missing."""
        for trigger in read_triggers(job.settings):
            for entry in trigger.settings.get("jobs", ()) if trigger.kind == "job_completion" else ():
                yield from self.watchers.upstream(job, trigger._replace(settings={"jobs": [entry]}))


def _unique(jobs: Iterator[Job | None]) -> list[str]:
    return list(dict.fromkeys(job.key for job in jobs if job))


def _reversed(links: dict[str, list[str]]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = defaultdict(list)
    for key, others in links.items():
        for other in others:
            found[other].append(key)
    return found
