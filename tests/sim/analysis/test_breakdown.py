"""The critical path and the breakdown, on kernels whose answer is known beforehand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.pipelines import pipeline, run_pipeline
from tests.programs import (
    THREAD,
    TILE_BYTES,
    init,
    load_tile,
    mma,
    one_lane,
    op,
    play,
    round_gpu,
    shared,
    wgmma,
)
from warpsight.sim.analysis.stalls import breakdown as breakdown_module
from warpsight.sim.analysis.stalls.breakdown import break_down
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    Load,
    MbarrierArrive,
    MbarrierWait,
    Tcgen05Alloc,
    Tcgen05Commit,
    Tcgen05Dealloc,
    WgmmaCommit,
    WgmmaWait,
)
from warpsight.sim.ir.program import Work
from warpsight.sim.simulation import simulate_program
from warpsight.sim.tables import NONE, Action


def parts(run):
    return {reason: cycles for reason, cycles in break_down(run).cycles.items() if cycles}


def load_then_multiply(phase):
    return one_lane(
        op(MbarrierArrive, shared(0), 1, TILE_BYTES),
        load_tile(1024, 0, k=64 * phase),
        op(MbarrierWait, shared(0), phase),
        mma(count=4),
        op(Tcgen05Commit, shared(8), 0),
        op(MbarrierWait, shared(8), phase),
    )


def test_two_loads_and_two_mmas_by_hand():
    body = init(0, 1), init(8, 1), load_then_multiply(0), load_then_multiply(1)
    run = play(*body, gpu=round_gpu(sm_count=1))
    load, wake, mma_latency = 800 + TILE_BYTES // 128, 30, 50 + 32
    assert parts(run) == {
        Reason.TENSOR_CORE: 2 * 256,
        Reason.PROLOGUE: 2 + 1 + 10 + load + wake,  # two inits, an arrival, the copy's issue
        Reason.ISSUE_OVERHEAD: mma_latency + wake + 1 + 10 + wake,
        Reason.LOAD_LATENCY: load,
        Reason.DRAIN: mma_latency + wake,
    }
    paths = break_down(run).paths
    steps = paths.op[(paths.op != NONE) & (paths.end > paths.start)]
    assert run.ops["action"][steps].tolist() == [Action.TMA_LOAD, Action.MMA] * 2


def test_an_sm_with_no_work_counts_in_the_average():
    body = init(0, 1), init(8, 1), load_then_multiply(0)
    run = play(*body, gpu=round_gpu(sm_count=4))
    assert parts(run)[Reason.TENSOR_CORE] == 256 // 4
    assert parts(run)[Reason.IDLE_SMS] == pytest.approx(run.cycles * 3 / 4, abs=1)


@pytest.mark.parametrize(
    ("dials", "bottleneck"),
    [
        ({"stages": 2}, "load latency"),
        ({"stages": 6, "steps": 64}, "tensor core"),
        ({"stages": 6, "settings": {"tma_rate": 16}}, "load bandwidth"),
        ({"stages": 6, "settings": {"hbm_bandwidth": 3}}, "load bandwidth"),
        ({"stages": 6, "settings": {"l2_bandwidth": 3}}, "load bandwidth"),
        ({"stages": 6, "softmax": 500}, "arithmetic"),
        ({"stages": 6, "steps": 4, "tiles": 8, "epilogue": 1000}, "epilogue"),
        ({"stages": 6, "steps": 2}, "fixed costs"),
        ({"stages": 6, "ctas": 149}, "idle SMs"),
        ({"stages": 6, "n": 16, "mmas": 16}, "narrow MMAs"),
        ({"stages": 6, "settings": {"tma_issue": 900}}, "issue overhead"),
    ],
)
def test_each_way_to_be_slow_is_named(dials, bottleneck):
    assert diagnose(run_pipeline(**dials)).bottleneck == bottleneck


@settings(max_examples=60)
@given(
    dials=st.fixed_dictionaries(
        {
            "stages": st.integers(1, 6),
            "steps": st.integers(1, 6),
            "tiles": st.integers(1, 3),
            "mmas": st.integers(1, 9),
            "n": st.sampled_from([16, 64, 256]),
            "softmax": st.sampled_from([0, 5, 400]),
            "epilogue": st.integers(1, 900),
            "ctas": st.integers(1, 9),
        }
    ),
    chip=st.fixed_dictionaries(
        {
            "sm_count": st.integers(1, 5),
            "cold_start": st.sampled_from([0, 700]),
            "cta_replacement": st.sampled_from([0, 1000]),
            "tma_rate": st.sampled_from([16, 128]),
            "shared_size": st.sampled_from([233_472, 500_000]),  # one CTA to an SM, or several
        }
    ),
    full=st.booleans(),
)
def test_the_breakdown_sums_to_the_total(dials, chip, full):
    run = simulate_program(pipeline(**dials), round_gpu(**chip), full=full)
    diagnosis = diagnose(run)
    cycles, paths = diagnosis.breakdown.cycles, diagnosis.breakdown.paths
    assert sum(cycles.values()) == run.cycles
    assert min(cycles.values()) >= 0
    assert cycles[Reason.TENSOR_CORE] == pytest.approx(run.tensor_utilization * run.cycles, abs=1)
    assert sum(stall.cost for stall in diagnosis.stalls) <= run.cycles - cycles[Reason.TENSOR_CORE]
    for path in np.unique(paths.path):
        start, end, (sm, *_) = (c[paths.path == path] for c in (paths.start, paths.end, paths.sm))
        assert [*start, run.ctas["end"][run.ctas["sm"] == sm].max()] == [0, *end]
    assert "nan" not in repr(run)


def test_representative_sms_agree_with_all_of_them(monkeypatch):
    dials = {"steps": 8, "ctas": 20, "settings": {"sm_count": 8}}
    sample, whole = run_pipeline(**dials), run_pipeline(full=True, **dials)
    exact = break_down(whole)
    monkeypatch.setattr(breakdown_module, "MAX_SPANS", len(whole.spans) // 2)
    thinned = break_down(whole)
    assert len(np.unique(thinned.paths.sm)) < len(np.unique(exact.paths.sm))
    assert exact.share(Reason.IDLE_SMS) > 0.1
    for estimate in (break_down(sample), thinned):
        for reason in Reason:
            assert estimate.share(reason) == pytest.approx(exact.share(reason), abs=0.02)


def test_hoppers_four_quarters_count_as_one_tensor_core():
    group = wgmma(count=4), op(WgmmaCommit), op(WgmmaWait, 0)
    body = *group, Work(2, fma=512), *group
    run = play(*body, warps=4, gpu=round_gpu("h100", sm_count=1))
    assert parts(run)[Reason.TENSOR_CORE] == 2 * 4 * 128
    assert parts(run)[Reason.ARITHMETIC] == 512
    assert Reason.NARROW_MMAS not in parts(run)


def test_a_cta_that_waits_for_tmem_is_held_up_by_the_one_that_has_it():
    alloc, free = op(Tcgen05Alloc, shared(16), 512), op(Tcgen05Dealloc, 0, 512)
    body = alloc, init(0, 1), init(8, 1), load_then_multiply(0), load_then_multiply(1), free
    run = play(*body, ctas=2, shared_bytes=50_000, gpu=round_gpu(sm_count=1))
    paths = break_down(run).paths
    assert np.count_nonzero(run.ops["action"][paths.op[paths.op != NONE]] == Action.MMA) == 4


def test_without_a_tensor_core_the_path_itself_is_divided():
    conflicting = op(Load, 4, (shared(apply("mul", THREAD, 128)),))
    body = (conflicting, Work(2, fma=4, needs=("shared",))) * 20
    run = play(*body, gpu=round_gpu("h100", sm_count=1))
    assert sum(parts(run).values()) == run.cycles
    assert parts(run)[Reason.ARITHMETIC] == 20 * 4
    assert diagnose(run).bottleneck == "shared memory"
    assert "97% of them bank conflicts" in run.summary()["verdict"]
