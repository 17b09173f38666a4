"""The results of `replay` for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TextIO

from airflow_lakeflow.equivalence.replay.check import Replay
from airflow_lakeflow.semantics.states import Reading
from airflow_lakeflow.terminal import Cell, printable, table
from airflow_lakeflow.wording import count

_VERDICTS = {True: ("agrees", "green"), False: ("DISAGREES", "red"), None: ("not checked", "yellow")}


def replay_text(replays: Sequence[Replay], stream: TextIO | None = None) -> str:
    """A line per run, then each disagreement, what was not checked, and what the runs say of Excluded."""
    rows: list[list[Cell]] = [
        [
            str(one.run.run_id),
            one.run.state or "RUNNING",
            _VERDICTS[one.agrees],
            one.reading or "-",
            one.run.job_key,
        ]
        for one in replays
    ]
    verdicts = Counter(one.agrees for one in replays)
    total = f"{verdicts[True]} of {len(replays)} runs agree" + (
        f"; {verdicts[None]} could not be checked." if verdicts[None] else "."
    )
    lines = [table(("Run", "Result", "Replay", "Reading", "Job"), rows, stream), ""]
    return "\n".join([*lines, *map(printable, _details(replays)), total, *_readings(replays)])


def _details(replays: Sequence[Replay]) -> Iterator[str]:
    for one in replays:
        if one.disagreements or one.unchecked:
            yield f"Run {one.run.run_id} of {one.run.job_key}:"
            yield from (f"  {found}" for found in (one.unchecked, *one.disagreements) if found)
            yield ""
    for note, runs in Counter(note for one in replays for note in one.notes).items():
        yield f"Note ({count(runs, 'run')}): {note}"


def _readings(replays: Sequence[Replay]) -> Iterator[str]:
    shown = [reading for reading in Reading if any(one.reading is reading for one in replays)]
    if len(shown) == 1:
        yield f"They show the {shown[0]} reading of Excluded. Translate with --excluded {shown[0]}."
    elif shown:
        yield "They show both readings of Excluded, so neither can be relied on. Use --mode mirror."
    else:
        yield "No run tells the two readings of Excluded apart."
