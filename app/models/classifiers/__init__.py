"""A classifier that is run here: an ONNX file, or a function. It gives a run, as a file does."""
