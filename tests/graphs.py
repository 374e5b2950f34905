"""Run an exported graph."""

from feater_mm.backends import engines


def run_onnx(path, crops):
    """Its first output, from ONNX Runtime."""
    graph = engines.Graph(path.with_suffix(".cached"), path.read_bytes)
    return engines.onnxruntime(graph, "float32")(crops)[0]
