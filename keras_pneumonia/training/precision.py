"""Choose the fastest precision that the hardware computes natively."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import keras
import tensorflow as tf


def best_policy() -> str:
    if gpus := tf.config.list_physical_devices("GPU"):
        details = tf.config.experimental.get_device_details(gpus[0])
        generation = details.get("compute_capability", (0, 0))[0]
        return policy_for(gpu_generation=generation)
    cpuinfo = Path("/proc/cpuinfo")
    return policy_for(cpu_flags=cpuinfo.read_text() if cpuinfo.exists() else "")


def policy_for(gpu_generation: int = 0, cpu_flags: str = "") -> str:
    if gpu_generation >= 8 or {"avx512_bf16", "amx_bf16"} & set(cpu_flags.split()):
        return "mixed_bfloat16"
    return "mixed_float16" if gpu_generation == 7 else "float32"


@contextlib.contextmanager
def layers_built_in(policy: str) -> Iterator[None]:
    previous = keras.config.dtype_policy()
    keras.config.set_dtype_policy(best_policy() if policy == "auto" else policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(previous)
