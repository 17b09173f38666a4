"""A comparison for a terminal, and as JUnit XML."""

from collections.abc import Iterable, Iterator, Sequence
from math import log10
from typing import TextIO
from xml.etree import ElementTree

from airflow_lakeflow.equivalence.result import (
    DAG,
    NAIVE,
    TRANSLATION,
    Column,
    Comparison,
    Coverage,
    Difference,
    SideBySide,
    attempts_made,
)
from airflow_lakeflow.findings import Finding, Level
from airflow_lakeflow.terminal import Cell, paint, printable, table

_MAX_SHOWN = 20
_SUBJECTS = {TRANSLATION: "the translation", NAIVE: "the same-name mapping", DAG: "the DAG"}
_TITLES = {TRANSLATION: "Airflow", NAIVE: "Same-name rules", DAG: "The DAG"}
_COVERS = {
    Coverage.PROVED: "proved for all {} scenarios, in every finishing order",
    Coverage.EXHAUSTIVE: "exhaustive: all {} scenarios, in every finishing order",
    Coverage.SAMPLED: "sampled: {} scenarios, with all single and double faults; others may differ",
}
_CONFIRMED = {True: " [confirmed in real Airflow]", False: " [not seen in real Airflow]", None: ""}


def comparison_text(comparison: Comparison, stream: TextIO | None = None) -> str:
    """The tables of given scenarios, or else the verdict and each first-hand difference in a sentence."""
    if comparison.coverage is Coverage.SCRIPTED:
        tables = [side_by_side_text(run, stream) for run in comparison.runs]
        others = [
            each
            for each in comparison.differences
            if not any(each in run.differences for run in comparison.runs)
        ]
        return "\n\n".join([*tables, "\n".join([headline(comparison, stream), *map(_line, others)])])
    shown = [difference for difference in comparison.differences if not difference.knock_on][:_MAX_SHOWN]
    lines = [headline(comparison, stream), *map(_line, shown)]
    if rest := len(comparison.differences) - len(shown):
        following = sum(difference.knock_on for difference in comparison.differences)
        why = "following from these" if following == rest else f"of which {following:,} follow from others"
        lines.append(f"  and {rest:,} more, {why}; --json lists them")
    if comparison.equal and any(column.real for run in comparison.runs for column in run.columns):
        lines.append("  real Airflow agrees in the scenario in which nothing fails")
    return "\n".join(lines)


def headline(comparison: Comparison, stream: TextIO | None = None) -> str:
    """The job, the verdict and the coverage in one line."""
    key, count = printable(comparison.job_key), len(comparison.differences)
    if comparison.coverage is Coverage.NONE:
        return f"{key}: {paint('blocked', 'red', stream)}, so there is no translation to compare"
    subjects = dict.fromkeys(difference.subject for difference in comparison.differences) or [
        comparison.subject
    ]
    subject = " and ".join(_SUBJECTS[each] for each in subjects)
    verdict = paint(f"{_counted(count, 'difference')} in {subject}", "red", stream)
    if not count and comparison.equal:
        verdict = paint(f"no difference in {subject}", "green", stream)
    elif not count:
        verdict = paint(f"not shown equal, as parts of {subject} are not modelled", "red", stream)
    covers = _COVERS.get(comparison.coverage, _counted(comparison.scenarios, "scenario"))
    return f"{key}: {verdict} ({covers.format(_large(comparison.scenarios))})"


def side_by_side_text(run: SideBySide, stream: TextIO | None = None) -> str:
    """One scenario as a table with a column for each side, and its differences."""
    titles = [_TITLES[column.subject] + ("" if column.real else " (model)") for column in run.columns]
    lakeflow = run.lakeflow
    rows = [
        [
            key,
            _with_count(state, attempts_made(lakeflow, key)),
            *(_cell(run, column, key) for column in run.columns),
        ]
        for key, state in ((key, lakeflow.states[key]) for key in lakeflow.attempts)
    ]
    rows.append(["(job)", str(lakeflow.state), *(_cell(run, column, None) for column in run.columns)])
    lines = [f"Scenario {printable(run.name)}", table(["Task", "Lakeflow", *titles], rows, stream)]
    for each in run.differences:
        prefix = f"{_TITLES[each.subject]}: " if run.columns[1:] else ""
        lines.append(f"  {each.kind}: {prefix}{printable(each.sentence)}")
    return "\n".join([*lines, *(f"  note: {printable(note)}" for note in lakeflow.notes)])


def junit_xml(comparisons: Sequence[Comparison], errors: Iterable[Finding] = ()) -> bytes:
    """A test case for each job, or for each of its given scenarios, and an error for unreadable input."""
    suite = ElementTree.Element("testsuite", name="airflow-lakeflow compare")
    for comparison in comparisons:
        blocked = [str(finding) for finding in comparison.findings if finding.level is Level.BLOCKED]
        for name, differences, text in _cases(comparison):
            case = ElementTree.SubElement(
                suite, "testcase", classname=_xml(comparison.job_key), name=_xml(name)
            )
            if problems := [*(difference.sentence for difference in differences), *blocked]:
                failure = ElementTree.SubElement(case, "failure", message=_xml(problems[0]))
                failure.text = "\n".join(map(_xml, problems))
            ElementTree.SubElement(case, "system-out").text = "\n".join(map(_xml, text.splitlines()))
    for error in errors:
        case = ElementTree.SubElement(
            suite, "testcase", classname=_xml(error.job or "input"), name=error.code
        )
        ElementTree.SubElement(case, "error", message=_xml(str(error)))
    for attribute, path in (("tests", "testcase"), ("failures", "*/failure"), ("errors", "*/error")):
        suite.set(attribute, str(len(suite.findall(path))))
    root = ElementTree.Element("testsuites")
    root.append(suite)
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, "utf-8", xml_declaration=True)
    return document


def _cases(comparison: Comparison) -> Iterator[tuple[str, Sequence[Difference], str]]:
    if comparison.coverage is not Coverage.SCRIPTED:
        yield comparison.subject, comparison.differences, headline(comparison)
        return
    missing = [each for each in comparison.differences if each.kind == "missing"]
    for run in comparison.runs:
        yield run.name, [*missing, *run.differences], side_by_side_text(run)


def _xml(text: str) -> str:
    """XML cannot hold control characters, lone surrogates, U+FFFE or U+FFFF."""
    text = printable(text).encode(errors="backslashreplace").decode()
    return text.replace("\ufffe", "\\ufffe").replace("\uffff", "\\uffff")


def _line(difference: Difference) -> str:
    return f"  {difference.kind}: {printable(difference.sentence)}{_CONFIRMED[difference.confirmed]}"


def _cell(run: SideBySide, column: Column, key: str | None) -> Cell:
    text = (
        column.result
        if key is None
        else _with_count(column.states.get(key, "-"), column.attempts.get(key, 1))
    )
    differs = any((each.subject, each.task) == (column.subject, key) for each in run.differences)
    return (f"{text}  <- differs", "red") if differs else text


def _with_count(state: str, attempts: int) -> str:
    return f"{state} x{attempts}" if attempts > 1 else state


def _counted(count: int, noun: str) -> str:
    return f"{_large(count)} {noun}{'' if count == 1 else 's'}"


def _large(count: int) -> str:
    return f"{count:,}" if count < 10**12 else f"10^{int(log10(count))}"
