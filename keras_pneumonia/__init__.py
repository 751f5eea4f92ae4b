"""Chest images to a deployable model and an honest report. Research software, not a device."""

__version__ = "0.2.0"
