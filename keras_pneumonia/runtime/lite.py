"""Run a TFLite file with LiteRT, from any number of threads."""

import threading
import time

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from chest_datasets.files import map_in_order, usable_cores

DEFAULT_SIGNATURE = "serving_default"
RAW_SIGNATURE = "raw"
PIXELS_SIGNATURE = "pixels"
CONTRACT_SIGNATURE = "contract"

Outputs = dict[str, np.ndarray]


class LiteModel:
    """Each calling thread gets its own interpreter, which uses ``threads`` cores."""

    def __init__(
        self, content: bytes, signature: str = DEFAULT_SIGNATURE, threads: int = 1
    ) -> None:
        self._content = content
        self._signature = signature
        self._threads = threads
        self._local = threading.local()

    def __call__(self, pixels: np.ndarray) -> Outputs:
        """The outputs for one (size, size) 8-bit grey image, without the batch axis."""
        if not hasattr(self._local, "run"):
            interpreter = Interpreter(model_content=self._content, num_threads=self._threads)
            self._local.run = interpreter.get_signature_runner(self._signature)
        outputs = self._local.run(pixels=pixels[None, :, :, None])
        return {name: value[0] for name, value in outputs.items()}

    def run_all(self, images: np.ndarray) -> Outputs:
        answers = list(map_in_order(self, images))
        return {name: np.stack([answer[name] for answer in answers]) for name in answers[0]}


def latency(content: bytes, pixels: np.ndarray) -> float:
    """The median milliseconds for one image, on as many cores as a tablet spares."""
    model, times = LiteModel(content, threads=min(usable_cores(), 4)), [0.0]
    model(pixels)
    while len(times) <= 5 or (len(times) <= 100 and sum(times) < 0.2):
        started = time.perf_counter()
        model(pixels)
        times.append(time.perf_counter() - started)
    return round(1e3 * float(np.median(times[1:])), 3)
