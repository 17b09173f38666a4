"""What a comparison found, and that in plain text. Text that is bound for a terminal gets colour."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from math import log10
from typing import Any, TextIO

from airflow_lakeflow.equivalence.model.graph import Graph
from airflow_lakeflow.equivalence.result import (
    DAG,
    NAIVE,
    TRANSLATION,
    Column,
    Coverage,
    Difference,
    SideBySide,
    attempts_made,
)
from airflow_lakeflow.findings import Finding, Level, verdict
from airflow_lakeflow.terminal import Cell, paint, printable, table
from airflow_lakeflow.wording import count

_MAX_SHOWN = 20
_SUBJECTS = {TRANSLATION: "the translation", NAIVE: "the same-name mapping", DAG: "the DAG"}
_TITLES = {TRANSLATION: "Airflow", NAIVE: "Same-name rules", DAG: "The DAG"}
_COVERS = {
    Coverage.PROVED: "proved for all {} scenarios, in every finishing order",
    Coverage.EXHAUSTIVE: "exhaustive: all {} scenarios, in every finishing order",
    Coverage.SAMPLED: "sampled: {} scenarios, with all single and double faults; others may differ",
    Coverage.STRUCTURAL: "structure only: one start, a watcher below its parents for each task, and one end",
}
_CONFIRMED = {True: " [confirmed in real Airflow]", False: " [not seen in real Airflow]", None: ""}


@dataclass(repr=False)
class Comparison:
    """Lakeflow against Airflow, for one job. It is true if they are equal."""

    job_key: str
    subject: str
    coverage: Coverage
    scenarios: int = 0
    """How many scenarios were covered, each in every finishing order."""
    differences: list[Difference] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    """Blocked ones say what could not be translated or modelled."""
    runs: list[SideBySide] = field(default_factory=list)
    """The scenarios that were given, or that were run to confirm differences."""
    graphs: dict[str, Graph] = field(default_factory=dict)
    """The DAG of each subject of those runs."""

    @property
    def blocked(self) -> bool:
        """Whether something could not be translated or modelled."""
        return verdict(self.findings) is Level.BLOCKED

    @property
    def equal(self) -> bool:
        """Whether nothing differs and nothing was left out."""
        return not self.differences and not self.blocked

    def __bool__(self) -> bool:
        return self.equal

    def __repr__(self) -> str:
        return "\n".join([*map(str, self.findings), comparison_text(self)])

    def to_json(self) -> dict[str, Any]:
        """The form that `--json` prints."""
        return {
            "subject": self.subject,
            "coverage": self.coverage.value,
            "scenarios": self.scenarios,
            "equal": self.equal,
            "differences": [difference._asdict() for difference in self.differences],
            "findings": [finding.to_json() for finding in self.findings],
            "runs": [run.to_json() for run in self.runs],
        }


def comparison_text(comparison: Comparison, stream: TextIO | None = None) -> str:
    """The tables of given scenarios, or else the verdict and each first-hand difference in a sentence."""
    if comparison.coverage is Coverage.SCRIPTED:
        tables = [side_by_side_text(run, stream) for run in comparison.runs]
        in_tables = [each for run in comparison.runs for each in run.differences]
        others = [each for each in comparison.differences if each not in in_tables]
        return "\n\n".join([*tables, "\n".join([headline(comparison, stream), *map(_line, others)])])
    shown = [difference for difference in comparison.differences if not difference.knock_on][:_MAX_SHOWN]
    lines = [headline(comparison, stream), *map(_line, shown)]
    if rest := len(comparison.differences) - len(shown):
        following = sum(difference.knock_on for difference in comparison.differences)
        why = "following from these" if following == rest else f"of which {following:,} follow from others"
        lines.append(f"  and {rest:,} more, {why}; --json lists them")
    real = [column for run in comparison.runs for column in run.columns if column.real]
    if comparison.equal and real:
        lines.append(f"  real Airflow agrees in the scenario in which nothing fails{_proviso(real)}")
    return "\n".join(lines)


def headline(comparison: Comparison, stream: TextIO | None = None) -> str:
    """The job, the verdict and the coverage in one line."""
    key, found = printable(comparison.job_key), len(comparison.differences)
    if comparison.coverage is Coverage.NONE:
        return f"{key}: {paint('blocked', 'red', stream)}, so there is no translation to compare"
    subjects = dict.fromkeys(each.subject for each in comparison.differences) or [comparison.subject]
    subject = " and ".join(_SUBJECTS[each] for each in subjects)
    judgement = f"{count(found, 'difference') if found else 'no difference'} in {subject}"
    if not found and comparison.blocked:
        judgement = f"not shown equal, as parts of {subject} are not modelled"
    if comparison.coverage is Coverage.SCRIPTED:
        columns = (column for run in comparison.runs for column in run.columns)
        covers = count(comparison.scenarios, "scenario") + _proviso(columns)
    else:
        covers = _COVERS[comparison.coverage].format(_large(comparison.scenarios))
    return f"{key}: {paint(judgement, 'green' if comparison.equal else 'red', stream)} ({covers})"


def side_by_side_text(run: SideBySide, stream: TextIO | None = None) -> str:
    """One scenario as a table with a column for each side, and its differences."""
    titles = [_TITLES[column.subject] + ("" if column.real else " (model)") for column in run.columns]
    lakeflow = run.lakeflow
    states = lakeflow.states
    sides = {key: _with_count(states[key], attempts_made(lakeflow, key)) for key in lakeflow.attempts}
    rows = [[key, side, *(_cell(run, column, key) for column in run.columns)] for key, side in sides.items()]
    rows.append(["(job)", str(lakeflow.state), *(_cell(run, column, None) for column in run.columns)])
    lines = [f"Scenario {printable(run.name)}", table(["Task", "Lakeflow", *titles], rows, stream)]
    for each in run.differences:
        prefix = f"{_TITLES[each.subject]}: " if run.columns[1:] else ""
        lines.append(f"  {each.kind}: {prefix}{printable(each.sentence)}")
    return "\n".join([*lines, *(f"  note: {printable(note)}" for note in lakeflow.notes)])


def _proviso(columns: Iterable[Column]) -> str:
    return ", with each watcher taken to end as its task does" * any(column.acted for column in columns)


def _line(difference: Difference) -> str:
    return f"  {difference.kind}: {printable(difference.sentence)}{_CONFIRMED[difference.confirmed]}"


def _cell(run: SideBySide, column: Column, key: str | None) -> Cell:
    text = _with_count(column.states.get(key, "-"), column.attempts.get(key, 1)) if key else column.result
    differs = any((each.subject, each.task) == (column.subject, key) for each in run.differences)
    return (f"{text}  <- differs", "red") if differs else text


def _with_count(state: str, attempts: int) -> str:
    return f"{state} x{attempts}" if attempts > 1 else state


def _large(number: int) -> str:
    return f"{number:,}" if number < 10**12 else f"10^{int(log10(number))}"
