"""Recipes: their schema, and the way from a request to a finished one."""
