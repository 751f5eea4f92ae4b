"""Figures, pages and tables for people to read. Nothing here imports TensorFlow."""
