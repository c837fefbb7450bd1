"""C = A·Bᵀ in Triton, three ways: through pointers, through TMA, and persistent with warp roles."""

from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
from triton.tools.tensor_descriptor import TensorDescriptor

from warpsight.kernels import references
from warpsight.kernels.triton.scratch import scratch_memory
from warpsight.sim.launch import Launch

DTYPES = {"fp16": torch.float16, "bf16": torch.bfloat16}


@triton.jit
def tile_corner(tile, M, N, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    """Tiles go down a band of 8 rows and then across, so that neighbours share data in L2."""
    band_tiles = 8 * tl.cdiv(N, BLOCK_N)
    top = tile // band_tiles * 8
    height = tl.minimum(tl.cdiv(M, BLOCK_M) - top, 8)
    within = tile % band_tiles
    return (top + within % height) * BLOCK_M, within // height * BLOCK_N


@triton.jit
def matmul_pointers(
    a, b, c, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr
):
    top, left = tile_corner(tl.program_id(0), M, N, BLOCK_M, BLOCK_N)
    rows, columns = top + tl.arange(0, BLOCK_M), left + tl.arange(0, BLOCK_N)
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, BLOCK_K):
        depth = start + tl.arange(0, BLOCK_K)[None, :]
        a_tile = tl.load(a + rows[:, None] * K + depth, (rows[:, None] < M) & (depth < K), 0)
        b_tile = tl.load(b + columns[:, None] * K + depth, (columns[:, None] < N) & (depth < K), 0)
        total = tl.dot(a_tile, b_tile.T, total)
    inside = (rows[:, None] < M) & (columns[None, :] < N)
    tl.store(c + rows[:, None] * N + columns[None, :], total.to(c.dtype.element_ty), inside)


@triton.jit
def one_tile(a, b, c, tile, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    top, left = tile_corner(tile, M, N, BLOCK_M, BLOCK_N)
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for start in range(0, K, a.block_shape[1]):
        a_tile = a.load([top, start])
        b_tile = b.load([left, start])
        total = tl.dot(a_tile, b_tile.T, total)
    c.store([top, left], total.to(c.dtype))


@triton.jit
def matmul_descriptors(a, b, c, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr):
    one_tile(a, b, c, tl.program_id(0), M, N, K, BLOCK_M, BLOCK_N)


@triton.jit
def matmul_persistent(
    a, b, c, M, N, K, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, BLOCK_K: tl.constexpr
):
    a = tl.make_tensor_descriptor(a, [M, K], [K, 1], [BLOCK_M, BLOCK_K])
    b = tl.make_tensor_descriptor(b, [N, K], [K, 1], [BLOCK_N, BLOCK_K])
    c = tl.make_tensor_descriptor(c, [M, N], [N, 1], [BLOCK_M, BLOCK_N])
    tiles = tl.cdiv(M, BLOCK_M) * tl.cdiv(N, BLOCK_N)
    # On Blackwell, Triton 3.6 can give the warps roles only if the two loops are made one.
    flatten: tl.constexpr = tl.target_info.cuda_capability_geq(10)
    for tile in tl.range(
        tl.program_id(0), tiles, tl.num_programs(0), flatten=flatten, warp_specialize=True
    ):
        one_tile(a, b, c, tile, M, N, K, BLOCK_M, BLOCK_N)


def multiply(
    a: Any, b: Any, c: Any, style: str, block_m: int, block_n: int, block_k: int, **options: int
) -> None:
    (M, K), N = a.shape, len(b)
    tiles = triton.cdiv(M, block_m) * triton.cdiv(N, block_n)
    if style == "pointers":
        matmul_pointers[(tiles,)](a, b, c, M, N, K, block_m, block_n, block_k, **options)
    elif style == "descriptors":
        boxes = [block_m, block_k], [block_n, block_k], [block_m, block_n]
        described = map(TensorDescriptor.from_tensor, (a, b, c), boxes)
        matmul_descriptors[(tiles,)](*described, M, N, K, block_m, block_n, **options)
    else:
        triton.set_allocator(scratch_memory)
        grid = (min(tiles, torch.cuda.get_device_properties(0).multi_processor_count),)
        matmul_persistent[grid](a, b, c, M, N, K, block_m, block_n, block_k, **options)


def matmul(M: int, N: int, K: int, dtype: str, **tuning: Any) -> Launch:
    a, b, c = (
        torch.randn(shape, dtype=DTYPES[dtype], device="cuda") for shape in ((M, K), (N, K), (M, N))
    )
    return Launch(
        partial(multiply, a, b, c, **tuning),
        useful_flops=2 * M * N * K,
        outputs=("c",),
        reference=references.matmul,
    )
