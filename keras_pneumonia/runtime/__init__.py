"""Load a model folder and answer. Never imports TensorFlow."""
