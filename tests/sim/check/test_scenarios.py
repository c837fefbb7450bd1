"""The faults, and the harmless look-alikes, that the gallery and the rings do not hold."""

import pytest
from msgspec.structs import replace

from tests.findings import (
    CLUSTER_SYNC,
    FIRST,
    GPU,
    INIT_FENCE,
    PAIR,
    SECOND,
    SYNC,
    arrive,
    check,
    each_thread,
    found,
    wait,
)
from tests.programs import (
    BLOCK,
    MAPS,
    THREAD,
    TILE_BYTES,
    WARP,
    init,
    load_tile,
    mma,
    on_rank,
    on_warp,
    one_lane,
    op,
    program,
    shared,
    when,
)
from warpsight.sim.check import check_program, coverage
from warpsight.sim.engine import endless
from warpsight.sim.hardware import resident_warp
from warpsight.sim.ir.expr import DATA, Apply, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    BarSync,
    BulkCommit,
    BulkStore,
    BulkWait,
    FenceProxy,
    Load,
    MbarrierArrive,
    MbarrierInval,
    NanoSleep,
    Store,
    StoreInteger,
    Tcgen05Alloc,
    Tcgen05Commit,
    Tcgen05Dealloc,
    Tcgen05Ld,
    TmaStore,
)
from warpsight.sim.ir.program import Assign, For, If, While, Work
from warpsight.sim.launch import Tensor, TensorMap
from warpsight.sim.simulation import simulate_program

N = Ref(0)
UNWRITTEN = ("uninitialized",)


# Races and fences


def test_interleaved_stores_do_not_race_but_a_neighbours_read_does():
    mine = apply("add", apply("mul", apply("mod", THREAD, 32), 8), apply("mul", WARP, 4))
    write, read = op(Store, 4, (shared(mine),), line=2), op(Load, 4, (shared(4),), line=3)
    assert found(write, warps=2) == []
    assert found(write, on_warp(0, read), warps=2) == [("error", "race", 3)]
    assert found(write, SYNC, read, warps=2) == []


def test_order_passes_through_a_third_warp():
    write, read = op(Store, 4, (shared(64),), line=2), op(Load, 4, (shared(64),), line=3)
    body = [on_warp(0, init(0, 1), init(8, 1)), SYNC]
    body += [on_warp(0, one_lane(write, arrive(0))), on_warp(2, wait(8, 0), read)]
    assert found(*body, on_warp(1, wait(0, 0), one_lane(arrive(8))), warps=3) == []
    assert found(*body, on_warp(1, one_lane(arrive(8)), wait(0, 0)), warps=3) == [
        ("error", "race", 3)
    ]


def test_a_multicast_load_is_only_known_to_each_receiver_through_its_own_barrier():
    load = init(0, 1), INIT_FENCE, *CLUSTER_SYNC, one_lane(arrive(0, size=TILE_BYTES))
    load += on_rank(0, one_lane(load_tile(1024, 0, multicast=3))), wait(0, 0)
    assert found(*load, op(Load, 4, (shared(1024),)), *CLUSTER_SYNC, **PAIR) == []
    peers = op(Load, 4, (shared(1024, rank=0),), line=3)
    assert found(*load, peers, *CLUSTER_SYNC, **PAIR) == [("error", "race", 3)]


def test_the_proxy_fence_may_stand_on_either_side_of_the_barrier():
    write, fence = on_warp(1, op(Store, 16, (shared(0),))), op(FenceProxy)
    copy = op(BulkStore, 0, FIRST, 16, line=3), op(BulkCommit), op(BulkWait, 0, 1)
    store = on_warp(0, one_lane(*copy))
    assert found(write, fence, SYNC, store, warps=2) == []
    assert found(write, SYNC, fence, store, warps=2) == []
    assert found(fence, write, SYNC, store, warps=2) == [("error", "proxy-fence", 3)]


def test_rules_that_working_kernels_break_are_warnings():
    alloc, free = on_warp(0, op(Tcgen05Alloc, shared(0), 128)), op(Tcgen05Dealloc, 0, 128, line=5)
    multiply = on_warp(
        0, one_lane(replace(mma(b=1024), accumulate=(0,)), op(Tcgen05Commit, shared(8), 0))
    )
    run = check(
        *(alloc, on_warp(0, init(8, 1), op(Store, 4, (shared(1024),))), SYNC),
        *(multiply, wait(8, 0), op(Tcgen05Ld, 32, 8, (0,), line=3)),
        *(Work(0, fma=8, needs=("tmem",)), SYNC, free),
        warps=2,
    )
    assert not run.failed
    assert {(f.code, f.line) for f in run.findings} >= {
        ("proxy-fence", 1),
        ("fence-after-sync", 3),
        ("tmem-wait", 3),
        ("tmem-alloc", 5),  # both warps free
    }


def test_the_tmem_address_is_not_known_before_a_sync():
    alloc, free = op(Tcgen05Alloc, shared(0), 32), op(Tcgen05Dealloc, 0, 32)
    body = on_warp(0, alloc), op(Load, 4, (shared(0),), line=3), SYNC, on_warp(0, free)
    assert found(*body, warps=2) == [("error", "race", 3)]


def test_both_sides_of_a_branch_on_data_are_checked():
    rare = If(2, DATA, (op(Store, 4, (shared(0),), line=3),))
    run = check(For(0, 0, 0, 2, 1, (rare,)), warps=2)
    assert [(f.kind, f.line) for f in run.findings] == [("race", 3)]
    assert "in turn: scenario.py:2" in run.notes[-1]


# Barriers


def test_a_count_that_is_too_low_names_who_arrives():
    (finding,) = check(on_warp(0, init(0, 32)), SYNC, arrive(0, line=3), warps=2).findings
    assert (finding.kind, finding.line) == ("barrier", 3)
    assert "expects 32 arrivals" in finding.message
    assert "with 32 lanes" in finding.message


def test_a_copy_with_no_expect_tx():
    (finding,) = check(init(0, 1), one_lane(load_tile(1024, 0), arrive(0)), wait(0, 0)).findings
    assert "expects 0 bytes, with no expect_tx, and its copies bring 16,384" in finding.message


def test_a_second_init_is_harmless_before_any_use_or_after_an_invalidation():
    use = on_warp(0, one_lane(arrive(0)))
    assert found(init(0, 1), SYNC, use, warps=2) == [("warning", "barrier-init", 1)]
    assert found(init(0, 1), use, op(MbarrierInval, 0), init(0, 1), use) == []


def test_a_peers_barrier_needs_a_cluster_sync_after_its_init():
    use = on_rank(1, one_lane(op(MbarrierArrive, shared(0, rank=0), 1, 0, line=3)))
    assert found(init(0, 1), *CLUSTER_SYNC, use, *CLUSTER_SYNC, **PAIR) == []
    assert found(init(0, 1), SYNC, use, *CLUSTER_SYNC, **PAIR) == [("warning", "barrier-init", 3)]


def test_a_wait_that_an_older_phase_could_pass():
    signals = on_warp(0, one_lane(arrive(0), arrive(0)))
    late = on_warp(1, op(NanoSleep, 1000), wait(0, 1, line=3))
    assert found(on_warp(0, init(0, 1)), SYNC, signals, late, warps=2) == [
        ("error", "wrong-phase", 3)
    ]


def test_a_wait_that_could_miss_its_phase():
    signals = on_warp(0, one_lane(arrive(0), op(NanoSleep, 1000), arrive(0)))
    body = on_warp(0, init(0, 1)), SYNC, signals, on_warp(1, wait(0, 0, line=3))
    assert found(*body, warps=2) == [("warning", "missed-phase", 3)]


def test_a_wait_that_skips_a_phase_is_reported_whichever_warp_is_late():
    signals = on_warp(0, op(NanoSleep, 1000), one_lane(arrive(0), arrive(0)))
    start = on_warp(0, init(0, 1)), SYNC, signals
    (finding,) = check(*start, on_warp(1, wait(0, 1)), warps=2).findings
    assert finding.code == "missed-phase" and "meant for phase 1" in finding.message
    # A warp that goes on to wait for each phase has meant the one that it saw.
    (finding, *_) = check(*start, on_warp(1, wait(0, 1), wait(0, 0)), warps=2).findings
    assert "meant for" not in finding.message


def test_a_named_barrier_that_is_too_small():
    assert found(op(BarSync, 1, 64, line=3), warps=4) == [("error", "wrong-phase", 3)]
    assert found(op(BarSync, 1, 48, line=3), warps=2) == [("error", "barrier-size", 3)]


def test_a_roles_cta_sync_that_pairs_up_with_another():
    (finding,) = check(on_warp(0, op(BarSync, 0, 0, line=3)), SYNC, warps=2).findings
    assert (finding.severity, finding.line) == ("warning", 3)
    assert "(warp 1) never get" in finding.message


# Resources and bounds


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ([], "exits without freeing the 64"),
        ([op(Tcgen05Dealloc, 0, 32)], "frees TMEM columns 0-31, and the CTA holds 0-63"),
        ([op(Tcgen05Ld, 32, 8, (60,))], "uses TMEM columns 60-67, and the CTA holds 0-63"),
        ([op(Tcgen05Dealloc, 0, 64), op(Tcgen05Ld, 32, 8, (0,))], "has freed 0-63"),
        ([op(Tcgen05Alloc, 0, 48)], "a power of two"),
        ([op(Tcgen05Alloc, 0, 512)], "must not be larger than its earlier ones"),
    ],
)
def test_tmem_bookkeeping(after, words):
    run = check(op(Tcgen05Alloc, 0, 64), *after)
    assert run.failed
    assert words in run.findings[0].message


def test_a_negative_index():
    tensors = {"A": Tensor((64,), "float32"), "B": Tensor((64,), "float32")}
    for start, words in ((FIRST, "Is an index negative?"), (SECOND, "elements -1 to 30 of B")):
        run = check(op(Load, 4, (each_thread(start - 4, 4),)), tensors=tensors)
        assert words in run.findings[0].message


def test_a_box_may_hang_over_its_tensor_but_not_lie_outside():
    def load(row):
        copy = one_lane(INIT_FENCE, arrive(0, size=TILE_BYTES), load_tile(1024, 0, row=row))
        return init(0, 1), SYNC, copy, wait(0, 0)

    assert found(*load(MAPS[0].dims[1] - 1)) == []
    assert found(*load(MAPS[0].dims[1])) == [("warning", "out-of-bounds", 1)]


def test_an_unwritten_tile_is_found():
    fill = op(Store, 16, (each_thread(0, 32), each_thread(16, 32)), count=2), op(FenceProxy), SYNC
    copy = op(TmaStore, 0, 0, (0, apply("mul", BLOCK, 8)), line=3)
    store = when(1, *fill, one_lane(copy, op(BulkCommit), op(BulkWait, 0, 1)))
    fields = {
        "ctas": 100,
        "tensors": {"A": Tensor((795, 64), "float16")},
        "maps": [TensorMap("A", "float16", (64, 795), (128,), (64, 8))],
    }
    assert found(store, outputs=("A",), **fields) == []
    skips = when(apply("ne", BLOCK, 50), store)
    run = check(skips, outputs=("A",), **fields)
    assert run.failed
    assert "from A[400, 0] to A[407, 63]" in run.findings[0].message
    assert found(skips, **fields) == [("warning", "unwritten-output", 3)]  # it may be scratch


# Coverage and budgets


def test_the_cta_with_the_most_tiles_is_among_those_run():
    tiles = apply("add", 1, apply("eq", BLOCK, 7))
    run = check(For(0, 0, 0, tiles, 1, (op(Store, 4, (FIRST,)),)), ctas=20)
    assert run.notes[0].startswith("Checked CTAs 0, 7 and 19 of 20")


def test_a_long_kernel_is_cut_short_and_says_so(monkeypatch):
    monkeypatch.setattr(coverage, "MAX_SPANS", 500)
    run = check(op(Tcgen05Alloc, 0, 32), For(0, 0, 0, 10**9, 1, (op(Load, 4, (FIRST,)),)))
    assert run.findings == []
    assert len(run.spans) < 2000
    assert "all that follows the first" in run.coverage.gaps[0]


HEAVY = For(0, 1, 0, 1000, 1, (op(Load, 4, (64,)),))


@pytest.mark.parametrize("run_it", [check_program, simulate_program])
def test_an_endless_tile_loop_is_found_without_running_its_body(run_it):
    loop = While(7, (), apply("ne", N, 5), (HEAVY, Assign(0, N, apply("add", N, 2))))
    run = run_it(program(loop), GPU)
    assert [(f.kind, f.line) for f in run.findings] == [("deadlock", 7)]
    assert "100,000 times" in run.findings[0].message
    assert len(run.spans) == 0


def test_an_endless_loop_that_shared_memory_steers_stops_at_its_budget(monkeypatch):
    monkeypatch.setattr(resident_warp, "MAX_LOOP_SPANS", 5000)
    monkeypatch.setattr(endless, "SPARE_TRIPS", 10)
    run = check(op(StoreInteger, 0, 1), While(7, (), Apply("read", (0,)), (HEAVY,)))
    assert [(f.kind, f.line) for f in run.findings] == [("deadlock", 7)]
    assert "budget of 5,000 operations" in run.findings[0].message
