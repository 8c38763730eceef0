"""The network, written once in PyTorch. The ONNX graphs are its export."""
