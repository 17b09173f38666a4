"""Real Airflow for tests. Each is started on first use, and shared by all tests of one pytest process."""

import pytest


@pytest.fixture(scope="session")
def embedded_airflow():
    """An `EmbeddedAirflow`. Pass connections to each run with `env=`."""
    from airflow_lakeflow.equivalence.embedded.client import EmbeddedAirflow

    with EmbeddedAirflow() as airflow:
        yield airflow


@pytest.fixture(scope="session")
def cluster():
    """A `Cluster`: a real scheduler and triggerer. Give each test's DAGs and connections their own ids."""
    from tests.support.cluster import Cluster

    with Cluster() as running:
        yield running
