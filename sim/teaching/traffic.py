"""The bytes that GEMM and attention move, and where that puts them on the roofline."""

from typing import NamedTuple

from warpsight.sim.analysis.stalls.roofline import Roofline, roofline
from warpsight.sim.gpu import GpuFile
from warpsight.sim.run import Origin, Run, Traffic

ELEMENT_BYTES = {"fp32": 4, "fp16": 2, "fp8": 1, "fp4": 0.5}
HEAD_DIM = 128
Q_ROWS = 256  # that FlashAttention-4 holds on an SM while K and V stream past


class Transfer(NamedTuple):
    kernel: str
    tensor: str
    writes: bool
    size: float  # in bytes


def gemm_loads(m: int, n: int, k: int, tile: int, dtype: str) -> float:
    """Each square tile of D loads its strips of A and B. A tile of 1 is the naive kernel."""
    return (m // tile) * (n // tile) * 2 * tile * k * ELEMENT_BYTES[dtype]


def best_gemm(gpu: GpuFile, m: int, n: int, k: int, dtype: str) -> Roofline:
    """The roofline of a GEMM that moves each element once and never lets a tensor core idle."""
    size, flops = ELEMENT_BYTES[dtype], 2 * m * n * k
    rate = gpu["tensor_rate"] * gpu["sm_count"] * ELEMENT_BYTES["fp16"] / size
    read, cycles = round((m + n) * k * size), max(round(flops / rate), 1)
    ideal = Run(
        kernel="ideal GEMM",
        origin=Origin("simulated", gpu.name, "arithmetic"),
        gpu=gpu,
        flops=flops,
        cycles=cycles,
        time_us=cycles / gpu["clock_max"],
        tensor_utilization=flops / rate / cycles,
        traffic=Traffic(read, round(m * n * size), read),
    )
    found = roofline(ideal)
    assert found
    return found


def standard_attention(length: int, dtype: str) -> list[Transfer]:
    """One head as three kernels, which pass the length × length matrices through memory."""
    thin, square = (length * width * ELEMENT_BYTES[dtype] for width in (HEAD_DIM, length))
    return [
        Transfer("S = Q·Kᵀ", "Q, K", False, 2 * thin),
        Transfer("S = Q·Kᵀ", "S", True, square),
        Transfer("P = softmax(S)", "S", False, square),
        Transfer("P = softmax(S)", "P", True, square),
        Transfer("O = P·V", "P", False, square),
        Transfer("O = P·V", "V", False, thin),
        Transfer("O = P·V", "O", True, thin),
    ]


def fused_attention(length: int, dtype: str) -> list[Transfer]:
    """S and P stay on the SM. Each group of Q rows reads all of K and V: still quadratic."""
    thin, passes = length * HEAD_DIM * ELEMENT_BYTES[dtype], -(-length // Q_ROWS)
    return [
        Transfer("all in one", "Q", False, thin),
        Transfer("all in one", "K, V", False, 2 * thin * passes),
        Transfer("all in one", "O", True, thin),
    ]


def kept_for_backward(length: int, dtype: str, recompute: bool) -> float:
    """All of P, or one fp32 number a row from which the backward pass computes P again."""
    return length * (ELEMENT_BYTES["fp32"] if recompute else length * ELEMENT_BYTES[dtype])
