"""What a task remembers of the saved job's run that it started.

Such a run carries nothing of ours to find it by, and a clear wipes XComs and the task state store. So the
note is an Airflow Variable, written before the launch and deleted once nothing can need it.
"""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any, NamedTuple

from airflow_lakeflow.errors import LakeflowError
from airflow_lakeflow.version_compat import variables
from airflow_lakeflow.workspace.api_error import ApiError

if TYPE_CHECKING:
    from airflow_lakeflow.runtime.context import RunContext
    from airflow_lakeflow.runtime.databricks.tokens import Identity
    from airflow_lakeflow.runtime.databricks.waiter import Waiter
    from airflow_lakeflow.workspace.client import Client

FORMAT = 1
_RUN_NOW = "2.2/jobs/run-now"


class Note(NamedTuple):
    """One launch, and the round of the task instance that it belongs to."""

    round: str
    max_tries: int
    request: dict[str, Any]
    """What `run-now` was sent, with its token."""
    run_id: int | None = None
    """None until the launch has been answered."""
    repairs: int = 0
    """How many repairs the run has once this round has made its own."""


class Notes:
    """The note of one task instance."""

    def __init__(self, run: RunContext, identity: Identity, client: Client, waiter: Waiter) -> None:
        self._ti, self._identity, self._client, self._waiter = run.ti, identity, client, waiter
        self._key = f"lakeflow_run.{run.ti.dag_id[:100]}.{identity.instance}"

    def read(self) -> Note | None:
        """The note of this round or of one before a clear. Any other is dropped, and its run ended."""
        if not (text := variables().get(self._key, None)):
            return None
        fields = json.loads(text)
        if fields.pop("format") > FORMAT:
            raise LakeflowError.of(
                "newer-format", f"A newer airflow-lakeflow wrote the Variable {self._key}."
            )
        note = Note(**fields)
        if self.is_current(note) or note.max_tries < self._ti.max_tries:
            return note
        # The DAG run was deleted and made again, or set back to queued, and nothing watches that run.
        if note.run_id:
            self._waiter.end_earlier(note.run_id)
        self.delete()
        return None

    def is_current(self, note: Note) -> bool:
        """Whether the task has not been cleared since the note was written."""
        return note.round == self._identity.round

    def write(self, request: dict[str, Any], run_id: int | None = None, repairs: int = 0) -> Note:
        """Store a note for this round."""
        note = Note(self._identity.round, self._ti.max_tries, request, run_id, repairs)
        about = f"The Databricks run of {self._ti.task_id} in {self._ti.run_id}, kept for a retry or a clear."
        variables().set(self._key, json.dumps({"format": FORMAT, **note._asdict()}), description=about)
        return note

    def launch(self, request: dict[str, Any]) -> Note:
        """Start a run, or get the one that the request's token started. Raises `ApiError`."""
        self.write(request)
        try:
            return self.write(request, self._client.start_run(_RUN_NOW, request))
        except ApiError as error:
            if error.refused:
                self.delete()
            raise

    def run_id(self, note: Note) -> int | None:
        """The run of an earlier round's note. Only its token can find that of an unanswered launch."""
        try:
            return note.run_id or self._client.start_run(_RUN_NOW, note.request)
        except ApiError as error:
            if not error.refused:
                raise
        return None

    def delete(self) -> None:
        """Drop the note."""
        variables().delete(self._key)
