"""AdamW as one TensorFlow kernel. Keras's own makes a dozen passes over every weight."""

from typing import Any

import keras
import tensorflow as tf


class FusedAdamW(keras.optimizers.AdamW):
    def _apply_weight_decay(self, variables: Any) -> None:
        """``update_step`` does it, where the schedule has been worked out already."""

    def update_step(self, gradient: Any, variable: Any, learning_rate: Any) -> None:
        index, rate = self._get_variable_index(variable), tf.cast(learning_rate, variable.dtype)
        step = tf.cast(self.iterations + 1, variable.dtype)
        if self.weight_decay:
            variable.assign(variable * (1 - self.weight_decay * rate))
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].value.handle,
            v=self._velocities[index].value.handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.cast(gradient, variable.dtype),
        )
