"""Runs a model folder on chips, in ONNX Runtime or PyTorch."""
