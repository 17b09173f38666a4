"""A run as a Mermaid flowchart, which GitHub and GitLab draw in a pull request."""

import re

from airflow_lakeflow.runs.model import Run
from airflow_lakeflow.runs.recorded import edges_of
from airflow_lakeflow.runs.shown_state import STUBBED, shown_state
from airflow_lakeflow.runs.table import state_colour
from airflow_lakeflow.semantics.task_types import CONDITION, FOR_EACH, task_type

MAX_EDGES = 500
MAX_CHARACTERS = 50_000
"""With `MAX_EDGES`, what Mermaid draws by default. Source: https://mermaid.js.org/config/schema-docs/config."""

_SHAPES = {CONDITION: ("{{", "}}"), FOR_EACH: ("[[", "]]")}
_STYLES = {
    "green": "fill:#e6f5ea,stroke:#17713a",
    "red": "fill:#fdeaea,stroke:#b81f2b,stroke-width:2px",
    "yellow": "fill:#fff2d9,stroke:#8a5200",
    "cyan": "fill:#e2f3f9,stroke:#0b6685",
    "dim": "fill:#eef0f3,stroke:#5a6573,stroke-dasharray:4 3",
}


def mermaid(run: Run) -> str:
    """The flowchart's source. Nodes go by position, since a task key such as `end` would be a keyword."""
    ids = {key: f"t{position}" for position, key in enumerate(run.attempts)}
    lines, edges, colours = ["flowchart LR"], [], set()
    for task in run:
        key, state, count = task.task_key, shown_state(task), run.executions(task.task_key)
        opening, closing = _SHAPES.get(task_type(task.settings), ("(", ")"))
        colour = "cyan" if state == STUBBED else state_colour(task.state)
        note = (task.result and task.result.outcome) or (f"{count} attempts" if count > 1 else "")
        caption = _text(f"{state}, {note}" if note else state)
        lines.append(f'{ids[key]}{opening}"{_text(key)}<br>{caption}"{closing}:::{colour}')
        colours.add(colour)
        for parent, outcome in edges_of(task):
            label = f'|"{_text(outcome)}"|' if outcome else ""
            edges += [f"{ids[parent]} -->{label} {ids[key]}"] if parent in ids else []
    styles = [f"classDef {name} {style},color:#1b2129" for name, style in _STYLES.items() if name in colours]
    return "\n  ".join([*lines, *edges, *styles])


def too_large(source: str) -> bool:
    """Whether Mermaid would refuse to draw a flowchart."""
    return len(source) > MAX_CHARACTERS or source.count(" -->") > MAX_EDGES


def _text(text: str) -> str:
    """Labels are Markdown and HTML, so all but plain words become character codes."""
    return re.sub(
        r"[^A-Za-z0-9_ ,-]|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])", lambda found: f"#{ord(found[0])};", text
    )
