"""What `gpu`, `tma`, `tensor-core` and `scheduling` say and draw, held against their runs."""

import math

import pytest

from tests.scenes.layout import cut_off, faults
from warpsight.scenes.figures.boxes import READER
from warpsight.scenes.shapes import Label
from warpsight.sim.tables import Action


def assert_says(storyboard, *phrases):
    said = " ".join(shot.beat.caption for shot in storyboard.shots)
    assert [phrase for phrase in phrases if phrase not in said] == [], said


def labels_after(storyboard, words):
    (beat,) = (shot.beat for shot in storyboard.shots if words in shot.beat.caption)
    return [shape for shape in beat.picture(1) if isinstance(shape, Label)]


def test_gpu_counts_the_runs_threads_and_waits(lecture):
    subject, storyboard = lecture("gpu")
    run, gpu = subject.run, subject.run.gpu
    loads = run.ops[run.ops["action"] == Action.TMA_LOAD]
    load = round((loads["end"] - loads["issue"]).mean())
    multiply = round(2 * 128 * 128 * 64 / gpu["tensor_rate"])
    reads = gpu.whole("hbm_latency") // gpu.whole("shared_latency")
    assert_says(
        storyboard,
        "192 threads in 6 warps",
        f"grid has {run.params['ctas']} CTAs",
        "made of 148 small processors",
        f"within {gpu.whole('arithmetic_latency')} cycles",
        f"in {gpu.whole('shared_latency')} cycles, but it holds only 228 KB",
        f"here that is {gpu.whole('hbm_latency')} cycles",
        f"answers in {gpu.whole('l2_latency')} cycles",
        f"answers {reads} times",
        f"takes {load:,} cycles on average",
        f"multiplies them in {multiply} cycles",
        f"only {multiply / (load + multiply):.0%} of the time",
        f"works for {run.tensor_utilization:.0%} of the time",
    )
    counted = {label.text for label in labels_after(storyboard, "side by side")}
    assert {"1 read", f"{reads} reads"} <= counted


def test_tma_describes_the_runs_box_and_draws_the_reads_that_it_counts(lecture):
    _, storyboard = lecture("tma")
    assert_says(storyboard, "1,024 addresses", "all 16 KB", "32 banks", "a swizzle of 128 bytes")
    assert "box: 128 × 64" in {label.text for label in labels_after(storyboard, "describe")}
    for words, cycles, pieces in [
        ("A row of the tile", "1 cycle", "01234567"),
        ("bank conflict", "8 cycles", "2" * 8),
        ("The same column", "1 cycle", "2" * 8),
        ("each row still", "1 cycle", "01234567"),
    ]:
        labels = labels_after(storyboard, words)
        read = sorted((s.x, s.text) for s in labels if s.x > READER.x and 0 < s.y - READER.y < 40)
        assert "".join(text for _, text in read) == pieces
        assert cycles in {label.text for label in labels}
    assert_says(storyboard, "here it takes 8 cycles", "so reading it takes 1 cycle.")


@pytest.mark.parametrize(
    ("kernel", "n", "pairs"), [("gemm-step8", 256, "CTA pairs"), ("gemm-step7", 128, "no pairs")]
)
def test_tensor_core_takes_its_tiles_from_the_kernel(lecture, kernel, n, pairs):
    subject, storyboard = lecture("tensor-core", kernel)
    products = 128 * n * 64
    assert_says(
        storyboard,
        f"{products:,} multiplications",
        f"at least {products // 128:,} cycles",
        f"It takes {products // 4096} cycles",
        "64 pairs of tiles",
        f"It is {n // 2} KB, which would take {n / 512:.0%}",
        f"takes {n} of its 512 columns",
        f"loads {128 + n // 2} rows of tiles instead of {128 + n}",
        f"uses {pairs}, and its tensor cores work for {subject.run.tensor_utilization:.0%}",
    )


def test_scheduling_counts_the_runs_waves(lecture):
    subject, storyboard = lecture("scheduling")
    run = subject.run
    tiles = run.params["M"] * run.params["N"] // 128**2
    use = run.blocks["end"].mean() / run.blocks["end"].max()
    assert_says(
        storyboard,
        "12 tiles make 3 full waves",
        "takes 33% longer",
        f"{tiles:,} tiles for 148 SMs. It is persistent",
        f"{math.ceil(tiles / 148)} waves of up to 148 tiles, and the last has {tiles % 148}.",
        f"for {use:.0%} of the time",
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scene", "kernel", "words"),
    [
        ("gpu", "simt-gemm-tiled", "1,024 threads in 32 warps"),
        ("gpu", "fa4", "512 threads in 16 warps"),
        ("tma", "fa4", "all 32 KB"),
        ("tensor-core", "gemm", "uses CTA pairs"),
        ("scheduling", "gemm", "through CLC"),
        ("scheduling", "simt-gemm-tiled", "a new CTA for each tile"),
    ],
)
def test_they_follow_other_kernels(lecture, scene, kernel, words):
    _, storyboard = lecture(scene, kernel)
    assert_says(storyboard, words)
    assert (faults(storyboard, samples=2), cut_off(storyboard, samples=2)) == ([], set())
