"""Each unit's scenarios, worked out by hand from the numbers in `tests.programs.ROUND`."""

import pytest

from tests.programs import (
    BLOCK,
    THREAD,
    TILE_BYTES,
    WARP,
    init,
    load_tile,
    log,
    mma,
    on_rank,
    on_warp,
    one_lane,
    op,
    ops,
    play,
    round_gpu,
    shared,
    wgmma,
    when,
)
from warpsight.sim.hardware.clock import clock_mhz, time_us
from warpsight.sim.hardware.write_back import WriteBack
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    BulkCommit,
    BulkWait,
    Load,
    MbarrierArrive,
    MbarrierWait,
    NanoSleep,
    PrefetchTensorMap,
    Store,
    Tcgen05Alloc,
    Tcgen05Commit,
    Tcgen05Dealloc,
    Tcgen05Ld,
    Tcgen05St,
    Tcgen05WaitSt,
    TmaStore,
    WgmmaCommit,
    WgmmaWait,
)
from warpsight.sim.ir.program import Work
from warpsight.sim.tables import Action, Space

# TMA, L2 and HBM. A tile of 16,384 bytes holds the engine for 128 cycles.


def fetch(*tiles, parity=0):
    expect = op(MbarrierArrive, shared(0), 1, len(tiles) * TILE_BYTES)
    return one_lane(*tiles, expect, op(MbarrierWait, shared(0), parity))


def test_a_load_from_hbm():
    run = play(init(0, 1), fetch(load_tile(1024, 0)))
    assert log(run)[1:] == [
        ("TMA_LOAD", 1, 11),
        ("MBARRIER_ARRIVE", 11, 12),
        ("MBARRIER_WAIT", 12, 11 + 800 + 128 + 30, "TMA_LOAD"),
    ]


def test_loads_take_turns_at_the_engine_and_overlap_in_flight():
    run = play(init(0, 1), fetch(load_tile(1024, 0), load_tile(20480, 0, k=64)))
    assert ops(run, Action.TMA_LOAD, "start", "free", "end", "after") == [
        (11, 139, 939, -1),
        (139, 267, 1067, 0),
    ]


def test_a_tile_fetched_before_hits_l2():
    run = play(init(0, 1), fetch(load_tile(1024, 0)), fetch(load_tile(1024, 0), parity=1))
    first, second = ops(run, Action.TMA_LOAD, "start", "end", "missed")
    assert (first[2], second[2]) == (TILE_BYTES, 0)
    assert second[1] - second[0] == 300 + 128


def test_l2_evicts_the_tile_that_was_used_longest_ago():
    order = [0, 64, 0, 128, 0, 64]
    loads = [fetch(load_tile(1024, 0, k=k), parity=i % 2) for i, k in enumerate(order)]
    run = play(init(0, 1), *loads, gpu=round_gpu(l2_size=2 * TILE_BYTES))
    assert [bool(missed) for (missed,) in ops(run, Action.TMA_LOAD, "missed")] == [1, 1, 0, 1, 0, 1]


def test_sms_that_want_one_tile_at_once_all_wait_for_its_one_fetch():
    run = play(init(0, 1), fetch(load_tile(1024, 0)), ctas=3, gpu=round_gpu(hbm_bandwidth=0.064))
    assert ops(run, Action.TMA_LOAD, "end") == [(939,)] * 3


def test_sms_queue_for_hbm():
    own_tile = load_tile(1024, 0, row=apply("mul", BLOCK, 128))
    run = play(init(0, 1), fetch(own_tile), ctas=3, gpu=round_gpu(hbm_bandwidth=0.064))
    assert ops(run, Action.TMA_LOAD, "end") == [(939,), (939 + 256,), (939 + 512,)]  # 64 a cycle


def test_neighbours_requests_for_one_tile_merge():
    gpu = round_gpu(l2_bandwidth=0.016384, l2_warm=1)  # a tile takes L2 1,000 cycles
    run = play(init(0, 1), fetch(load_tile(1024, 0)), ctas=5, gpu=gpu)
    waits = [(sm, round(end - 439, -1)) for sm, end in ops(run, Action.TMA_LOAD, "sm", "end")]
    assert waits == [(4, 0), (0, 1000), (1, 2000), (2, 2000), (3, 3000)]  # 1 and 3 add nothing
    assert run.traffic.loaded == 3 * TILE_BYTES


def test_those_who_share_a_miss_gain_from_the_first_ones_head_start():
    run = play(init(0, 1), fetch(load_tile(1024, 0)), ctas=3, gpu=round_gpu(hbm_head_start=100))
    assert ops(run, Action.TMA_LOAD, "end") == [(939,), (839,), (839,)]


def test_fetches_evict_dirty_bytes_by_their_share_of_l2():
    dirty = WriteBack(round_gpu(l2_size=1_000_000, l2_dirty_share=0.5))
    assert dirty.after_fetch(1000) == pytest.approx(500, abs=1)
    assert dirty.after_fetch(999_000) == pytest.approx(374_500, abs=1)
    assert dirty.after_fetch(10**6) == pytest.approx(125_000)
    assert dirty.after_store(400_000) == 0  # they stay in L2
    assert dirty.after_store(10**7) == pytest.approx(10**7 - 100_000)


def test_write_backs_take_their_turn_at_hbm():
    own_tile = load_tile(1024, 0, row=apply("mul", BLOCK, 128))
    gpu = round_gpu(hbm_bandwidth=0.064, l2_dirty_share=0.5)
    run = play(init(0, 1), fetch(own_tile), ctas=2, gpu=gpu)
    assert ops(run, Action.TMA_LOAD, "end")[1] == pytest.approx((939 + 256 + 128,), abs=1)


def test_stores_leave_an_sm_at_their_own_rate_and_queue_for_l2():
    store = one_lane(op(TmaStore, shared(1024), 0, (64, apply("mul", BLOCK, 128))))
    run = play(store, ctas=2, gpu=round_gpu(store_rate=32, l2_store_bandwidth=0.016384))
    assert ops(run, Action.TMA_STORE, "free", "end") == [(522, 822), (522, 1822)]


def test_each_tensor_map_is_fetched_once_unless_it_was_prefetched():
    gpu, tiles = round_gpu(tma_map_miss=500), (load_tile(1024, 0), load_tile(20480, 0, k=64))
    assert ops(play(init(0, 1), fetch(*tiles), gpu=gpu), Action.TMA_LOAD, "start") == [
        (511,),
        (639,),
    ]
    early = play(op(PrefetchTensorMap, 0), op(NanoSleep, 998), init(0, 1), fetch(*tiles), gpu=gpu)
    assert ops(early, Action.TMA_LOAD, "start")[0] == (1010,)


def test_one_multicast_load_fills_both_ctas():
    expect = op(MbarrierArrive, shared(0), 1, TILE_BYTES)
    issue = on_rank(0, load_tile(1024, 0, multicast=0b11))
    wait = op(MbarrierWait, shared(0), 0)
    run = play(init(0, 1), one_lane(issue, expect), wait, ctas=2, cluster=2)
    assert run.warps["end"].tolist() == [969, 969]
    assert run.ranges[["rank", "low", "high"]].tolist() == [(r, 1024, 17408) for r in (0, 1)]


@pytest.mark.parametrize(("only_read", "end"), [(1, 10 + 128), (0, 10 + 128 + 300)])
def test_a_store_frees_its_source_before_it_is_written(only_read, end):
    store = op(TmaStore, shared(1024), 0, (64, 128))
    run = play(one_lane(store), op(BulkCommit), op(BulkWait, 0, only_read))
    assert log(run)[-1] == ("STORE_WAIT", 11, end, "TMA_STORE")
    assert ops(run, Action.TMA_STORE, "c0", "c1", "offset") == [(64, 128, 128 * 8192 + 128)]


def test_a_store_wait_lets_the_newest_groups_run_on():
    store = one_lane(op(TmaStore, shared(1024), 0, (0, 0)), op(BulkCommit))
    assert play(store, store, op(BulkWait, 1, 1)).cycles == 10 + 128


# Tensor cores


@pytest.mark.parametrize(
    ("shape", "interval", "latency"),
    [
        ({"n": 128}, 64, 50 + 32),
        ({"n": 256}, 128, 50 + 32),
        ({"n": 64}, 32 + 16, 50 + 32),  # its operands take longer than its arithmetic
        ({"n": 64, "a_in_tmem": True}, 32, 50),
        ({"m": 64, "n": 128}, 64, 50 + 16),
    ],
)
def test_an_mma_is_paced_by_arithmetic_or_by_shared_memory(shape, interval, latency):
    run = play(one_lane(mma(**shape, count=2)))
    assert ops(run, Action.MMA, "start", "free", "end") == [
        (0, 2 * interval, 2 * interval + latency)
    ]
    assert run.flops == 2 * 2 * shape.get("m", 128) * shape["n"] * 16


def test_a_pair_mma_uses_both_sms():
    run = play(on_rank(0, one_lane(mma(m=256, n=256, ctas=2))), ctas=2, cluster=2)
    half = 2 * 128 * 256 * 16
    assert sorted(ops(run, Action.MMA, "sm", "free", "end", "flops")) == [
        (sm, 128, 128 + 50 + 32 + 40, half) for sm in (0, 1)
    ]


def test_a_commit_arrives_when_the_mmas_before_it_are_done():
    commit = op(Tcgen05Commit, shared(0), 0)
    run = play(init(0, 1), one_lane(mma(count=4), commit), op(MbarrierWait, shared(0), 0))
    assert log(run)[1:] == [
        ("MMA", 1, 9),
        ("MMA_COMMIT", 9, 11),
        ("MBARRIER_WAIT", 11, 1 + 4 * 64 + 82 + 30, "TENSOR_CORE"),
    ]


def test_a_full_queue_holds_the_warp():
    assert log(play(one_lane(mma(count=8)))) == [("MMA", 0, 16), ("MMA", 16, 256, "TENSOR_CORE")]


def test_two_warps_share_the_tensor_core_in_order():
    run = play(one_lane(mma(count=2)), warps=2)
    assert ops(run, Action.MMA, "start", "free", "after") == [(0, 128, -1), (128, 256, 0)]


def test_an_mma_reads_its_tiles_and_writes_its_columns():
    ranges = play(one_lane(mma(count=4, d=256))).ranges[["space", "writes", "low", "high"]]
    assert ranges.tolist() == [
        (Space.SHARED, 0, 1024, 1024 + TILE_BYTES),
        (Space.SHARED, 0, 1024 + TILE_BYTES, 1024 + 2 * TILE_BYTES),
        (Space.TMEM, 1, 256, 384),
    ]


def test_wgmma_holds_its_warp_while_it_issues_and_not_in_its_wait():
    group = wgmma(count=4), op(WgmmaCommit)
    gpu = round_gpu("h100", mma_queue_depth=2)
    run = play(*group, op(WgmmaWait, 1), op(WgmmaWait, 0), warps=4, gpu=gpu)
    assert log(run) == [
        ("MMA", 0, 8),
        ("MMA", 8, 2 * 128, "TENSOR_CORE"),
        ("MMA_COMMIT", 256, 257),
        ("MMA_WAIT", 257, 258),
        ("MMA_WAIT", 258, 4 * 128 + 50, "TENSOR_CORE"),
    ]
    assert run.flops == 4 * 2 * 64 * 256 * 16


# TMEM


def test_a_tmem_load_is_waited_for_when_its_result_is_needed():
    run = play(op(Tcgen05Ld, 32, 32, (0, 32)), Work(1, needs=("tmem",)))
    assert log(run) == [("TMEM_LOAD", 0, 2), ("COMPUTE", 2, 8192 // 128 + 40, "TMEM")]


def test_warps_of_one_quarter_share_a_tmem_port():
    run = play(op(Tcgen05St, 32, 32, (0,)), op(Tcgen05WaitSt), warps=5)
    assert run.warps["end"].tolist() == [16 + 40] * 4 + [32 + 40]


def test_a_second_cta_waits_for_tmem_columns():
    body = op(Tcgen05Alloc, shared(0), 512), op(NanoSleep, 400), op(Tcgen05Dealloc, 0, 512)
    run = play(*body, ctas=2, shared_bytes=1024, gpu=round_gpu(sm_count=1))
    assert log(run, 1)[:2] == [("TMEM_ALLOC", 0, 501, "TMEM"), ("TMEM_ALLOC", 501, 601)]


def test_too_many_tmem_columns_are_a_fault():
    (finding,) = play(op(Tcgen05Alloc, shared(0), 1024, line=4)).findings
    assert (finding.kind, finding.line) == ("resource", 4)


# Schedulers. A warp's ex2 holds its pipe for 8 cycles, an ALU instruction for 2, an FMA for 1.


@pytest.mark.parametrize(
    ("counts", "cycles"),
    [
        ({"special": 100}, 800),
        ({"special": 100, "fma": 300}, 800),
        ({"alu": 100, "fma": 150}, 250),  # the issue slot is the limit
        ({"packed": 100}, 200),
        ({"fma": 50, "depth": 50}, 200),
    ],
)
def test_work_takes_as_long_as_its_busiest_pipe_or_its_chain(counts, cycles):
    assert play(Work(1, **counts)).cycles == cycles


def test_only_warps_of_one_scheduler_slow_each_other():
    assert play(Work(1, special=100), warps=5).warps["end"].tolist() == [800] * 4 + [1600]


def test_a_running_wgmma_slows_the_arithmetic_beside_it():
    run = play(wgmma(), *[Work(1, special=100)] * 2, gpu=round_gpu("h100", mma_interference=0.5))
    # The MMA has 126 cycles to go, in which 84 cycles' worth gets done.
    assert log(run)[1:] == [("COMPUTE", 2, 844), ("COMPUTE", 844, 1644)]


def test_warps_overlap_on_different_pipes():
    run = play(on_warp(0, Work(1, special=100)), on_warp(4, Work(1, alu=200)), warps=5)
    assert run.warps["end"][[0, 4]].tolist() == [800, 400]


# Threads' own loads and stores


def strided(step, base=0):
    return apply("add", apply("mul", THREAD, step), base)


@pytest.mark.parametrize(
    ("width", "step", "passes"),
    [(4, 4, 1), (4, 0, 1), (4, 8, 2), (4, 128, 32), (4, 132, 1), (16, 16, 4), (16, 128, 32)],
)
def test_bank_conflicts(width, step, passes):
    run = play(op(Load, width, (strided(step),)), Work(1, needs=("shared",)))
    assert (run.accesses.wavefronts, run.cycles) == (passes, passes + 30)


@pytest.mark.parametrize(("pitch", "passes"), [(128, 32), (132, 4)])
def test_aligned_neighbours_become_one_wide_access(pitch, passes):
    run = play(op(Load, 4, (*(strided(pitch, 4 * i) for i in range(4)),)))
    assert run.accesses.wavefronts == passes


def test_a_swizzle_removes_the_conflicts_of_a_column():
    swizzled = apply("add", strided(128), apply("mul", apply("mod", THREAD, 8), 16))
    assert play(op(Store, 16, (swizzled,))).accesses.wavefronts == 4


@pytest.mark.parametrize(
    ("step", "start", "sectors"), [(4, 0, 4), (4, 4, 5), (8, 0, 8), (512, 0, 32)]
)
def test_sectors(step, start, sectors):
    run = play(op(Load, 4, (strided(step, (1 << TENSOR_SHIFT) + start),)))
    assert (run.accesses.sectors, run.accesses.sectors_needed) == (sectors, 4)


def test_inactive_lanes_touch_nothing():
    load = op(Load, 4, (strided(512, 1 << TENSOR_SHIFT),))
    assert play(when(apply("lt", THREAD, 3), load)).accesses.sectors == 3


def test_a_second_load_of_a_line_hits_l1():
    load = op(Load, 4, (strided(4, 1 << TENSOR_SHIFT),)), Work(1, needs=("global",))
    first, second = ops(play(*load, *load), Action.GLOBAL_LOAD, "issue", "end")
    assert (first, second) == ((0, 800), (800, 800 + 1 + 30))


def test_one_line_in_so_many_is_as_late_as_a_large_tile():
    rows = strided(16, 1 << TENSOR_SHIFT)
    gpu = round_gpu(hbm_spread=400, hbm_spread_bytes=1024)
    ends = sorted(ops(play(op(Load, 16, (rows,)), warps=2, gpu=gpu), Action.GLOBAL_LOAD, "end"))
    assert ends == [(7 + 800 + 50,), (800 + 400,)]  # the first of the eight is the slow one


def test_warps_queue_for_the_banks():
    run = play(op(Load, 4, (apply("add", strided(128), WARP),)), warps=3)
    assert run.warps["end"].tolist() == [1, 64 - 32, 96 - 32]


# The clock


def test_the_clock_falls_with_the_square_of_the_load():
    gpu = round_gpu(clock_droop=0.5, clock_droop_bf16=0.5, launch_overhead=2)
    assert [clock_mhz(gpu, u, False) for u in (0, 0.5, 1)] == [1000, 1000 / 1.125, 1000 / 1.5]
    assert clock_mhz(gpu, 1, True) == 800
    assert time_us(gpu, 8000, 800) == 12


@pytest.mark.parametrize("droop", [0.5, 1, 5])
def test_fewer_cycles_for_the_same_work_never_take_longer(droop):
    gpu = round_gpu(clock_droop=droop)
    times = [time_us(gpu, c, clock_mhz(gpu, 1000 / c, False)) for c in range(1000, 3000, 50)]
    assert times == sorted(times)
