"""Networks, their recipes, and the wrapper that turns pixels into an answer."""
