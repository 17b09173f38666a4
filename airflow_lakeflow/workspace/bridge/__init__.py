"""The bridge: a small notebook that carries task values between runs, since no API returns them."""

from importlib.resources import files

DEFAULT_PATH = "/Workspace/Shared/airflow_lakeflow/bridge_v1"


def source() -> str:
    """The notebook, in Databricks' source format."""
    return files(__name__).joinpath("notebook.txt").read_text("utf-8")


def is_bridge(text: str) -> bool:
    """Whether an exported notebook is the bridge. A workspace may change blank lines and line ends."""
    return [line.rstrip() for line in text.splitlines() if line.strip()] == [
        line for line in source().splitlines() if line
    ]
