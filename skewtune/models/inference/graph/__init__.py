"""Converts a model to an ONNX graph, by tracing the NumPy code with which it predicts."""
