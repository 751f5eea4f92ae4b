"""SavedModel, TFLite and ONNX, and the check that they agree with Keras."""
