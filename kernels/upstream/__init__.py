"""The B200 GEMM and FlashAttention-4 of the tirx-kernels package."""

from warpsight.kernels.entry import Entry, require_multiple
from warpsight.sim.errors import InputError

HEAD_DIM = 128
BLOCK = 128  # rows of a Q tile and of a K/V block


def _check_gemm(M: int, N: int, K: int, **_: object) -> None:
    """The smallest tile that upstream has. The factory checks the one that it picks for N."""
    require_multiple("M", M, 256)
    require_multiple("N", N, 64)
    require_multiple("K", K, 64)


def _check_fa4(
    batch: int, seq_len: int, heads: int, kv_heads: int | None, causal: bool, kv_stages: int | None
) -> None:
    kv_heads = kv_heads or heads
    if heads % kv_heads:
        raise InputError(f"heads={heads} is not divisible by kv_heads={kv_heads}.")
    if BLOCK % (heads // kv_heads):
        raise InputError(
            f"heads / kv_heads is {heads // kv_heads}, and must divide {BLOCK}: "
            "the query heads of one K/V head are packed into the rows of a tile."
        )
    if not causal:
        require_multiple("seq_len", seq_len, BLOCK, "only the causal kernel masks a last block")


ENTRIES = [
    Entry(
        "gemm",
        "tirx-kernels' GEMM: 2-CTA MMA, warp roles, cluster launch control",
        "warpsight.kernels.upstream.gemm:gemm",
        "b200",
        {"M": 4096, "N": 4096, "K": 4096, "dtype": "fp16", "stages": None, "tile_n": None},
        _check_gemm,
        {"dtype": ("fp16", "bf16"), "tile_n": (64, 128, 256)},
        {"M": 1024, "N": 1024, "K": 1024},
    ),
    Entry(
        "fa4",
        "tirx-kernels' FlashAttention-4 forward, fp16, head dimension 128",
        "warpsight.kernels.upstream.fa4:fa4",
        "b200",
        {
            "batch": 1,
            "seq_len": 2048,
            "heads": 32,
            "kv_heads": None,
            "causal": False,
            "kv_stages": None,
        },
        _check_fa4,
        small={"seq_len": 256, "heads": 160},
    ),
]
