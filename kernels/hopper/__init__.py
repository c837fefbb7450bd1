"""Kernels for the H100 and H200: the ones whose simulation can be held against hardware."""

from dataclasses import asdict
from typing import Any

from warpsight.kernels.entry import Entry
from warpsight.kernels.hopper.shapes import DTYPES, HEAD_DIMS, AttentionShape, GemmShape


def _check_gemm(**params: Any) -> None:
    GemmShape(**params)


def _check_attention(**params: Any) -> None:
    AttentionShape(**params)


GEMM = Entry(
    name="hopper-gemm",
    summary="GEMM with TMA and wgmma; roles, persistence and multicast can be switched off",
    factory="warpsight.kernels.hopper.gemm:gemm",
    gpu="h100",
    defaults=asdict(GemmShape()),
    check=_check_gemm,
    choices={
        "dtype": tuple(DTYPES),
        "tile_m": (64, 128, 256),
        "tile_n": (64, 128, 256),
        "cluster": (1, 2),
    },
    small={"M": 2304, "N": 2048, "K": 320},
)
ATTENTION = Entry(
    name="hopper-attention",
    summary="FlashAttention-4's algorithm on Hopper: two warpgroups take turns at the tensor cores",
    factory="warpsight.kernels.hopper.attention:attention",
    gpu="h100",
    defaults=asdict(AttentionShape()),
    check=_check_attention,
    choices={"dtype": tuple(DTYPES), "head_dim": HEAD_DIMS},
    small={"seq_len": 768, "heads": 4},
)
ENTRIES = [GEMM, ATTENTION]
