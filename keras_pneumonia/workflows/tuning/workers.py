"""``tune --workers``: KerasTuner's chief on loopback, and worker processes that it outlives."""

import contextlib
import os
import pickle
import subprocess
import sys
import threading
import time
from collections import Counter
from typing import Any

from chest_datasets.errors import InputError
from chest_datasets.files import usable_cores
from keras_oracles.internals import serve_oracle
from keras_pneumonia.support.console import say

_LOOPBACK = "127.0.0.1"
_WORKER_PROGRAM = "keras_pneumonia.cli.tune_worker"
_GAVE_UP = (1, 2)
"""A worker's own exit statuses. Any other means that it was killed, on Windows too."""
_DEATHS_BEFORE_GIVING_UP = 3


def supervise(oracle: Any, count: int, request: Any) -> None:
    """Each worker gets ``request``. One that is killed starts again with its trial."""
    server, port = serve_oracle(oracle, _LOOPBACK)
    threads = str(max(1, usable_cores() // count))
    environment = os.environ | {
        "KERASTUNER_ORACLE_IP": _LOOPBACK,
        "KERASTUNER_ORACLE_PORT": str(port),
        "no_grpc_proxy": _LOOPBACK,
        "TF_NUM_INTRAOP_THREADS": threads,
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
    }
    try:
        messages: int | None = sys.stderr.fileno()
    except OSError:  # a notebook's has none
        messages = None

    def start(name: str) -> subprocess.Popen[bytes]:
        worker = subprocess.Popen(
            [sys.executable, "-m", _WORKER_PROGRAM],
            stdin=subprocess.PIPE,
            stderr=messages,
            env=environment | {"KERASTUNER_TUNER_ID": name},
            bufsize=0,
        )
        assert worker.stdin
        worker.stdin.write(pickle.dumps(request))
        return worker

    workers = {name: start(name) for name in (f"tuner{i}" for i in range(count))}
    deaths: Counter[str] = Counter()
    try:
        while workers:
            time.sleep(0.1)
            for name in [name for name, worker in workers.items() if worker.poll() is not None]:
                with workers.pop(name) as worker:
                    if worker.returncode in _GAVE_UP:
                        raise InputError(f"the worker {name} failed; its message is above")
                if worker.returncode:
                    say(f"The worker {name} was killed; starting it again.")
                    _count_death(oracle, name, deaths)
                    workers[name] = start(name)
    finally:
        for worker in workers.values():
            with worker:
                worker.kill()
        server.stop(None).wait()


def _count_death(oracle: Any, name: str, deaths: Counter[str]) -> None:
    """A trial that needs more memory than there is would otherwise kill workers for ever."""
    trial = oracle.ongoing_trials.get(name)
    cause = trial.trial_id if trial else name
    deaths[cause] += 1
    if deaths[cause] >= _DEATHS_BEFORE_GIVING_UP:
        if not trial:
            raise InputError(f"the worker {name} keeps dying; try fewer --workers")
        trial.status = "FAILED"
        oracle.end_trial(trial)


def request_from_chief() -> Any:
    """In a worker: what ``supervise`` was given. The worker then ends when its chief does."""

    def follow_the_chief() -> None:
        with contextlib.suppress(OSError):
            os.read(0, 1)  # returns when the chief's end of the pipe closes
        os._exit(1)

    request = pickle.load(sys.stdin.buffer)
    threading.Thread(target=follow_the_chief, daemon=True).start()
    return request
