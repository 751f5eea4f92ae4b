"""How much arithmetic a network does, which training time follows."""

import math

import keras


def multiplications(network: keras.Model) -> int:
    """For one image. A convolution's weights count at each position, and other weights once."""
    total = 0
    for layer in network.layers:
        if isinstance(layer, keras.Model):
            total += multiplications(layer)
        elif layer.weights:
            is_convolution = hasattr(layer, "kernel_size")
            positions = math.prod(layer.output.shape[1:-1]) if is_convolution else 1
            total += positions * layer.count_params()
    return total
