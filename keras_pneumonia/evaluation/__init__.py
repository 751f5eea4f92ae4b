"""Numbers only: calibration, metrics and their intervals. No TensorFlow."""
