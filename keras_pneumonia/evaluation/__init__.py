"""Metrics, calibration and reports. Nothing here imports TensorFlow."""
