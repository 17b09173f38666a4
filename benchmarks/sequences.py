"""`python -m benchmarks.sequences FIRST LAST [--real] [--all]`: seeded marks, clears, cancels and kills."""

import argparse
import os
import sys
import time
from collections import Counter
from importlib.metadata import version

from tests.support.cluster import Cluster
from tests.support.sequences.embedded import SteppedAirflow
from tests.support.sequences.real import play_on


def embedded(seeds):
    with SteppedAirflow() as airflow:
        yield from map(airflow.play, seeds)


def real(seeds):
    with Cluster() as cluster:
        yield from play_on(cluster, seeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("last", type=int, help="the last seed, which is played too")
    parser.add_argument("--real", action="store_true", help="use a real scheduler and its REST API")
    parser.add_argument("--all", action="store_true", help="print the sequences that pass too")
    arguments = parser.parse_args()
    seeds, counts, failed = range(arguments.first, arguments.last + 1), Counter(), []
    began = time.monotonic()
    for outcome in (real if arguments.real else embedded)(seeds):
        counts += outcome.counts
        if outcome.violations:
            failed.append(outcome)
        if outcome.violations or arguments.all:
            print(outcome, end="\n\n", flush=True)
    for kind, count in sorted(counts.items()):
        print(f"{count:7}  {kind}")
    for outcome in failed:
        print(f"Failed: seed {outcome.seed}, {outcome.violations[0]}")
    passed = f"{len(seeds) - len(failed)} of {len(seeds)} sequences passed"
    cost = f"{time.monotonic() - began:.0f} s" + f" ({sum(os.times()[:4]):.0f} s of CPU)" * (
        not arguments.real
    )
    print(f"Airflow {version('apache-airflow')}: {passed}, in {cost}.")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
