"""A `Plan` as a Python file that people can review and maintain by hand."""

import keyword
import re
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from textwrap import wrap

from airflow_lakeflow.contract import Role
from airflow_lakeflow.translate.plan import Node, Plan
from airflow_lakeflow.translate.printing.literals import CONFIG_VARIABLE, WIDTH, Expressions

_INDENT = "    "
# `l` is an ambiguous name to linters; the others are names that the file itself may use.
_RESERVED = frozenset(
    {*keyword.kwlist, CONFIG_VARIABLE, "dag", "l", "float", "timedelta", "datetime", "timezone"}
)
_NOT_IN_NAMES = re.compile(r"[^a-z0-9]+")


def print_source(plan: Plan, folder: Path = Path()) -> str:
    """The DAG file for a plan that is not blocked. Local paths are written relative to `folder`."""
    assert plan.config, "a blocked job has no source"
    printer = Expressions(plan.config, _variables(plan.nodes), folder)
    config = printer.call(printer.name(plan.config.target), plan.config.keywords)
    dag = printer.call(printer.name("airflow:DAG"), {"dag_id": plan.dag_id, **plan.dag_arguments})
    tasks = "\n".join(_task(node, printer) for node in plan.nodes)
    edges = "".join(_edges(node, printer.variables) for node in plan.nodes if node.upstream)
    sections = (
        f'"""The Lakeflow job {plan.dag_id} as an Airflow DAG."""\n',
        *_imports(printer.imports),
        f"{CONFIG_VARIABLE} = {config}\n",
        f"with {dag} as dag:\n{_comment(plan.comment)}{tasks}",
        edges,
    )
    return "\n".join(filter(None, sections))


def _variables(nodes: list[Node]) -> dict[str, str]:
    variables: dict[str, str] = {}
    taken = set(_RESERVED)
    for node in nodes:
        base = _NOT_IN_NAMES.sub("_", node.id.lower()).strip("_")[-48:].lstrip("_")
        name = base = base if base[:1].isalpha() else f"task_{base}".rstrip("_")
        number = 1
        while name in taken:
            number += 1
            name = f"{base}_{number}"
        taken.add(name)
        variables[node.id] = name
    return variables


def _task(node: Node, printer: Expressions) -> str:
    keywords: dict[str, object] = {"task_id": node.id}
    if node.role is not Role.OUTCOME or node.trigger_rule != "all_success":
        keywords["trigger_rule"] = node.trigger_rule
    if node.retries is not None:
        keywords["retries"] = node.retries
    keywords |= node.arguments
    operator = printer.name(node.operator)
    if node.expand:
        call = printer.call(f"{operator}.partial", keywords, _INDENT)
        call += printer.call(".expand", node.expand, _INDENT)
    else:
        call = printer.call(operator, keywords, _INDENT)
    return f"{_comment(node.comment)}{_INDENT}{printer.variables[node.id]} = {call}\n"


def _comment(text: str) -> str:
    lines = wrap(text, WIDTH - 6) if len(text) > WIDTH - 6 else filter(None, [text])
    return "".join(f"{_INDENT}# {line}\n" for line in lines)


def _edges(node: Node, variables: Mapping[str, str]) -> str:
    names, target = [variables[upstream] for upstream in node.upstream], variables[node.id]
    line = f"{_INDENT}{names[0] if len(names) == 1 else '[' + ', '.join(names) + ']'} >> {target}"
    if len(line) <= WIDTH:
        return line + "\n"
    listed = "".join(f"{_INDENT * 2}{name},\n" for name in names)
    return f"{_INDENT}[\n{listed}{_INDENT}] >> {target}\n"


def _imports(imports: Mapping[str, set[str]]) -> Iterator[str]:
    """The standard library's imports, then the others, as isort orders them."""
    for standard in (True, False):
        lines = []
        for module in sorted(imports):
            if (module.partition(".")[0] in sys.stdlib_module_names) is standard:
                names = sorted(
                    imports[module], key=lambda name: (not name.isupper(), name[0].islower(), name.lower())
                )
                line = f"from {module} import {', '.join(names)}\n"
                listed = "".join(f"{_INDENT}{name},\n" for name in names)
                lines.append(line if len(line) <= WIDTH + 1 else f"from {module} import (\n{listed})\n")
        yield "".join(lines)
