"""Which device to compute on, and in which type."""

import warnings

import torch

from feater_mm.errors import InputError


def choose_device(device: str | None) -> torch.device:
    """The named device, or else a GPU if there is one that this build of torch can use."""
    name = device or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        probe = torch.ones(1, device=name)
        (probe + 1).item()  # An unsupported card allocates memory, but runs no kernel.
    except (RuntimeError, AssertionError, ImportError) as error:
        message = f"Device {name} is not usable: {str(error).strip().splitlines()[0]}"
        if device:
            raise InputError(message) from error
        warnings.warn(f"{message}. Using the CPU.", stacklevel=2)
        return torch.device("cpu")
    return probe.device


def fast_bfloat16(device: str = "cpu") -> torch.autocast:
    """Autocast to bfloat16 if the hardware computes in it; emulation is slower than float32."""
    if device == "cuda":
        native = torch.cuda.get_device_capability()[0] >= 8
    else:
        allowed = device == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
        native = allowed and getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    return torch.autocast(device if native else "cpu", torch.bfloat16, enabled=native)
