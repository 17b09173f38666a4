"""The call that plays one seed."""

import asyncio
import gc
import logging
import os
import random
import time
from datetime import UTC, datetime
from functools import cache, lru_cache
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace

from airflow_lakeflow.equivalence.embedded.inside.scheduling import stored_dag
from tests.support.sequences.cases import SEEDS_PER_JOB, Case
from tests.support.sequences.inside import airflow_run, processes
from tests.support.sequences.inside.driver import SteppedStory
from tests.support.sequences.scripts import Actor
from tests.support.sequences.workspace import SeededWorkspace

_START = datetime(2031, 3, 4, 5, tzinfo=UTC).timestamp()


def play(seed, script):
    """With a `Script`, the seed only orders the steps."""
    _prepare()
    processes.clock.now = _START
    case = script.case if script else Case(seed // SEEDS_PER_JOB)
    dag = _parsed(f"{case.source()}\n{script.sabotage if script else ''}")
    random.seed(seed)  # The pauses between polls have jitter.
    with SeededWorkspace(seed, case, speed=0, start_time=_START) as workspace:
        os.environ.update(workspace.environment(poll_seconds=15))
        story = SteppedStory(seed, case, workspace, dag)
        if script:
            story.person, workspace.calm = Actor(script), True
        try:
            return story.play()
        finally:
            story.close()


@cache
def _prepare():
    logging.disable(logging.CRITICAL)
    airflow_run.keep_connections()
    processes.install()
    _inline_mirror_triggers()
    gc.freeze()


class _Unshared(dict):
    def setdefault(self, _, value):
        return value


def _inline_mirror_triggers():
    """Without an event loop no watcher can wait for another's look, so each makes its own."""
    from airflow_lakeflow.triggers import mirror

    async def sleep(seconds):
        time.sleep(seconds)

    mirror.asyncio, mirror._feeds = SimpleNamespace(Lock=asyncio.Lock, sleep=sleep), _Unshared()


@lru_cache(maxsize=1)
def _parsed(source):
    file = Path(os.environ["AIRFLOW_HOME"], "dags", f"dag_{sha256(source.encode()).hexdigest()[:16]}.py")
    file.write_text(source)
    return stored_dag(file, None)
