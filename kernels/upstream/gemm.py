"""tirx-kernels' fp16 and bf16 GEMM, D = A·Bᵀ."""

from unittest import mock

from tirx_kernels.gemm import fp16_bf16_gemm as upstream

from warpsight.kernels.references import matmul
from warpsight.kernels.upstream.shapes import check_gemm
from warpsight.sim.launch import Launch


def gemm(M: int, N: int, K: int, dtype: str, stages: int | None, tile_n: int | None) -> Launch:
    check_gemm(M, N, K, dtype, tile_n)
    config = dict(upstream._cfg_for(N))
    config["pipe_depth"] = stages or config["pipe_depth"]
    if tile_n:
        # The epilogue's TMEM loads come in fixed widths, so keep the width and change the count.
        chunk = config["cta_n"] // config["wb_pipe_depth"]
        config |= {"cta_n": tile_n, "wb_pipe_depth": tile_n // chunk}

    with mock.patch.dict(upstream.GEMM_CONFIGS, {N: config}):
        kernel = upstream._make_device_kernel(dtype, M, N, K)
    return Launch(kernel, useful_flops=2 * M * N * K, outputs=("d",), reference=matmul)
