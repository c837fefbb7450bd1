"""The B200 GEMM and FlashAttention-4 of the tirx-kernels package."""

from warpsight.kernels.entry import Entry
from warpsight.kernels.upstream.shapes import HEAD_DIM, check_fa4, check_gemm

ENTRIES = [
    Entry(
        "gemm",
        "tirx-kernels' GEMM: 2-CTA MMA, warp roles, cluster launch control",
        "warpsight.kernels.upstream.gemm:gemm",
        "b200",
        {"M": 4096, "N": 4096, "K": 4096, "dtype": "fp16", "stages": None, "tile_n": None},
        check_gemm,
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
        check_fa4,
        small={"seq_len": 256, "heads": 160},
        fixed={
            "head_dim": f"It is always {HEAD_DIM}. For 64, use `hopper-attention head_dim=64` "
            "on an H100.",
            "dtype": "It is always fp16. For bf16, use `hopper-attention dtype=bf16` on an H100.",
        },
    ),
]
