"""Putting the bridge in a workspace. Nothing else in this package writes a file there."""

from base64 import b64decode, b64encode
from typing import Any

from airflow_lakeflow.errors import InputError, LakeflowError
from airflow_lakeflow.workspace.bridge import is_bridge, source
from airflow_lakeflow.workspace.sdk_transport import RefusedError, WorkspaceReader


class _Writer(WorkspaceReader):
    def post(self, endpoint: str, **body: Any) -> None:
        try:
            self._client.do("POST", f"/api/{endpoint}", body=body, headers=dict(self._headers))
        except (OSError, ValueError) as error:
            # The SDK appends a dump of the request and its configuration.
            raise self.failure(str(error).partition("\n")[0].partition(". Config: ")[0]) from None

    def failure(self, message: str) -> LakeflowError:
        return LakeflowError.of("bridge-not-installed", f"{self.host}: {message}")


def install(path: str, profile: str | None = None, *, overwrite: bool = False) -> str:
    """Import the notebook unless it is there already, and say what was done."""
    folder, _, name = path.rpartition("/")
    if not (path.startswith("/") and folder and name):
        raise InputError.of("bad-option", f"--path is {path!r}; give a notebook's full path in a folder.")
    workspace = _Writer(profile)
    try:
        found = workspace.get("2.0/workspace/export", path=path, format="SOURCE")
    except RefusedError as error:
        if not error.gone:
            raise workspace.failure(f"{path} cannot be used. {error}") from None
    else:
        if is_bridge(b64decode(found.get("content", "")).decode("utf-8", "replace")):
            return f"The bridge is already at {path} in {workspace.host}."
        if not overwrite:
            raise workspace.failure(
                f"Something else is at {path}. Replace it with --overwrite, or use --path."
            )
    workspace.post("2.0/workspace/mkdirs", path=folder)
    notebook = {"format": "SOURCE", "language": "PYTHON", "content": b64encode(source().encode()).decode()}
    workspace.post("2.0/workspace/import", path=path, overwrite=overwrite, **notebook)
    return f"Put the bridge at {path} in {workspace.host}."
