"""Draws scenes for the finder, trains it and measures it."""
