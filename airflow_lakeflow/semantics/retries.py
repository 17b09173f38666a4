"""How often a task is attempted, and when."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from airflow_lakeflow.semantics.states import State
from airflow_lakeflow.semantics.task_types import CONDITION, FOR_EACH, is_serverless, task_type

UNLIMITED = 10**9
"""Stands for `max_retries: -1`. Airflow adds to `retries` on a clear, so this leaves room in an int32."""

SERVERLESS_RETRIES = 1
"""Auto-optimization added one attempt in every recorded run."""


class RetryPolicy(NamedTuple):
    """One task's retry and timeout settings, in seconds."""

    retries: int = 0
    interval: float = 0
    timeout: float | None = None
    retry_on_timeout: bool = False

    def is_retryable(self, state: State) -> bool:
        """Whether an attempt that ends in `state` is followed by another while retries are left."""
        return state is State.FAILED or (state is State.TIMEDOUT and self.retry_on_timeout)

    def retries_after(self, state: State, attempts: int) -> bool:
        """Whether another attempt follows when the last of `attempts` ended in `state`."""
        return self.is_retryable(state) and attempts <= self.retries

    def next_start(self, failed_start: float, failed_end: float) -> float:
        """When the next attempt starts: the interval counts from the start of the failed one."""
        return max(failed_end, failed_start + self.interval)


def retry_policy(settings: Mapping[str, Any], serverless_retries: int = SERVERLESS_RETRIES) -> RetryPolicy:
    """Read a task's policy. If/else tasks take no retries, and a for each leaves them to its nested task."""
    kind = task_type(settings)
    if kind == CONDITION:
        return RetryPolicy()
    timeout = settings.get("timeout_seconds") or None
    if kind == FOR_EACH:
        return RetryPolicy(timeout=timeout)
    retries = settings.get("max_retries", 0)
    if retries == 0 and is_auto_optimized(settings):
        retries = serverless_retries
    return RetryPolicy(
        retries=UNLIMITED if retries < 0 else min(retries, UNLIMITED),
        interval=settings.get("min_retry_interval_millis", 0) / 1000,
        timeout=timeout,
        retry_on_timeout=settings.get("retry_on_timeout", False),
    )


def is_auto_optimized(settings: Mapping[str, Any]) -> bool:
    """Whether serverless auto-optimization may retry the task even with `max_retries: 0`."""
    return is_serverless(settings) and not settings.get("disable_auto_optimization", False)
