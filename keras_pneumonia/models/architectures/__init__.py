"""One module for each registry entry. Each defines ``ENTRY``."""
