"""Every correct kernel of the catalogue gives its reference's result."""

import pytest

import warpsight
from warpsight.cli.options import parse_params

QUICK = [
    "gemm-step4 M=256 N=128 K=192",  # several warps wait for each phase of one mbarrier
    "gemm-step9 M=512 N=512 K=320",
    "hopper-gemm M=256 N=256 K=320",
    "simt-gemm-tiled",
]
SWEEP = [
    *(f"gemm-step{step}" for step in range(1, 10)),
    "gemm-step1 N=256",
    "gemm-step2 N=64 K=192",
    "gemm-step3 tile_n=64 M=256",
    "gemm-step4 tile_n=256",
    "gemm-step5 stages=3 K=128",
    "gemm-step6 stages=4 tile_n=64 ctas=5",
    "gemm-step7 stages=3 tile_n=256",
    "gemm-step8 stages=2 tile_n=128",
    "gemm-step9 stages=3 tile_n=128 ctas=4",
    "gemm",
    "gemm dtype=bf16 M=512 N=2048 K=256",
    "gemm M=1024 N=4096 K=256 stages=2",
    "fa4",
    "fa4 seq_len=640 heads=2 causal=true",
    "fa4 seq_len=512 heads=8 kv_heads=2",
    "fa4 seq_len=300 heads=4 kv_heads=1 causal=true kv_stages=2",
    "nvfp4_gemm config=1024x1024x1024",
    "hopper-gemm",
    "hopper-gemm M=512 N=512 dtype=bf16 tile_m=64 tile_n=64 cluster=1",
    "hopper-gemm M=512 N=512 tile_m=256 tile_n=128 stages=2",
    "hopper-attention",
    "hopper-attention seq_len=512 heads=2 causal=true dtype=bf16",
    "simt-gemm-naive",
    "gemm-step4 tma_store=false M=256 N=128 K=128",
    "lesson-branch condition=first-48 threads=64",
    "lesson-stride stride=3 offset=1",
    "lesson-banks layout=swizzle-64",
    "lesson-copy rows=32",
    "lesson-handoff",
    "lesson-stream source=L2 in_flight=1",
    "lesson-layout layout=tiled",
    "lesson-waves size=512 uneven=true schedule=clc",
    "lesson-batch batch=16 dtype=fp8",
    "simt-gemm-tiled tile=8 padded=false",
]


def verified(call):
    kernel, *pairs = call.split()
    return warpsight.verify(kernel, **parse_params(pairs))


@pytest.mark.parametrize(
    "call", [*QUICK, *(pytest.param(call, marks=pytest.mark.slow) for call in SWEEP)]
)
def test_the_result_is_right(call):
    run = verified(call)
    assert run.verification.status == "right", run.findings
    assert not run.failed


@pytest.mark.slow
def test_upstreams_attention_is_wrong_for_a_batch_and_says_so():
    run = verified("fa4 batch=2 seq_len=256 heads=2")
    assert run.verification.status == "wrong"
    assert any("batch" in note for note in run.notes)
