"""Chest images and their labels: reading, splitting by patient, and tfds builders.

Only ``chest_datasets.builders`` imports TensorFlow Datasets.
"""
