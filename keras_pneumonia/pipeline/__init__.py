"""tf.data: prepared splits to augmented batches."""
