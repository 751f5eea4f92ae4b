"""Find leaks, duplicates, conflicting labels and shortcuts in a data set."""

import sys
from pathlib import Path
from typing import Any, Unpack

from keras_pneumonia import cli
from keras_pneumonia.cli.options import READING
from keras_pneumonia.cli.results import show_audit
from keras_pneumonia.store.runs import DEFAULT_RUN_DIR
from keras_pneumonia.workflows.sources import Data, ReadingOptions, Sources


def audit(
    data: Sources, *, run_dir: str | Path = DEFAULT_RUN_DIR, **reading: Unpack[ReadingOptions]
) -> dict[str, Any]:
    """Check a data set, and return what was found, with file names.

    Args:
        data: A source, or a list of sources to merge.
        run_dir: Where the page that shows the pictures goes. ``report`` is its path.
        **reading: ``column``, ``where``, ``label`` and ``allow_missing``.

    Example::

        leaks = audit("my_films.csv")["patients_across_splits"]
    """
    from keras_pneumonia.workflows.audit import run

    return run(Data.of(data, **reading), run_dir)


def main(argv: list[str] | None = None) -> int:
    parser = cli.parser_for("audit", __doc__, "data!", *READING, "run-dir", "json")
    return cli.run(parser, lambda json=False, **options: show_audit(audit(**options), json), argv)


if __name__ == "__main__":
    sys.exit(main())
