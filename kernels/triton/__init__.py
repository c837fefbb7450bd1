"""Kernels in Triton, to hold against `gemm` and `fa4`. Triton compiles them for either chip."""

from typing import Any

from warpsight.kernels.entry import Entry, require_multiple
from warpsight.sim.errors import InputError

_BLOCKS, _WARPS = (32, 64, 128, 256), (4, 8)


def _check_gemm(N: int, K: int, style: str, **_: Any) -> None:
    for name, size in {"N": N, "K": K}.items() if style != "pointers" else ():
        require_multiple(name, size, 8, "TMA needs rows of whole 16 bytes")


def _check_attention(seq_len: int, block_m: int, block_n: int, **_: Any) -> None:
    require_multiple("seq_len", seq_len, block_m, "block_m")
    if block_n > block_m:
        raise InputError(f"block_n={block_n} must be at most block_m={block_m}.")


GEMM = Entry(
    name="triton-gemm",
    summary="GEMM in Triton: through pointers, through descriptors, or persistent with warp roles",
    factory="warpsight.kernels.triton.matmul:matmul",
    gpu="b200",
    defaults={
        **{"M": 4096, "N": 4096, "K": 4096, "dtype": "fp16", "style": "descriptors"},
        **{"block_m": 128, "block_n": 256, "block_k": 64, "num_warps": 8, "num_stages": 3},
    },
    check=_check_gemm,
    choices={
        "dtype": ("fp16", "bf16"),
        "style": ("pointers", "descriptors", "persistent"),
        **{"block_m": _BLOCKS, "block_n": _BLOCKS, "block_k": _BLOCKS[:3], "num_warps": _WARPS},
    },
    small={"M": 384, "N": 512, "K": 320},
)

ATTENTION = Entry(
    name="triton-attention",
    summary="FlashAttention's forward pass in Triton, with descriptors that it makes itself",
    factory="warpsight.kernels.triton.attention:attention",
    gpu="b200",
    defaults={
        **{"batch": 1, "seq_len": 2048, "heads": 32, "causal": False},
        **{"block_m": 128, "block_n": 64, "num_warps": 8, "num_stages": 3},
    },
    check=_check_attention,
    choices={"block_m": _BLOCKS[1:], "block_n": _BLOCKS[:3], "num_warps": _WARPS},
    small={"seq_len": 512, "heads": 2},
)

ENTRIES = [GEMM, ATTENTION]
