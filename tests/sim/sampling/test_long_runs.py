"""Runs that are too long to follow to their end, against the same runs followed all the way."""

import pytest

from tests.programs import BLOCK, init, mma, on_warp, one_lane, op, play, round_gpu, shared
from warpsight.jobs.prepare import prepare
from warpsight.sim.analysis.stalls.breakdown import break_down
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.ir.expr import Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import BarSync, MbarrierWait, NanoSleep, Tcgen05Commit
from warpsight.sim.ir.program import For
from warpsight.sim.sampling import long_runs

STEP = (
    one_lane(mma(count=4), op(Tcgen05Commit, shared(0), 0)),
    op(MbarrierWait, shared(0), apply("mod", Ref(0), 2)),
)


def short_and_whole(monkeypatch, limit, *body, **fields):
    whole = play(*body, gpu=round_gpu(sm_count=2), full=False, **fields)
    monkeypatch.setattr(long_runs, limit, 300)
    return play(*body, gpu=round_gpu(sm_count=2), full=False, **fields), whole


def test_one_long_loop_of_mmas_keeps_its_time_and_its_breakdown(monkeypatch):
    loop = on_warp(0, init(0, 1), For(0, 0, 0, 1000, 1, STEP))
    body = loop, op(BarSync, 0, 0)  # warp 1 is still waiting when the run is cut short
    short, whole = short_and_whole(monkeypatch, "MAX_SPANS", *body, ctas=2, warps=2)
    assert len(short.spans) < len(whole.spans) / 5
    assert (short.flops, short.findings) == (whole.flops, [])
    assert short.cycles == pytest.approx(whole.cycles, rel=0.01)
    assert any(note.startswith("A long run") for note in short.notes)
    assert not any(note.startswith("A long run") for note in whole.notes)
    for reason in Reason:
        expected = break_down(whole).share(reason)
        assert break_down(short).share(reason) == pytest.approx(expected, abs=0.01)


def test_like_clusters_with_no_mmas_are_not_all_followed(monkeypatch):
    body = [op(NanoSleep, 500)] * 10
    short, whole = short_and_whole(monkeypatch, "SPANS_IF_ALIKE", *body, ctas=400)
    assert len(short.ctas) < len(whole.ctas) / 5
    assert len(short.blocks) == 400
    assert short.cycles == pytest.approx(whole.cycles, rel=0.02)


def test_unlike_clusters_are_followed_further(monkeypatch):
    loop = For(0, 0, 0, apply("add", apply("mod", BLOCK, 3), 1), 1, STEP)
    short, whole = short_and_whole(monkeypatch, "SPANS_IF_ALIKE", init(0, 1), loop, ctas=400)
    assert (short.cycles, len(short.spans)) == (whole.cycles, len(whole.spans))


@pytest.mark.slow
def test_estimating_the_rest_keeps_the_verdict_of_ctas_that_share_an_sm(monkeypatch):
    """One of the SM's two places waits mostly for loads, and the other for shared memory."""
    job = prepare("simt-gemm-tiled", {"M": 4096, "N": 2048, "K": 256})
    short = job.simulate()
    monkeypatch.setattr(long_runs, "SPANS_IF_ALIKE", long_runs.MAX_SPANS)
    whole = job.simulate()
    assert len(short.spans) < len(whole.spans) / 2
    for reason in Reason:
        expected = break_down(whole).share(reason)
        assert break_down(short).share(reason) == pytest.approx(expected, abs=0.03)
