"""Scripted misbehaviour: errors, lost answers, delays and states that do not exist yet."""

import time
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from random import Random
from typing import Any

from airflow_lakeflow.testing.standin.api.messages import ApiError, Request, Response

_CODES = {
    400: "INVALID_PARAMETER_VALUE",
    401: "UNAUTHENTICATED",
    403: "PERMISSION_DENIED",
    404: "RESOURCE_DOES_NOT_EXIST",
    429: "REQUEST_LIMIT_EXCEEDED",
    503: "TEMPORARILY_UNAVAILABLE",
}


@dataclass(eq=False)
class Fault:
    """Something that goes wrong with the requests whose path matches a glob, such as `jobs/runs/*`."""

    path: str = "*"
    status: int | None = None
    """Answer with this HTTP error."""
    retry_after: int | None = None
    drop: bool = False
    """Close the connection without an answer."""
    after: bool = False
    """Carry the request out first, so that only its answer is lost or late."""
    delay: float = 0
    """Seconds to wait, by the wall clock."""
    state: dict[str, str] | None = None
    """Report this `state` for the run, whatever it really is."""
    times: int | None = None
    """How many requests it hits: one by default, or no limit if `seconds` or `rate` is given."""
    seconds: float | None = None
    """How long it lasts from its first hit, by the wall clock."""
    rate: float | None = None
    """The share of matching requests that it hits, drawn from `seed`."""
    seed: int = 0
    skip: int = 0
    """How many matching requests pass before it begins."""
    hits: int = field(default=0, init=False)

    def __post_init__(self) -> None:
        if self.times is None and self.seconds is None and self.rate is None:
            self.times = 1
        self._random = Random(self.seed)
        self._ends: float | None = None

    def clear(self) -> None:
        """End the fault now."""
        self.times = 0

    def strikes(self, request: Request) -> bool:
        """Whether this request is hit, which counts against `times`."""
        spent = self.times is not None and self.hits >= self.times
        over = self._ends and time.monotonic() > self._ends
        if spent or over or not fnmatchcase(request.path, self.path):
            return False
        if self.skip:
            self.skip -= 1
            return False
        if self.rate is not None and self._random.random() >= self.rate:
            return False
        if self.seconds is not None and self._ends is None:
            self._ends = time.monotonic() + self.seconds
        self.hits += 1
        return True

    @property
    def refuses(self) -> bool:
        """Whether the request never reaches its route."""
        return not self.after and (self.drop or self.status is not None)

    def spoil(self, response: Response | None) -> Response | None:
        """What the client gets in place of the route's answer. None drops the connection."""
        if self.drop:
            return None
        if self.status:
            error = ApiError("A scripted fault.", _CODES.get(self.status, "INTERNAL_ERROR"), self.status)
            headers = {} if self.retry_after is None else {"Retry-After": str(self.retry_after)}
            return error.response._replace(headers=headers)
        if self.state and response and isinstance(response.body, dict) and "state" in response.body:
            status: dict[str, Any] = {"state": self.state.get("life_cycle_state")}
            return response._replace(body={**response.body, "state": self.state, "status": status})
        return response
