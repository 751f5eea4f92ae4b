"""The search behind ``tune``."""
