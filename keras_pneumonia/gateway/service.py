"""Check the options, start the gateway's parts, and stop them again."""

import contextlib
import math
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import filelock
import platformdirs

from chest_datasets.errors import InputError
from chest_datasets.files import MAX_FILE_BYTES
from keras_pneumonia.gateway import access
from keras_pneumonia.gateway.answer_log import AnswerLog
from keras_pneumonia.gateway.health import Health, tell
from keras_pneumonia.gateway.models import CurrentModels
from keras_pneumonia.gateway.spool import Spool

DEFAULT_DICOM_PORT = 11112
_STOP_SECONDS = 5.0


def run(
    model: str | Path | None,
    server: str | None,
    host: str,
    port: int,
    token_file: str | Path | None,
    dicom_port: int | None,
    send_to: str | None,
    aet: str,
    allow: Sequence[str],
    state_dir: str | Path | None,
    max_megabytes: float,
    max_queue: int,
) -> None:
    """Serve until Ctrl+C or SIGTERM. ``keras_pneumonia.serve.serve`` explains the arguments."""
    archive = None if send_to is None else access.Archive.parse(send_to)
    callers, title = list(map(access.Caller.parse, allow)), access.checked_title(aet, "--aet")
    if archive and dicom_port is None:
        dicom_port = DEFAULT_DICOM_PORT
    if callers and dicom_port is None:
        raise InputError("--allow names DICOM callers, so it needs --dicom-port or --send-to")
    token = None if token_file is None else access.read_token(token_file)
    host = access.checked_host(host, bool(token), dicom_port is not None and not callers)
    access.check_port(port, "--port")
    access.check_port(dicom_port or 0, "--dicom-port")
    max_bytes = _checked_limits(max_megabytes, max_queue)
    with _needing_the_extra():
        from keras_pneumonia.gateway import web

        if dicom_port is not None:
            from keras_pneumonia.gateway import answerer, receiver, sender
    # Their warnings quote header values, such as a name that is too long.
    warnings.filterwarnings("ignore", module="pydicom|highdicom|pynetdicom")

    health = Health()
    models = CurrentModels(model, server, health)
    folder = Path(state_dir or platformdirs.user_state_dir("keras-pneumonia")).expanduser()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    log, spool = AnswerLog(folder / "answers.jsonl"), None
    jobs = [models.follow]
    with contextlib.ExitStack() as running:
        if dicom_port is not None:
            running.enter_context(_only_user_of(folder))
            spool = Spool(folder, log, max_queue)
            jobs.append(answerer.Answerer(spool, models, health, reports=bool(archive)).run)
            jobs += [sender.Sender(title, archive, spool, health).run] if archive else []
        with _binding(host, port):
            http = web.listen(
                web.Application(models, log, health, spool, token), host, port, max_bytes
            )
        running.callback(http.stop)
        addresses = [f"http://{access.endpoint(host, int(http.bind_addr[1]))}/"]
        running.enter_context(_in_background(jobs))
        if spool is not None and dicom_port is not None:
            dicom = receiver.Receiver(title, callers, archive, spool)
            running.callback(dicom.close)
            with _binding(host, dicom_port):
                dicom_port = dicom.listen(host, dicom_port, max_bytes)
            addresses.append(f"{title}@{access.endpoint(host, dicom_port)}")
            tell(
                f"Results go to {archive}." if archive else "No --send-to: results are only logged."
            )
        # Not in this thread: an interrupt inside the server's own locks can hang its shutdown.
        serving = threading.Thread(target=http.serve, daemon=True)
        serving.start()
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGTERM, signal.default_int_handler)
            running.callback(signal.signal, signal.SIGTERM, before)
        with contextlib.suppress(KeyboardInterrupt):
            tell(f"Answering with {', '.join(models.names)}. The log is {log.path}.")
            print("\n".join(addresses), flush=True)
            while serving.is_alive():
                time.sleep(0.5)
            raise OSError("the HTTP server stopped by itself")


def _checked_limits(max_megabytes: float, max_queue: int) -> int:
    most = math.floor(MAX_FILE_BYTES / 1e6)
    if not 0 < max_megabytes <= most:
        raise InputError(f"--max-megabytes is {max_megabytes:g}; expected above 0, up to {most}")
    if max_queue < 1:
        raise InputError(f"--max-queue is {max_queue}; expected at least 1")
    return round(max_megabytes * 1e6)


@contextlib.contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"serve needs {error.name}; install it with: pip install 'keras-pneumonia[serve]'"
        ) from error


@contextlib.contextmanager
def _binding(host: str, port: int) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        place = access.endpoint(host, port)
        raise InputError(f"cannot listen on {place}: {error.strerror or error}") from error


def _only_user_of(folder: Path) -> contextlib.AbstractContextManager[object]:
    try:
        return filelock.FileLock(folder / "lock").acquire(timeout=0)
    except filelock.Timeout as error:
        raise InputError(f"{folder}: another gateway uses it; pass another --state-dir") from error


@contextlib.contextmanager
def _in_background(jobs: Sequence[Callable[[threading.Event], None]]) -> Iterator[None]:
    """A job that is stuck is left behind: the queue on disk is safe at any moment."""
    stop = threading.Event()
    threads = [threading.Thread(target=job, args=(stop,), daemon=True) for job in jobs]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(_STOP_SECONDS)
