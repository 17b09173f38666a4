"""The stand-in's time: an event loop that catches up with the wall clock whenever it is looked at."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import RLock

from airflow_lakeflow.engine.bodies import Finish, Stop
from airflow_lakeflow.engine.event_loop import Callback, EventLoop
from airflow_lakeflow.runs.result import Result


class Clock(EventLoop):
    """A virtual clock that runs at `speed` times the wall clock, with no thread of its own."""

    def __init__(self, speed: float, start: float | None = None) -> None:
        super().__init__(time.time() if start is None else start)
        self._speed, self._origin, self._began = speed, self.now(), time.monotonic()
        self._lock = RLock()
        self._depth = 0

    @contextmanager
    def held(self) -> Iterator[None]:
        """Bring everything up to date, and keep other threads out."""
        with self._lock:
            self._depth += 1
            try:
                if self._depth == 1:
                    self.advance(self._origin + (time.monotonic() - self._began) * self._speed)
                yield
                if self._depth == 1:
                    self.advance(self.now())
            finally:
                self._depth -= 1

    def skip(self, seconds: float) -> None:
        """Jump ahead."""
        with self.held():
            self._origin += seconds
            self.advance(self.now() + seconds)

    def finish_after(self, seconds: float, result: Result, finish: Finish) -> Stop:
        """End an attempt with a known result."""
        self.call_at(self.now() + seconds, lambda: finish(result))
        return lambda: result

    def post(self, callback: Callback) -> None:
        """Run a callback from another thread."""
        with self.held():
            self.call_soon(callback)
