"""What upstream's GEMM and FlashAttention-4 say of a shape that they cannot take."""

import itertools
import re

import pytest

from warpsight.cli.options import parse_params
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.upstream.shapes import gemm_tile
from warpsight.sim.errors import InputError


def advice(kernel, params):
    """What the refusal quotes: the nearest shape first, and then calls of other kernels."""
    try:
        CATALOGUE[kernel].complete(params)
    except InputError as error:
        return re.findall("`(.*?)`", str(error))
    return []


@pytest.mark.parametrize(
    ("call", "quoted"),
    [
        (
            "gemm M=1 dtype=bf16",
            "M=512 N=4096 K=4096; hopper-gemm M=1 N=4096 K=4096 dtype=bf16; "
            "triton-gemm M=1 N=4096 K=4096 dtype=bf16",
        ),
        (  # N=1024 has a tile of its own, which is lower and deeper
            "gemm M=700 N=1000 K=321",
            "M=768 N=1024 K=384; triton-gemm M=700 N=1000 K=321 style=pointers",
        ),
        ("fa4 seq_len=1000", "seq_len=1024 heads=32; hopper-attention seq_len=1000 heads=32"),
        (
            "fa4 seq_len=77 heads=28 kv_heads=4 causal=true",
            "seq_len=77 heads=32 kv_heads=4; "
            "hopper-attention seq_len=77 heads=28 kv_heads=4 causal=true",
        ),
        ("fa4 kv_heads=5", "seq_len=2048 heads=40 kv_heads=5"),
        ("fa4 head_dim=64", "hopper-attention head_dim=64"),
    ],
)
def test_a_refusal_names_the_nearest_shape_and_a_kernel_for_the_one_asked_for(call, quoted):
    kernel, *pairs = call.split()
    assert "; ".join(advice(kernel, parse_params(pairs))) == quoted


SIZES = (1, 100, 768, 1000, 1024, 2000, 2048, 4096, 50_257)


@pytest.mark.parametrize(
    ("kernel", "values"),
    [
        ("gemm", {"M": SIZES, "N": SIZES, "K": SIZES, "tile_n": (None, 64, 256)}),
        (
            "fa4",
            {
                "seq_len": SIZES,
                "heads": (1, 12, 256),
                "kv_heads": (None, 1, 5),
                "causal": (False, True),
            },
        ),
    ],
)
def test_all_that_a_refusal_offers_is_accepted(kernel, values):
    refused = 0
    for chosen in itertools.product(*values.values()):
        params = dict(zip(values, chosen, strict=True))
        if quoted := advice(kernel, params):
            refused += 1
            CATALOGUE[kernel].complete(params | parse_params(quoted[0].split()))
            for other, *pairs in map(str.split, quoted[1:]):
                CATALOGUE[other].complete(parse_params(pairs))
    assert refused > 50


def test_our_table_of_tiles_is_upstreams():
    from tirx_kernels.gemm import fp16_bf16_gemm as upstream

    for n in (*upstream.GEMM_CONFIGS, 768):
        config = upstream._cfg_for(n)
        rows = 256 if config["overlap_epilogue"] else 512
        assert gemm_tile(n) == (rows, config["cta_n"], config["cta_k"])
