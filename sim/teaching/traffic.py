"""The bytes that GEMM and attention move, and where that puts them on the roofline."""

from typing import NamedTuple

from warpsight.sim.analysis.stalls.roofline import RooflineModel, roofline
from warpsight.sim.gpu import GpuFile
from warpsight.sim.run import Origin, Run, Traffic

ELEMENT_BYTES = {"fp32": 4, "fp16": 2, "fp8": 1, "fp4": 0.5}
WEIGHTS = 148 * 128, 4096  # rows and columns: a tile of 128 rows for each SM of a B200
BATCHES, PRECISIONS = tuple(2**power for power in range(4, 12)), ("fp16", "fp8")
HEAD_DIM = 128
Q_ROWS = 256  # that FlashAttention-4 holds on an SM while K and V stream past


class TensorTraffic(NamedTuple):
    kernel: str
    tensor: str
    writes: bool
    size: float  # in bytes


def gemm_loads(m: int, n: int, k: int, tile: int, dtype: str) -> float:
    """Each square tile of D loads its strips of A and B. A tile of 1 is the naive kernel."""
    return (m // tile) * (n // tile) * 2 * tile * k * ELEMENT_BYTES[dtype]


def best_gemm(
    gpu: GpuFile, m: int, n: int, k: int, dtype: str, result: str | None = None
) -> RooflineModel:
    """The roofline of a GEMM that moves each element once and never lets a tensor core idle.

    Its result has the type of its inputs, unless `result` names another.
    """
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
        traffic=Traffic(read, round(m * n * ELEMENT_BYTES[result or dtype]), read),
    )
    found = roofline(ideal)
    assert found
    return found


def standard_attention(length: int, dtype: str) -> list[TensorTraffic]:
    """One head as three kernels, which pass the length × length matrices through memory."""
    thin, square = (length * width * ELEMENT_BYTES[dtype] for width in (HEAD_DIM, length))
    return [
        TensorTraffic("S = Q·Kᵀ", "Q, K", False, 2 * thin),
        TensorTraffic("S = Q·Kᵀ", "S", True, square),
        TensorTraffic("P = softmax(S)", "S", False, square),
        TensorTraffic("P = softmax(S)", "P", True, square),
        TensorTraffic("O = P·V", "P", False, square),
        TensorTraffic("O = P·V", "V", False, thin),
        TensorTraffic("O = P·V", "O", True, thin),
    ]


def fused_attention(length: int, dtype: str) -> list[TensorTraffic]:
    """S and P stay on the SM. Each group of Q rows reads all of K and V: still quadratic."""
    thin, passes = length * HEAD_DIM * ELEMENT_BYTES[dtype], -(-length // Q_ROWS)
    return [
        TensorTraffic("all in one", "Q", False, thin),
        TensorTraffic("all in one", "K, V", False, 2 * thin * passes),
        TensorTraffic("all in one", "O", True, thin),
    ]


def kept_for_backward(length: int, dtype: str, recompute: bool) -> float:
    """All of P, or one fp32 number a row from which the backward pass computes P again."""
    return length * (ELEMENT_BYTES["fp32"] if recompute else length * ELEMENT_BYTES[dtype])
