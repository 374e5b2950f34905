"""Run a model's heavy stages on the fastest engine. Cropping and decoding stay MMPose's."""

BACKENDS = ("torch", "onnxruntime", "openvino")
PRECISIONS = ("full", "reduced")
