"""Real Airflow for tests. Each is started on first use, and shared by all tests of one pytest process."""

import pytest


@pytest.fixture(scope="session")
def embedded_airflow():
    """A `ClearableAirflow`. Pass connections to each run with `env=`."""
    from tests.support.embedded import ClearableAirflow

    with ClearableAirflow() as airflow:
        yield airflow


@pytest.fixture(scope="session")
def cluster():
    """A `Cluster`: a real scheduler and triggerer. Give each test's DAGs and connections their own ids."""
    from tests.support.cluster import Cluster

    with Cluster() as running:
        yield running


@pytest.fixture
def workspace(embedded_airflow):
    """A stand-in workspace that the embedded Airflow is connected to."""
    from tests.support.on_databricks import Workspace

    with Workspace(embedded_airflow) as standin:
        yield standin


@pytest.fixture
def project(tmp_path):
    """A folder for a job's own code."""
    from tests.support.local_code import Project

    return Project(tmp_path)
