"""The corpus's kernels, the configurations of each, and which kernels are set aside."""

import random
from collections.abc import Iterator
from itertools import product
from pathlib import Path

from warpsight.sim.launch import Param

Params = dict[str, Param]
KI, MI = 2**10, 2**20

# The model was built on the catalogue's kernels, so only these can be set aside. Kernels that join
# later need a list and a draw of their own, because a longer list would change this draw.
UNSEEN = (
    "column_sum",
    "mma_gemm",
    "rmsnorm",
    "row_softmax",
    "tma_copy",
    "transpose",
    "vector_add",
    "wgmma_gemm",
)
SET_ASIDE = frozenset(random.Random(0).sample(UNSEEN, 4))  # a third of the twelve


def target(kernel: str) -> str:
    """What `warpsight` takes as KERNEL."""
    return f"{Path(__file__).parent / 'tirx' / kernel}.py:build" if kernel in UNSEEN else kernel


def spelt(params: Params) -> str:
    """As they are typed after KERNEL."""
    return " ".join(f"{name}={str(value).lower()}" for name, value in params.items())


def table(names: str, *rows: tuple[Param, ...]) -> list[Params]:
    return [dict(zip(names.split(), row, strict=True)) for row in rows]


def hopper_gemm() -> Iterator[Params]:
    yield {"stages": 2}
    for cluster in ({"cluster": 1}, {"cluster": 2}):  # without multicast, and with it
        rings = table("tile_n stages", (256, 4), (128, 3), (128, 6), (64, 4), (64, 8))
        yield from (ring | cluster for ring in rings)
        rings = table("tile_n stages", (128, 5), (64, 8))
        yield from ({"M": 8192, "N": 8192, "K": 2048} | ring | cluster for ring in rings)
        yield {"M": 2048, "N": 11008} | cluster

    # The layers of a language model, with few tokens.
    layers = table(
        "N K tile_n stages", (11008, 4096, 128, 6), (4096, 11008, 64, 8), (4096, 4096, 64, 8)
    )
    tokens = table("M tile_m cluster", (64, 64, 1), (128, 128, 1), (256, 128, 1), (256, 128, 2))
    yield from (few | layer for layer, few in product(layers, tokens))

    # Mostly epilogue.
    for shape in table("M N K", (1024, 1024, 128), (4096, 4096, 128), (8192, 11008, 128)):
        yield shape | {"cluster": 1}
        yield shape | {"cluster": 1, "tile_n": 128, "stages": 2, "persistent": False}


CONFIGURATIONS: dict[str, list[Params]] = {
    "hopper-gemm": list(hopper_gemm()),
    "hopper-attention": [
        *table("seq_len causal", *product((256, 1024, 4096, 8192), (False, True))),
        {"batch": 8, "seq_len": 512, "kv_heads": 8, "causal": True},
        {"seq_len": 2048, "heads": 4},
        {"stages": 2},
        {"pingpong": False, "overlap": False},
    ],
    "simt-gemm-naive": table(
        "M N K tile", (128, 128, 128, 8), (512, 512, 512, 16), (2048, 1024, 64, 32)
    ),
    "simt-gemm-tiled": table(
        "M N K tile padded",
        (128, 128, 128, 16, True),
        (512, 512, 512, 32, False),
        (1024, 1024, 1024, 16, True),
        (4096, 2048, 256, 32, True),
    ),
    "vector_add": table(
        "n width threads",
        *((n, 4, 256) for n in (16 * KI, 256 * KI, MI, 4 * MI, 16 * MI, 64 * MI)),
        (MI, 1, 256),
        (16 * MI, 1, 128),
        (16 * MI, 1, 1024),
    ),
    "rmsnorm": table(
        "rows columns threads",
        *((rows, 4096, 256) for rows in (16, 256, 2048, 16384)),
        (2048, 4096, 512),
        (512, 8192, 256),
        (8192, 8192, 1024),
        (4096, 1024, 128),
        (65536, 1024, 64),
    ),
    "row_softmax": table(
        "rows columns warps",
        *((rows, 1024, 4) for rows in (64, 1024, 8192, 65536)),
        (8192, 1024, 1),
        (4096, 128, 4),
        (131072, 128, 8),
        (512, 2048, 4),
        (16384, 2048, 4),
    ),
    "transpose": table(
        "rows columns staged",
        *((side, side, True) for side in (256, 1024, 2048, 8192)),
        *((side, side, False) for side in (256, 1024, 4096)),
        (4096, 11008, True),
        (128, 11008, False),
    ),
    "column_sum": table(
        "rows columns warps",
        (64, 1024, 8),
        (256, 4096, 8),
        (1024, 4096, 8),
        (4096, 4096, 8),
        (4096, 4096, 32),
        (16384, 1024, 32),
        (2048, 11008, 16),
        (128, 65536, 4),
        (2048, 32768, 8),
    ),
    "tma_copy": table(
        "rows columns box_rows boxes",
        (256, 256, 64, 1),
        (1024, 1024, 64, 1),
        (2048, 2048, 64, 4),
        (4096, 4096, 16, 1),
        (4096, 4096, 64, 1),
        (4096, 4096, 128, 4),
        (4096, 11008, 64, 4),
        (16384, 8192, 64, 2),
        (16384, 8192, 256, 4),
    ),
    "mma_gemm": table(
        "M N K tile_m tile_n stages",
        (16, 11008, 4096, 16, 64, 4),
        (16, 4096, 11008, 16, 64, 6),
        (32, 11008, 4096, 32, 64, 4),
        (128, 11008, 4096, 64, 128, 4),
        (512, 512, 512, 64, 64, 3),
        (2048, 2048, 2048, 128, 128, 2),
        (4096, 4096, 4096, 128, 128, 3),
        (4096, 4096, 4096, 128, 64, 4),
        (4096, 4096, 128, 128, 128, 3),
    ),
    "wgmma_gemm": table(
        "M N K tile_m tile_n stages",
        (64, 11008, 4096, 64, 64, 6),
        (256, 11008, 4096, 128, 128, 4),
        (512, 512, 512, 64, 64, 4),
        (2048, 2048, 2048, 128, 128, 1),
        (4096, 4096, 4096, 128, 64, 4),
        (4096, 4096, 4096, 128, 128, 3),
        (4096, 4096, 4096, 128, 128, 6),
        (4096, 4096, 4096, 128, 256, 4),
        (4096, 4096, 128, 128, 128, 2),
    ),
}
