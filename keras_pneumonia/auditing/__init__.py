"""The checks behind ``audit``."""
