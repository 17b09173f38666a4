"""The engine's event loop. Times are seconds since the epoch."""

import heapq
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from queue import Empty, SimpleQueue

Callback = Callable[[], object]


@dataclass(slots=True, eq=False)
class Timer:
    """A callback that is due at some time."""

    callback: Callback | None

    def cancel(self) -> None:
        """Keep the callback from running."""
        self.callback = None


class EventLoop:
    """Runs callbacks in time order on one thread. Given a `start`, its clock is virtual and never waits."""

    def __init__(self, start: float | None = None) -> None:
        self._virtual_now = start
        self._timers: list[tuple[float, bool, int, Timer]] = []
        self._order = count()
        self._posted: SimpleQueue[Callback] = SimpleQueue()

    @property
    def virtual(self) -> bool:
        """Whether time jumps to the next callback."""
        return self._virtual_now is not None

    def now(self) -> float:
        """The current time."""
        return time.time() if self._virtual_now is None else self._virtual_now

    def call_at(self, when: float, callback: Callback, *, last: bool = False) -> Timer:
        """Run a callback at a time. `last` lets work that ends at that very moment beat its timeout."""
        timer = Timer(callback)
        heapq.heappush(self._timers, (when, last, next(self._order), timer))
        return timer

    def call_soon(self, callback: Callback) -> Timer:
        """Run a callback once the current one has returned."""
        return self.call_at(self.now(), callback)

    def post(self, callback: Callback) -> None:
        """Like `call_soon`, from another thread. For a real clock only."""
        self._posted.put(callback)

    def advance(self, to: float) -> None:
        """Run everything that is due by a time, and move a virtual clock there."""
        while self._timers and self._timers[0][0] <= to:
            self._fire_next()
        if self._virtual_now is not None:
            self._virtual_now = max(self._virtual_now, to)

    def run_until(self, done: Callable[[], bool]) -> None:
        """Run callbacks until `done()`."""
        while not done():
            wait = self._timers[0][0] - self.now() if self._timers else 60
            if self.virtual or wait <= 0:
                self._fire_next()
                continue
            try:
                callback = self._posted.get(timeout=min(wait, 60))
            except Empty:
                continue
            callback()

    def _fire_next(self) -> None:
        when, _, _, timer = heapq.heappop(self._timers)
        if timer.callback:
            if self._virtual_now is not None:
                self._virtual_now = max(self._virtual_now, when)
            timer.callback()
