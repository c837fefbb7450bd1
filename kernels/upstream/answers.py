"""The references of those kernels of tirx-kernels that have one here."""

from dataclasses import replace

from warpsight.kernels.references import nvfp4_matmul
from warpsight.sim.launch import Launch

_KNOWN = {"nvfp4_gemm": (("D",), nvfp4_matmul)}


def with_reference(name: str, launch: Launch) -> Launch:
    if name not in _KNOWN:
        return launch
    outputs, reference = _KNOWN[name]
    return replace(launch, outputs=outputs, reference=reference)
