"""Run folders: the place for whatever must not travel with a model."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from keras_pneumonia.support import library_log
from keras_pneumonia.support.console import say

DEFAULT_RUN_DIR = "runs"
_CHECKPOINTS = "checkpoints"


def new_run(run_dir: str | Path, kind: str) -> Path:
    """A fresh folder that only its owner can read, since it will hold patient images."""
    Path(run_dir).mkdir(parents=True, exist_ok=True)
    prefix = f"{kind}-{time.strftime('%Y%m%d-%H%M%S')}-"
    folder = Path(run_dir) / Path(tempfile.mkdtemp(prefix=prefix, dir=run_dir)).name
    library_log.keep_in(folder)
    return folder


def unfinished(run_dir: str | Path, kind: str) -> list[Path]:
    """The checkpoints of such runs, newest first."""
    return sorted(Path(run_dir).glob(f"{kind}-*/{_CHECKPOINTS}/*.npz"), reverse=True)


@contextlib.contextmanager
def resumable_run(run_dir: str | Path, kind: str, resume: bool) -> Iterator[Path]:
    """Yields a locked checkpoint folder inside a run folder, and empties it on success."""
    with contextlib.ExitStack() as held:
        for checkpoint in unfinished(run_dir, kind) if resume else []:
            folder = checkpoint.parent
            with contextlib.suppress(Timeout):  # that run is still going
                held.enter_context(FileLock(folder / "lock", timeout=0))
                say(f"Resuming {folder.parent}.")
                library_log.keep_in(folder.parent)
                break
        else:
            if resume:
                say(f"No unfinished run in {run_dir} has this data and recipe; starting anew.")
            folder = new_run(run_dir, kind) / _CHECKPOINTS
            folder.mkdir()
            held.enter_context(FileLock(folder / "lock"))
        yield folder
        for checkpoint in folder.glob("*.npz"):
            checkpoint.unlink()
