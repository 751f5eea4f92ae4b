"""Plumbing that every layer may use. It knows nothing of chests or models."""
