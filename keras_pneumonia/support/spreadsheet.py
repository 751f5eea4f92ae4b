"""CSV that is safe to open in a spreadsheet."""

import contextlib
import csv
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path


def _as_text(cell: object) -> object:
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell


@contextlib.contextmanager
def csv_rows(path: Path, header: Sequence[str]) -> Iterator[Callable[[Iterable[object]], None]]:
    """Yields a function that writes one row. The file appears only once it is whole."""
    path.parent.mkdir(parents=True, exist_ok=True)
    is_stream = path.exists() and not path.is_file()  # such as /dev/stdout
    path = path if is_stream else path.resolve()
    partial = path if is_stream else path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            if path.is_file():
                partial.chmod(path.stat().st_mode)
            writer = csv.writer(file)

            def write(row: Iterable[object]) -> None:
                writer.writerow(map(_as_text, row))

            write(header)
            yield write
        if not is_stream:
            partial.replace(path)
    finally:
        if not is_stream:
            partial.unlink(missing_ok=True)
