"""The TensorRT back end. TensorRT, pycuda and onnx are imported only when a plan is built or opened."""
