"""Learning curves for TensorBoard."""

from pathlib import Path

import keras
import tensorflow as tf


def curves_to(folder: Path) -> keras.callbacks.Callback:
    """Keras's own callback would also trace the graph, and wait for every worker."""

    def write(epoch: int, logs: dict[str, float]) -> None:
        writer = tf.summary.create_file_writer(str(folder))
        with writer.as_default(step=epoch + 1):
            for name, value in logs.items():
                tf.summary.scalar(name, value)
        writer.close()

    return keras.callbacks.LambdaCallback(on_epoch_end=write)
