"""Loss scaling for float16 that is safe on several devices."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf


class SharedLossScale(keras.optimizers.LossScaleOptimizer):
    """Every device skips a step if any of them overflows.

    Keras's own looks for an overflow on one device only, before the gradients are summed. The
    weights then become infinite, or the workers wait for each other for ever.
    """

    def apply(self, grads: Sequence[Any], trainable_variables: Any = None) -> None:
        overflows = tf.cast(~self.check_finite(grads), tf.float32)
        anywhere = tf.distribute.get_replica_context().all_reduce("SUM", overflows) > 0
        shared = [g if g is None else tf.where(anywhere, float("nan"), g) for g in grads]
        super().apply(shared, trainable_variables)
