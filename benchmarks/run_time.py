"""`python -m benchmarks.run_time`: what running costs, beside the Databricks provider's operators."""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import dag_runs, waits


def rows(scratch):
    yield from waits.first_look(scratch)
    # Both spend most of their time waiting.
    with ThreadPoolExecutor() as threads:
        steady = threads.submit(waits.steady, scratch)
        yield from dag_runs.rows(scratch)
        yield from steady.result()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for row in rows(Path(folder)):
            print(row, flush=True)
