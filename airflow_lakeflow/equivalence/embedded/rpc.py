"""A child process with an Airflow of its own, whose functions are called over a pipe.

Airflow reads its settings once, at import, so only another process can be kept apart from the user's.
"""

import os
import pickle
import signal
import subprocess
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from airflow_lakeflow.errors import InputError, LakeflowError

OUTPUT = "output.log"
"""The file in the child's AIRFLOW_HOME that takes all that it prints."""

_SETTINGS = {
    "AIRFLOW__CORE__LOAD_EXAMPLES": "False",
    "AIRFLOW__CORE__FERNET_KEY": "",
    "AIRFLOW__CORE__MIN_SERIALIZED_DAG_UPDATE_INTERVAL": "0",
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "300",
    "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
    "AIRFLOW__OPENLINEAGE__DISABLED": "True",  # `OPENLINEAGE_URL` must not be sent simulated runs.
    "SCARF_ANALYTICS": "false",
    "PYTHONUNBUFFERED": "1",
    "PYTHONIOENCODING": "utf-8:backslashreplace",
}


def private_environment(home: Path, extra: Mapping[str, str]) -> dict[str, str]:
    """This process's environment without its Airflow settings, for an Airflow that lives in `home`."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("AIRFLOW")}
    return {**inherited, **_SETTINGS, **extra, "AIRFLOW_HOME": str(home)}


class Child:
    """Starts a module that calls `serve`, and calls its functions."""

    def __init__(self, module: str, environment: Mapping[str, str]) -> None:
        self._output = Path(environment["AIRFLOW_HOME"], OUTPUT)
        with self._output.open("ab") as output:
            self.process = subprocess.Popen(
                [sys.executable, "-P", "-m", module],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=output,
                env=environment,
                start_new_session=True,
            )

    def call(self, function: str, **arguments: Any) -> Any:
        """Call a function in the child, and return its result or raise its error."""
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(pickle.dumps((function, arguments)))
            self.process.stdin.flush()
            result, error = pickle.load(self.process.stdout)
        except (EOFError, BrokenPipeError):
            self.close()
            last = "\n".join(self._output.read_text("utf-8", "replace").splitlines()[-15:])
            raise InputError.of("airflow-stopped", f"The embedded Airflow stopped: {last}") from None
        except BaseException:
            # The answer that is still to come would be taken for the next call's.
            self.close()
            raise
        if error:
            raise error
        return result

    def close(self) -> None:
        """End the child and whatever it started."""
        assert self.process.stdin and self.process.stdout
        if self.process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        with suppress(BrokenPipeError):
            self.process.stdin.close()
        self.process.stdout.close()


def serve(functions: Mapping[str, Any]) -> None:
    """Answer a `Child`'s calls until it hangs up. Call this before anything prints."""
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    while calls.peek(1):
        function, arguments = pickle.load(calls)
        try:
            answer = pickle.dumps((functions[function](**arguments), None))
        except LakeflowError as error:
            answer = pickle.dumps((None, error))
        except Exception:
            answer = pickle.dumps((None, RuntimeError(f"In the embedded Airflow:\n{traceback.format_exc()}")))
        answers.write(answer)
        answers.flush()
    # Airflow leaves threads that would keep the process alive.
    os._exit(0)
