"""Measuring CPU time, and the environment in which everything is measured."""

import os
import subprocess
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[1]
QUIET = {"DO_NOT_TRACK": "1", "SCARF_NO_ANALYTICS": "true", "SCARF_ANALYTICS": "false"}


class Row(NamedTuple):
    """One comparison. `target` is the highest acceptable ratio of `ours` to `baseline`."""

    work: str
    ours: float
    baseline: float
    against: str
    target: float | None
    unit: str = "s"
    most: float | None = None
    """The highest acceptable `ours`, where the target is no ratio."""

    def __str__(self):
        ours, baseline = (f"{round(each):,}" if each >= 100 else f"{each:.3g}" for each in self[1:3])
        ratio = f"{self.ours / self.baseline:.3g}x, " if self.baseline else ""
        text = f"{self.work}: {ratio}{ours} {self.unit} against {baseline} {self.unit} ({self.against})"
        if self.target is not None:
            return (
                f"{text} {'meets' if self.ours <= self.target * self.baseline else 'MISSES'} {self.target:g}x"
            )
        if self.most is not None:
            return f"{text} {'meets' if self.ours <= self.most else 'MISSES'} {self.most:g} {self.unit}"
        return text


class Usage(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def environment(scratch, **more):
    # Bytecode is cached, as it is in any installation.
    settings = {"AIRFLOW_HOME": str(scratch / "airflow"), "PYTHONDONTWRITEBYTECODE": ""}
    return {**os.environ, **QUIET, **settings, **more}


def run(command, scratch, statuses=(0,), **more):
    """The CPU time and peak memory of a whole process, with its children."""
    with (scratch / "output").open("w+") as output:
        process = subprocess.Popen(
            list(map(str, command)),
            stdout=output,
            stderr=output,
            env=environment(scratch, **more),
            cwd=scratch,
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        text = output.read()
    if process.returncode not in statuses:
        raise RuntimeError(f"{command} exited with {process.returncode}:\n{text[-2000:]}")
    return Usage(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, text)


def in_turn(rounds, *measurements):
    """The least of several rounds for each measurement, taken in turn so that all meet the same load."""
    return [
        min(column)
        for column in zip(*([each() for each in measurements] for _ in range(rounds)), strict=True)
    ]
