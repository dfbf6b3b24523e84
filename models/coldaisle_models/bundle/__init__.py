"""A zone's trained models as stored: a manifest and ONNX graphs, and running them."""
