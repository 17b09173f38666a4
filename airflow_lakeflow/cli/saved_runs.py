"""How commands read, print and save runs."""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from airflow_lakeflow.errors import InputError
from airflow_lakeflow.files import write_atomically
from airflow_lakeflow.runs.model import Run
from airflow_lakeflow.runs.table import run_table
from airflow_lakeflow.terminal import print_json


def load_run(path: Path | None) -> Run | None:
    """The one run that a file holds."""
    if path is None:
        return None
    from airflow_lakeflow.runs.files import read_run

    return read_run(path)


def require_file_place(save: Path | None) -> None:
    """Raise `InputError`, before any real work is done, if its record could not be saved."""
    if save and (save.is_dir() or not save.absolute().parent.is_dir()):
        raise InputError.of("bad-option", "--save takes a file in a folder that exists.", file=save)


def show_run(run: Run, save: Path | None, *, as_json: bool) -> None:
    """Print a run, then save it if asked."""
    document = run.to_api() if as_json or save else None
    with saved_afterwards(document, save):
        if as_json:
            print_json(document)
        else:
            print(run_table(run, sys.stdout))


@contextmanager
def saved_afterwards(document: object, save: Path | None) -> Iterator[None]:
    """A reader that closes the pipe early, such as `head`, must not cost the record of real work."""
    try:
        yield
    finally:
        if save:
            write_atomically(save, json.dumps(document, indent=1) + "\n")
