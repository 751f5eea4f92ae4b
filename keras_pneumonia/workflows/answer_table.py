"""``predict --csv``: a table that replaces nothing but earlier answers."""

import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from chest_datasets.errors import InputError
from keras_pneumonia import tasks
from keras_pneumonia.runtime.prediction import Answer
from keras_pneumonia.store.card import Contract
from keras_pneumonia.support.spreadsheet import csv_rows

_COLUMNS = ["file", "frame", "model", "status", "label", "positive", "score", "reason"]


@contextlib.contextmanager
def answer_table(
    path: Path, inputs: Sequence[str], contracts: Sequence[Contract]
) -> Iterator[Callable[[Answer], None]]:
    """Yields a function that adds one answer. The file changes only if the run finishes."""
    replaces = path.is_file() and path.stat().st_size > 0
    if replaces:
        with path.open("rb") as file:
            if not file.read(100).startswith(",".join(_COLUMNS).encode()):
                raise InputError(f"{path}: exists and is not a table of answers; pass a new name")
        if missing := [name for name in inputs if not os.path.lexists(name)]:
            raise InputError(f"{missing[0]}: no such file or folder; {path} was left as it is")
    columns = [*_COLUMNS, *(f for one in contracts for f in tasks.named(one.task).answer_fields)]
    columns += ["synthetic"] * any(one.synthetic for one in contracts)
    columns += [f"p_{name}" for one in contracts for name in one.classes]
    columns = list(dict.fromkeys([*columns, "study_uid", "instance_uid"]))
    statuses = set()
    with csv_rows(path, columns) as write:

        def add(answer: Answer) -> None:
            statuses.add(answer.status)
            write(map(answer.to_row().get, columns))

        yield add
        if replaces and statuses <= {"error"}:
            raise InputError(f"no image could be read; {path} was left as it is")
