"""Plays the scenarios of this folder side by side, each on a stage of its own."""

from functools import partial
from itertools import count

import pytest

from tests.support.cluster_scenarios import playing
from tests.support.cluster_stage import Stage
from tests.support.skips import reason_to_skip

_NUMBERS = count()


def _scope(fixture_name, config):
    """xdist hands each worker a file at a time, and does not say which will follow."""
    return "module" if hasattr(config, "workerinput") else "session"


@pytest.fixture(scope=_scope)
def played(cluster, request, tmp_path_factory):
    """A future for each selected test, by its node id."""

    def play(test, name, folder):
        with Stage(cluster, name, folder, **test.stage_options) as stage:
            test.play(stage)

    in_scope = (item for item in request.session.items if request.node in item.listchain())
    items = [item for item in in_scope if "played" in item.fixturenames]
    # The scenarios that wait for a timeout use no processor meanwhile, so they go first.
    items.sort(key=lambda item: item.path.stem != "test_timeouts")
    scenarios = {
        item.nodeid: partial(
            play, item.function, f"touched_{next(_NUMBERS)}", tmp_path_factory.mktemp("stage")
        )
        for item in items
        if not reason_to_skip(item)
    }
    with playing(scenarios) as futures:
        yield futures
