"""Tensors in, tensors out, on ONNX Runtime or TensorRT."""

import os

# ONNX Runtime reads this once, as it loads; its own switch comes too late to stop the first upload.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
