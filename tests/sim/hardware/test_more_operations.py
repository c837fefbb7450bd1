"""Narrow MMAs, cp.async, atomics, spin loops and tile rings, with cycles worked out by hand."""

import pytest
from msgspec.structs import replace

from tests.programs import (
    BLOCK,
    THREAD,
    descriptor,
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
    program,
    round_gpu,
    shared,
    when,
)
from warpsight import InputError, Tensor
from warpsight.sim.check import check_program
from warpsight.sim.ir.expr import DATA, TENSOR_SHIFT, Apply, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    Atomic,
    AtomicInteger,
    BarSync,
    BulkCopyToPeer,
    CoherentLoad,
    CpAsync,
    CpAsyncArrive,
    CpAsyncCommit,
    CpAsyncWait,
    Hint,
    MbarrierArrive,
    MbarrierCompleteTx,
    MbarrierWait,
    MmaSync,
    NanoSleep,
    Store,
    StoreInteger,
    Tcgen05Alloc,
    Tcgen05Cp,
    TmaPrefetch,
)
from warpsight.sim.ir.program import Assign, For, If, While, Work
from warpsight.sim.tables import Action, Signal

A = 1 << TENSOR_SHIFT
EACH_LANE = apply("add", A, apply("mul", THREAD, 4))  # 128 bytes, one line
FLAGS = {"maps": [], "tensors": {"flags": Tensor((2,), "int32")}, "shared_arrays": ["flags"]}


def test_fp4_does_four_times_the_flops_of_fp16_in_the_same_cycles():
    run = play(one_lane(replace(mma(n=256), k=64)))
    assert ops(run, Action.MMA, "start", "free", "flops") == [(0, 128, 2 * 128 * 256 * 64)]


def test_weight_stationary_mmas_of_64_rows_use_the_whole_array():
    plain = mma(m=64, n=256, a_in_tmem=True)
    folded = replace(plain, weight_stationary=True)
    assert ops(play(one_lane(plain, folded)), Action.MMA, "start", "free") == [(0, 128), (128, 192)]


def test_a_copy_to_tmem_takes_its_turn_among_the_mmas():
    # 128 rows of 32 bytes, at 128 bytes a cycle, into columns 256 to 264.
    run = play(
        one_lane(mma(n=256), op(Tcgen05Cp, 1, 128, 32, (256,), (descriptor(1024),)), mma(n=256))
    )
    assert ops(run, Action.MMA, "start", "free") == [(0, 128), (128, 160), (160, 288)]
    written = run.ranges[
        (run.ranges["footprint"] == run.ops["footprint"][1]) & run.ranges["writes"] == 1
    ]
    assert written[["low", "high"]].tolist() == [(256, 264)]
    assert run.flops == 2 * 2 * 128 * 256 * 16


def test_arithmetic_waits_for_the_result_of_mma_sync():
    # m16n8k16 is 4,096 FLOPs, and a scheduler's quarter does 512 in a cycle.
    gpu = round_gpu(mma_sync_rate=2048, mma_sync_latency=20)
    run = play(op(MmaSync, 8, 16, 16, count=3), Work(2, fma=1, depth=1, needs=("mma",)), gpu=gpu)
    assert log(run) == [
        ("MMA", 0, 3),
        ("MMA", 3, 16, "TENSOR_CORE"),
        ("COMPUTE", 16, 44, "TENSOR_CORE"),
        ("COMPUTE", 44, 48),
    ]
    assert run.flops == 3 * 4096


def test_a_wait_for_cp_async_leaves_the_newest_group_in_flight():
    run = play(
        op(CpAsync, 4, (EACH_LANE,)),
        op(CpAsyncCommit),
        op(NanoSleep, 98),
        op(CpAsync, 4, (apply("add", EACH_LANE, 4096),)),
        op(CpAsyncCommit),
        Work(2, fma=1, depth=1, needs=("global",)),  # no register waits for a copy
        op(CpAsyncWait, 1),
        op(CpAsyncWait, 0),
    )
    assert log(run)[-3:] == [
        ("COMPUTE", 102, 106),
        ("COMPUTE", 106, 800, "MEMORY"),
        ("COMPUTE", 800, 900, "MEMORY"),
    ]


@pytest.mark.parametrize(("count", "counted", "own"), [(32, 1, ()), (1, 0, (1,))])
def test_lanes_arrive_when_their_copies_have_landed(count, counted, own):
    run = play(
        init(0, count),
        op(CpAsync, 4, (EACH_LANE,)),
        op(CpAsyncArrive, shared(0), counted),
        *(one_lane(op(MbarrierArrive, shared(0), n, 0)) for n in own),
        op(MbarrierWait, shared(0), 0),
    )
    assert log(run)[-1][2:] == (1 + 800 + 30, "MEMORY")


def test_a_copy_to_a_peer_reports_its_bytes_there():
    run = play(
        init(0, 1),
        on_rank(0, one_lane(op(BulkCopyToPeer, shared(1024, 1), shared(0, 1), shared(1024), 3200))),
        on_rank(1, one_lane(op(MbarrierArrive, shared(0), 1, 3200))),
        on_rank(1, op(MbarrierWait, shared(0), 0)),
        gpu=round_gpu(cluster_rate=32),
        ctas=2,
        cluster=2,
    )
    assert log(run, 1)[-1][2:] == (1 + 10 + 100 + 100 + 30, "TMA_LOAD")


def test_a_warp_can_report_the_bytes_of_a_copy_that_it_leaves_out():
    expect, report = op(MbarrierArrive, shared(0), 1, 64), op(MbarrierCompleteTx, shared(0), 2)
    run = play(init(0, 1), one_lane(expect), report)
    assert run.signals[["kind", "amount", "flips"]].tolist()[-1] == (Signal.BYTES, 64, 1)


def test_the_state_from_an_arrival_names_its_phase():
    meet = (
        op(MbarrierArrive, shared(0), 1, 0),
        op(MbarrierWait, shared(0), Apply("arrived_in")),
    )
    late = on_warp(1, op(NanoSleep, 1000))
    run = play(on_warp(0, init(0, 64)), op(BarSync, 0, 0), *meet, late, *meet, warps=2)
    assert not run.findings and log(run)[-1][2] > 1000


def test_lanes_take_turns_at_an_atomic_on_one_word_of_shared_memory():
    use = Work(2, alu=1, depth=1, needs=("shared",))
    same, apart = shared(0), apply("add", shared(0), apply("mul", THREAD, 4))
    assert [play(op(Atomic, 4, (at,)), use).cycles for at in (same, apart)] == [32 + 34, 1 + 34]


def test_an_atomic_counter_deals_out_each_tile_once():
    tile = Ref(0)
    take = (
        op(Atomic, 4, (A,)),
        op(AtomicInteger, A, 1, 4, 0, "add", True),
        Assign(1, tile, Apply("replaced")),
    )
    loop = While(1, take, apply("lt", tile, 7), (op(NanoSleep, apply("mul", tile, 1000)),))
    run = play(one_lane(loop), ctas=3, full=False, arrays={"flags": [2, 0]}, **FLAGS)
    naps = run.spans[run.spans["action"] == Action.OTHER]
    assert sorted((naps["end"] - naps["start"]).tolist()) == [2000, 3000, 4000, 5000, 6000]


def spin_until_block_1_says(value):
    seen = Assign(2, Ref(0), Apply("read", (A + 4, 4)))
    head = op(CoherentLoad, 4, A + 4), Work(2, alu=1, depth=1, needs=("global",)), seen
    return (
        when(
            apply("eq", BLOCK, 1), op(NanoSleep, 5000), one_lane(op(StoreInteger, A + 4, value, 4))
        ),
        when(apply("eq", BLOCK, 0), While(3, head, apply("ne", Ref(0), 1), ())),
    )


def test_a_spin_ends_soon_after_another_cta_sets_the_flag():
    fields = {"ctas": 20, "arrays": {"flags": [0, 0]}, **FLAGS}
    run = play(*spin_until_block_1_says(1), full=False, **fields)
    assert 5000 < run.cycles <= 5000 + 2 * 304  # the poll under way, and one more
    assert not check_program(program(*spin_until_block_1_says(1), **fields), round_gpu()).failed


def test_a_spin_on_a_flag_that_never_comes_is_a_deadlock():
    run = play(*spin_until_block_1_says(2), ctas=2, arrays={"flags": [0, 0]}, **FLAGS)
    assert [(found.kind, found.line) for found in run.findings] == [("deadlock", 3)]


def test_a_loop_that_data_might_end_is_refused_and_not_called_a_deadlock():
    loop = While(3, (), apply("eq", Ref(0), 0), (If(4, DATA, (Assign(4, Ref(0), 1),)),))
    with pytest.raises(InputError, match=r"scenario\.py:3 depends on tensor data"):
        play(loop)


def ring_of_tiles(reads):
    """Warp 0 names two rows in turn in one word, and warp 1 loads the tile of each."""
    meet, row = op(BarSync, 0, 0), Apply("read", (shared(64), 4), "shared")
    told = op(StoreInteger, shared(64), apply("add", apply("mul", BLOCK, 256), Ref(0)), 4)
    loads = [one_lane(load_tile(1024, 0, row=row))] * reads
    trip = on_warp(0, told), meet, on_warp(1, *loads), meet
    return play(For(1, 0, 0, 256, 128, trip), warps=2, ctas=4, full=False)


def test_tiles_that_one_warp_hands_to_another_are_followed_by_the_prepass():
    run = ring_of_tiles(reads=1)
    assert len(run.ctas) == 1
    assert run.traffic.from_hbm == 4 * 2 * 128 * 64 * 2


def test_every_sm_is_simulated_if_a_message_is_not_read_exactly_once():
    assert len(ring_of_tiles(reads=2).ctas) == 4


def test_an_integer_can_be_read_with_another_width_than_it_was_written_with():
    halves = op(StoreInteger, shared(0), 7, 2), op(StoreInteger, shared(2), 1, 2)
    whole, given = Apply("read", (shared(0), 4)), Apply("read", (A, 8))
    naps = op(NanoSleep, whole), op(NanoSleep, apply("rshift", given, 31))
    run = play(*halves, *naps, maps=[], tensors=FLAGS["tensors"], arrays={"flags": [-1, 5]})
    assert run.cycles == (1 << 16 | 7) + (5 << 1 | 1)


def test_only_a_kernel_that_uses_tmem_pays_its_share_of_starting():
    gpu = round_gpu(cold_start=50, tmem_cold_start=800)
    bodies = op(Hint), Tcgen05Alloc(1, shared(0), 32)
    assert [log(play(body, gpu=gpu))[0][2] for body in bodies] == [50, 850]


def test_utilisation_and_the_clock_go_by_the_mmas_own_type():
    gpu = round_gpu(sm_count=1, clock_droop=0.5, clock_droop_bf16=0)
    fields = {"gpu": gpu, "tensors": {"D": Tensor((8,), "bfloat16")}, "maps": []}
    untold = While(1, (), Apply("read", (shared(0),)), (one_lane(mma()),))  # so, no prepass
    fp16, fp8 = (
        play(one_lane(replace(mma(n=256, count=8), k=k)), untold, **fields) for k in (16, 32)
    )
    assert fp8.tensor_utilization == fp16.tensor_utilization == 8 * 128 / fp8.cycles
    assert fp16.clock_mhz == 1000 > fp8.clock_mhz


def test_a_tile_that_was_fetched_into_l2_hits():
    fetch = one_lane(op(TmaPrefetch, 0, (0, 0))), op(NanoSleep, 1000)
    run = play(*fetch, one_lane(load_tile(1024, 0), load_tile(1024, 0, k=64)))
    assert ops(run, Action.TMA_LOAD, "missed") == [(0,), (128 * 64 * 2,)]


def test_a_branch_on_an_unknown_index_that_it_uses_is_not_guessed():
    index = Assign(1, Ref(0), Apply("read", (shared(0),)))
    is_valid = apply("ge", Ref(0), 0)
    assert not play(index, If(2, is_valid, (op(Store, 4, (shared(0),)),))).findings
    with pytest.raises(InputError, match=r"scenario\.py:2 depends on tensor data"):
        play(index, If(2, is_valid, (op(Store, 4, (shared(Ref(0)),)),)))


def test_shuffles_have_half_the_rate_of_the_alu():
    assert [play(Work(1, alu=100, shuffles=n)).cycles for n in (0, 100)] == [200, 400]


def test_a_long_run_of_every_sm_must_be_asked_for(monkeypatch):
    monkeypatch.setattr("warpsight.sim.simulation.MAX_UNASKED_SPANS", 10)
    fields = {"ctas": 2, "arrays": {"flags": [0, 0]}, **FLAGS}
    with pytest.raises(InputError, match=r"work at scenario\.py:1, .* or --full to go on"):
        play(*spin_until_block_1_says(1), full=False, **fields)
    assert play(*spin_until_block_1_says(1), full=True, **fields).cycles > 5000


@pytest.mark.parametrize(("k", "bits"), [(8, 16), (16, 16), (4, 32), (32, 8)])
def test_mma_sync_counts_in_utilisation_by_the_bytes_of_its_k(k, bits):
    run = play(op(MmaSync, 8, k, bits), gpu=round_gpu("h100"))
    peak = run.gpu["tensor_rate"] * run.gpu["sm_count"] * 16 / bits
    assert run.tensor_utilization == pytest.approx(2 * 16 * 8 * k / peak / run.cycles)
