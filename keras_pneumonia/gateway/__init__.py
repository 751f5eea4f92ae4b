"""The HTTP and DICOM service between a hospital and a model. Never imports TensorFlow."""
