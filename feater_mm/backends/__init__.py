"""Backends run a network on the fastest engine. Cropping and decoding are the same on all."""

from typing import NamedTuple

ENGINES = ("torch", "onnxruntime", "openvino")
PRECISIONS = ("full", "reduced")


class Runtime(NamedTuple):
    """An engine, and the type that it computes in."""

    name: str
    dtype: str = "float32"

    @property
    def reduced(self) -> bool:
        """Whether that is anything but float32."""
        return self.dtype != "float32"
