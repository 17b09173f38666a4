"""Playing several scenarios at once on one cluster, since each spends most of its time waiting."""

import contextlib
from concurrent.futures import ThreadPoolExecutor


@contextlib.contextmanager
def playing(scenarios, width=6):
    """Start functions, given by name, `width` at a time and in order. Yields a future for each name.

    Yield that from a module's fixture. A test's `futures[name].result()` then waits for its own scenario,
    and returns or raises what that did.
    """
    pool = ThreadPoolExecutor(width, thread_name_prefix="scenario")
    try:
        yield {name: pool.submit(scenario) for name, scenario in scenarios.items()}
    finally:
        pool.shutdown(cancel_futures=True)
