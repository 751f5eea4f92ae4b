"""The page that runs a model's TFLite file in a browser."""
