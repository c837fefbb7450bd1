"""The corpus's Triton kernels. They are the catalogue's two, and those of examples/with_triton."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from configurations import KI, MI, Params, table

from warpsight.sim.launch import Launch

EXAMPLES = Path(__file__).parents[2] / "examples" / "with_triton"
# These do the work of three TIRx kernels that are set aside, so their errors would tell of those.
SET_ASIDE = frozenset({"column_sum", "softmax", "vector_add"})

_TILES = table(
    "block_m block_n block_k num_warps num_stages",
    (64, 64, 64, 4, 4),
    (64, 128, 64, 4, 4),
    (128, 128, 64, 4, 3),
    (128, 128, 64, 8, 5),
    (128, 256, 64, 8, 3),
)
_SHAPES = table(
    "M N K", (1024, 1024, 1024), (128, 11008, 4096), (4096, 4096, 4096), (4096, 4096, 128)
)


def _crossed(shapes: list[Params], tiles: list[Params], **fixed: str) -> list[Params]:
    return [{**fixed, **shape, **tile} for shape in shapes for tile in tiles]


CONFIGURATIONS: dict[str, list[Params]] = {
    "triton-gemm": [
        *_crossed(_SHAPES[:3], _TILES, style="pointers"),
        *_crossed(_SHAPES, _TILES, style="descriptors"),
        *_crossed(_SHAPES[1:], _TILES[3:], style="persistent"),
        # On Hopper, Triton gives warps roles only if it is asked for four.
        *_crossed(_SHAPES[1:], [_TILES[4] | {"num_warps": 4}], style="persistent"),
    ],
    "triton-attention": _crossed(
        table("seq_len heads causal", (512, 32, False), (2048, 32, False), (4096, 16, True)),
        table(
            "block_m block_n num_warps num_stages",
            (64, 64, 4, 2),
            (128, 64, 8, 3),
            (128, 128, 8, 2),
        ),
    ),
    "layer_norm": _crossed(
        table("rows columns", (128, 4096), (2048, 2048), (4096, 8192)),
        table("block num_warps", (1024, 4), (2048, 8)),
    ),
    "transpose": _crossed(
        table("rows columns", (512, 512), (2048, 2048), (4096, 8192)),
        table("block num_warps", (32, 4), (64, 8)),
    ),
    "gluon_pipeline": _crossed(
        table("rows columns", (1024, 1024), (4096, 2048), (8192, 8192)),
        table("num_stages", (1,), (4,)),
    ),
    "column_sum": _crossed(
        table("rows columns", (1024, 512), (4096, 2048), (8192, 8192)),
        table("block_rows block_columns", (64, 128), (16, 512)),
    ),
    "softmax": _crossed(
        table("rows columns", (256, 1024), (4096, 1024), (8192, 4096)),
        table("num_warps", (4,), (8,)),
    ),
    "vector_add": _crossed(
        table("n", (64 * KI,), (4 * MI,), (32 * MI,)), table("block", (256,), (2048,))
    ),
}


def target(kernel: str) -> str:
    """What `warpsight` takes as KERNEL."""
    return kernel if kernel.startswith("triton-") else f"{EXAMPLES / kernel}.py:main"


def _layer_norm(x, weight, bias):
    centred = x.float() - x.float().mean(1, keepdim=True)
    return centred * (centred.square().mean(1, keepdim=True) + 1e-5).rsqrt() * weight + bias


_REFERENCES = {
    "layer_norm": _layer_norm,
    "transpose": lambda x: x.T.contiguous(),
    "gluon_pipeline": lambda x: x * x,
    "softmax": lambda x: x.softmax(1),
    "vector_add": lambda x, y: x + y,
}


def with_reference(kernel: str, launch: Launch) -> Launch:
    """An example checks its own result, and a bundle must be told how."""
    if kernel == "column_sum":
        zeros = {"totals": np.zeros(launch.tensors["totals"].shape, np.float32)}
        return replace(launch, outputs=("totals",), reference=lambda x: x.sum(0), arrays=zeros)
    if kernel in _REFERENCES:
        return replace(launch, outputs=("out",), reference=_REFERENCES[kernel])
    return launch
