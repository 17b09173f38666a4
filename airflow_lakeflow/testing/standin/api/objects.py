"""The lists in which a bundle's lookups and resource ids are found."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from airflow_lakeflow.semantics.deploy_values import LISTINGS, Listing
from airflow_lakeflow.testing.standin.api.messages import ApiError, Request, Routes, page, present
from airflow_lakeflow.workspace.client import Json

KINDS = {kind: listing for kind, listing in LISTINGS.items() if listing != LISTINGS["job"]}
"""All that a bundle can look up but jobs, which have an API of their own."""
KINDS["alert_v2"] = KINDS["alerts"]  # A second name, after the SDK's `alerts_v2`.

_UNPAGED = {KINDS[kind] for kind in ("cluster_policy", "instance_pool", "service_principal", "warehouse")}
_PAGE = 25
_FILTER = re.compile(r"""\w+ (LIKE|eq) (['"])(.*)\2""", re.IGNORECASE)


class ObjectsApi:
    """Named objects, and the current user."""

    def __init__(self, ids: Iterator[int], user: str) -> None:
        self._ids, self._user = ids, user
        self._objects: dict[Listing, list[Json]] = defaultdict(list)

    def routes(self) -> Routes:
        """The handlers."""
        me = {"id": "1", "userName": self._user, "displayName": self._user, "active": True}
        lists: Routes = {f"GET {listing.path}": partial(self._list, listing) for listing in KINDS.values()}
        return lists | {"GET 2.0/preview/scim/v2/Me": lambda _: me}

    def add(self, kind: str, name: str, **fields: Any) -> str:
        """Store an object and return its id."""
        listing = KINDS[kind]
        stored = {listing.id: f"{next(self._ids):016x}", listing.name: name, **fields}
        if kind == "service_principal":
            stored.setdefault("id", str(next(self._ids)))
        self._objects[listing].append(stored)
        return str(stored[listing.id])

    def _list(self, listing: Listing, request: Request) -> Json:
        items = self._objects[listing]
        if text := request.text("filter", ""):
            pattern = _name_pattern(text)
            items = [item for item in items if re.fullmatch(pattern, item[listing.name])]
        if listing in _UNPAGED:
            return present({listing.array: items[request.number("startIndex", 1) - 1 :]})
        shown, more = page(
            request, items, request.number("page_size", request.number("max_results", 0)) or _PAGE
        )
        return present({listing.array: shown, **more})


def _name_pattern(text: str) -> str:
    found = _FILTER.fullmatch(text)
    if not found:
        raise ApiError(f"Invalid filter: {text}")
    pattern = re.escape(found[3].replace("''", "'"))
    return pattern.replace("%", ".*").replace("_", ".") if found[1].upper() == "LIKE" else pattern
