"""Where training runs: one device, several, several machines, or a TPU."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from chest_datasets.errors import InputError
from keras_pneumonia.support.keras_internals import repair_fit_for_workers
from keras_pneumonia.support.tensors import accelerators
from keras_pneumonia.training.precision import best_policy

Shard = tuple[int, int]


@dataclass(frozen=True)
class Cluster:
    strategy: tf.distribute.Strategy | None = None
    is_chief: bool = True
    """Only the chief writes."""

    @property
    def replicas(self) -> int:
        return self.strategy.num_replicas_in_sync if self.strategy else 1

    def __str__(self) -> str:
        kinds = accelerators()
        return f"{self.replicas} device(s): {kinds[0] if kinds else 'CPU, as no GPU was found'}"

    @property
    def _has_workers(self) -> bool:
        return isinstance(self.strategy, tf.distribute.MultiWorkerMirroredStrategy)

    def precision(self) -> str:
        """Workers may differ in hardware, so the chief's decides."""
        if isinstance(self.strategy, tf.distribute.TPUStrategy):
            return "mixed_bfloat16"
        return self.from_chief(best_policy().encode()).decode()

    def scope(self) -> Any:
        return (self.strategy or tf.distribute.get_strategy()).scope()

    def distribute(self, batches: Callable[[Shard], tf.data.Dataset], batch_size: int) -> Any:
        """``batch_size`` is that of all replicas together."""
        if self.strategy is None:
            return batches((0, 1))
        if batch_size % self.replicas:
            raise InputError(
                f"the batch_size {batch_size} is no multiple of {self.replicas} devices"
            )

        def of_worker(context: tf.distribute.InputContext) -> tf.data.Dataset:
            own = batches((context.input_pipeline_id, context.num_input_pipelines))
            return own.rebatch(batch_size // self.replicas, drop_remainder=True)

        return self.strategy.distribute_datasets_from_function(of_worker)

    def from_chief(self, content: bytes) -> bytes:
        """Every worker calls this and gets the chief's bytes, so they need no shared disk."""
        strategy = self.strategy
        if strategy is None or not self._has_workers:
            return content

        def first(values: np.ndarray) -> np.ndarray:
            placed = strategy.experimental_distribute_values_from_function(
                lambda context: tf.constant(values * (context.replica_id_in_sync_group == 0))
            )
            return strategy.reduce("SUM", placed, axis=None).numpy()

        length = int(first(np.array([len(content)], np.int64))[0])
        words = np.frombuffer(content[:length].ljust(8 * (length // 8 + 1)), np.int64)
        return first(words).tobytes()[:length]

    def adapt(self, network: keras.Model) -> None:
        if self._has_workers:
            repair_fit_for_workers(network)


def cluster_for(name: str) -> Cluster:
    """Call this before any other use of TensorFlow."""
    try:
        resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
        jobs = resolver.cluster_spec().as_dict()
    except (ValueError, TypeError, AttributeError) as error:
        raise InputError(f"TF_CONFIG does not describe a cluster ({error})") from error
    if name == "auto":
        several_gpus = len(tf.config.list_physical_devices("GPU")) > 1
        found = {"multi-worker": jobs, "tpu": os.environ.get("TPU_NAME"), "mirrored": several_gpus}
        name = next((kind for kind, is_there in found.items() if is_there), "")
    try:
        if name == "multi-worker":
            if not jobs:
                raise ValueError("TF_CONFIG must list the workers")
            strategy = tf.distribute.MultiWorkerMirroredStrategy(resolver)
            chief = ("chief" if "chief" in jobs else "worker", 0)
            return Cluster(strategy, (resolver.task_type, resolver.task_id) == chief)
        if name == "tpu":
            tpu = tf.distribute.cluster_resolver.TPUClusterResolver.connect(
                os.environ.get("TPU_NAME", "local")
            )
            return Cluster(tf.distribute.TPUStrategy(tpu))
    except (ValueError, RuntimeError, ImportError, tf.errors.OpError) as error:
        raise InputError(f"--strategy {name} cannot start: {str(error).splitlines()[0]}") from error
    if name == "mirrored":
        devices = tf.config.list_logical_devices("GPU") or tf.config.list_logical_devices("CPU")
        return Cluster(tf.distribute.MirroredStrategy(devices))
    return Cluster()
