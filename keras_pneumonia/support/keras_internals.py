"""Every use of a private name of Keras or TensorFlow. A test fails when one of them changes."""

from typing import Any

import keras
import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2


def all_layers(model: keras.Model) -> list[keras.layers.Layer]:
    """A model's layers, with those inside other layers."""
    return list(model._flatten_layers())


def with_constant_weights(function: Any) -> Any:
    """A traced function whose variables have become constants."""
    return convert_variables_to_constants_v2(function)


def repair_fit_for_workers(network: keras.Model) -> None:
    """Keras 3.15's ``fit`` fails in two places when there are several workers."""
    train_step, build, strategy = (
        network.train_step,
        network._symbolic_build,
        network.distribute_strategy,
    )

    def build_from_own_batch(iterator: Any = None, data_batch: Any = None) -> None:
        batch = next(next(iter(iterator))[2])  # Keras would average it over the workers
        with strategy.scope():
            build(data_batch=strategy.experimental_local_results(batch)[0])

    def step_with_an_axis(data: Any) -> dict[str, tf.Tensor]:
        # Keras reduces the logs over axis 0, which scalars lack.
        return {name: tf.reshape(value, [1]) for name, value in train_step(data).items()}

    network._maybe_symbolic_build, network.train_step = build_from_own_batch, step_with_an_axis


class FusedAdamW(keras.optimizers.AdamW):
    """AdamW as one TensorFlow kernel. Keras's own makes a dozen passes over every weight."""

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
