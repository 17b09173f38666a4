"""An embedded Airflow that plays sequences on a virtual clock. Run as a module, this is its worker."""

from pathlib import Path

from airflow_lakeflow.equivalence.embedded.client import EmbeddedAirflow
from airflow_lakeflow.equivalence.embedded.inside import worker

_SETTINGS = {
    "PYTHONPATH": str(Path(__file__).parents[3]),
    "PYTHONHASHSEED": "0",
    "AIRFLOW__LOGGING__LOGGING_LEVEL": "CRITICAL",
}


class SteppedAirflow(EmbeddedAirflow):
    worker = "tests.support.sequences.embedded"

    def __init__(self):
        super().__init__(_SETTINGS)

    def play(self, seed, script=None):
        """A seed's `Outcome`, which is always the same."""
        return self.call("play", seed=seed, script=script)


if __name__ == "__main__":
    worker.main({"play": "tests.support.sequences.inside.entry:play"})
