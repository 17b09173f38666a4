"""One job or run from the pages in which the Jobs API gives it, 100 items of each array at a time."""

from collections.abc import Sequence
from typing import Any

Json = dict[str, Any]

_ARRAYS = (
    "tasks",
    "iterations",
    "job_clusters",
    "job_parameters",
    "repair_history",
    "environments",
    "parameters",
)


def merged(pages: Sequence[Json]) -> Json:
    """The first page, with the arrays of all of them."""
    whole = {name: value for name, value in pages[0].items() if name not in ("next_page_token", "has_more")}
    arrays = (name for name in _ARRAYS if any(name in page for page in pages))
    return whole | {name: [item for page in pages for item in page.get(name, ())] for name in arrays}


def merged_job(pages: Sequence[Json]) -> Json:
    """A `jobs/get` response, whose arrays are in its settings."""
    return merged(pages) | {"settings": merged([page.get("settings", {}) for page in pages])}
