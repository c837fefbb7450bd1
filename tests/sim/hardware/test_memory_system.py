"""HBM under load, scattered stores, fixed costs, the clock, and what L2 keeps between launches."""

import numpy as np
import pytest
from msgspec.structs import replace

from tests.programs import (
    BLOCK,
    MAPS,
    THREAD,
    TILE_BYTES,
    init,
    load_tile,
    one_lane,
    op,
    ops,
    play,
    program,
    round_gpu,
    shared,
    wgmma,
)
from warpsight.jobs.workloads import simulate_workload
from warpsight.sim.analysis.reports import expected_error
from warpsight.sim.analysis.stalls.critical_path import critical_paths
from warpsight.sim.analysis.wording import three_digits
from warpsight.sim.hardware.clock import Clock, clock_mhz
from warpsight.sim.hardware.hbm import Hbm
from warpsight.sim.hardware.l2_history import L2History
from warpsight.sim.hardware.memory import Memory
from warpsight.sim.hardware.write_back import WriteBack
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    CpAsync,
    Load,
    MbarrierArrive,
    MbarrierWait,
    NanoSleep,
    Store,
    TmaStore,
)
from warpsight.sim.ir.program import For, L2Contents, Work
from warpsight.sim.launch import Tensor
from warpsight.sim.tables import Action

MB = 2**20
OWN_TILE = (
    init(0, 1),
    one_lane(
        op(MbarrierArrive, shared(0), 1, TILE_BYTES),
        load_tile(1024, 0, row=apply("mul", BLOCK, 128)),
    ),
    op(MbarrierWait, shared(0), 0),
)


def lanes(start, step):
    return apply("add", start, apply("mul", THREAD, step))


@pytest.mark.parametrize(("step", "cycles"), [(4, 128), (128, 32 * 64)])
def test_a_store_takes_l2_for_each_line_that_it_touches_and_holds_the_next_up(step, cycles):
    gpu = round_gpu(l2_store_bandwidth=0.001, l2_request_bytes=64)  # a byte in a cycle
    store = op(Store, 4, (lanes(1 << TENSOR_SHIFT, step),))
    run = play(store, store, gpu=gpu)
    sent = 5 if step == 4 else 64  # a cycle for each line, and one for each sector
    assert ops(run, Action.GLOBAL_STORE, "end") == [(300 + sent,), (300 + cycles,)]
    assert run.cycles == cycles - 32


def test_a_written_byte_takes_hbm_longer_than_a_read_one():
    gpu = round_gpu(l2_dirty_share=0, hbm_write_cost=1.5)
    assert WriteBack(gpu).after_store(1000) == 1500


def test_a_miss_waits_with_the_cube_of_hbms_load_and_with_its_writes():
    gpu = round_gpu(hbm_bandwidth=0.1, hbm_crowding=800, hbm_write_delay=1000, l2_size=2**39)
    hbm = Hbm(gpu, slowdown=1, dirty_share=0)
    for now in range(0, 20_000, 10):  # of 1,000 bytes in this time, 400 are read and 100 written
        hbm.make_room(100, now)
        assert hbm.read(400, now) <= 1
    assert (hbm.crowding, hbm.write_delay) == pytest.approx((100, 100), rel=0.01)
    hbm.read(1, 40_000)
    assert hbm.crowding + hbm.write_delay < 1


def test_l2_at_half_load_adds_a_quarter_of_its_crowding():
    gpu = round_gpu(l2_bandwidth=0.1, l2_crowding=200)
    memory = Memory(gpu, Clock(gpu), L2Contents())
    memory.hold(0, 1, 0)
    memory.l2.delay(500_000, 0)  # at 100 bytes a cycle
    assert memory.read(0, 0, 1, 10_000, 1) == (10_000 + 300 + 50, False)


def test_a_threads_load_is_spared_what_tma_adds():
    load = op(Load, 4, (lanes(1 << TENSOR_SHIFT, 4),))
    assert ops(play(load, gpu=round_gpu(tma_overhead=70)), Action.GLOBAL_LOAD, "end") == [(730,)]


@pytest.mark.parametrize("full", [True, False])
def test_ctas_start_no_faster_than_the_gpu_hands_them_out(full):
    gpu = round_gpu(sm_count=4, cta_dispatch=50, cta_replacement=10)
    assert play(op(NanoSleep, 20), ctas=400, gpu=gpu, full=full).cycles == pytest.approx(
        399 * 50 + 20, rel=0.01
    )


def test_a_first_wave_that_starts_late_replaces_no_cta():
    run = play(
        op(NanoSleep, 500), ctas=4, shared_bytes=1024, gpu=round_gpu(sm_count=2, cta_dispatch=10)
    )
    paths = critical_paths(run, np.array([1]))
    assert list(zip(paths.start, paths.end, strict=True)) == [(0, 30), (30, 530)]


@pytest.mark.parametrize("body", [op(NanoSleep, 8), Work(0, fma=2, depth=2)])
def test_each_trip_of_a_loop_pays_for_its_branch(body):
    run = play(For(0, 0, 0, 10, 1, (body,)), gpu=round_gpu(branch_latency=25))
    assert run.cycles == 10 * (8 + 25)


def test_a_chain_takes_each_instructions_own_latency():
    chain = Work(0, alu=2, special=1, shuffles=1, depth=3, slow=(1, 1))
    assert play(chain, gpu=round_gpu(ex2_latency=30, shuffle_latency=100)).cycles == 4 + 30 + 100


@pytest.mark.parametrize(("to", "fetched"), [(1024, 512), (1040, 1024)])
def test_cp_async_fetches_a_sector_twice_if_its_halves_land_apart(to, fetched):
    copy = op(CpAsync, 16, (lanes(1 << TENSOR_SHIFT, 16),), to=(lanes(shared(to), 16),))
    assert play(copy).traffic.loaded == fetched


def test_cp_async_shares_the_banks_with_a_running_wgmma():
    copy = op(CpAsync, 16, (lanes(1 << TENSOR_SHIFT, 16),), to=(lanes(shared(65536), 16),))

    def takes(*before):
        run = play(*before, copy, gpu=round_gpu("h100", wgmma_shared_share=0.5))
        ((issued, free),) = ops(run, Action.GLOBAL_LOAD, "issue", "free")
        return free - issued

    assert (takes(), takes(wgmma())) == (8, 16)  # four passes to read, and four to write


@pytest.mark.parametrize("full", [True, False])
def test_the_part_of_a_box_outside_its_tensor_comes_from_nowhere(full):
    short = {
        "tensors": {"A": Tensor((32, 4096), "float16")},
        "maps": [replace(MAPS[0], dims=(4096, 32))],
    }
    own = one_lane(load_tile(1024, 0, k=apply("mul", BLOCK, 64)))
    run = play(init(0, 1), own, ctas=64, full=full, **short)
    assert set(ops(run, Action.TMA_LOAD, "bytes", "missed")) == {(TILE_BYTES, TILE_BYTES // 4)}
    assert run.traffic.from_hbm == 64 * TILE_BYTES // 4


def test_more_neighbours_merge_while_a_tile_is_on_its_way():
    same = init(0, 1), one_lane(load_tile(1024, 0))
    for full in (True, False):
        run = play(*same, ctas=8, gpu=round_gpu(l2_miss_merging_sms=4), full=full)
        assert run.traffic.loaded == 2 * TILE_BYTES


def test_the_clock_falls_with_any_tensor_work_and_with_a_busy_l2():
    gpu = round_gpu(clock_least_loss=0.25, clock_droop_l2=1)
    clocks = [clock_mhz(gpu, used, False, load) for used, load in ((0, 1), (0.1, 0), (1, 1))]
    assert clocks == [1000, 800, 500]


@pytest.mark.parametrize("full", [True, False])
def test_a_warm_launch_finds_its_tensors(full):
    cold, warm = (
        play(*OWN_TILE, ctas=8, gpu=round_gpu(l2_warm=each), full=full) for each in (0, 1)
    )
    assert (cold.traffic.from_hbm, warm.traffic.from_hbm) == (8 * TILE_BYTES, 0)
    assert cold.cycles - warm.cycles == 800 - 300
    assert (cold.origin.method[-7:], warm.origin.method[-7:]) == ("cold L2", "warm L2")


@pytest.mark.parametrize(("l2_mb", "share"), [(64, 1), (48, 0.67), (32, 0)])
def test_l2_keeps_less_of_a_launch_the_more_it_used(l2_mb, share):
    history, launch = L2History(round_gpu(l2_size=l2_mb * MB, l2_reach=0.5)), program(*OWN_TILE)
    assert history.found_by(launch) == L2Contents()
    history.add(launch, [])  # of one tensor of 32 MB
    assert history.found_by(launch).held == (share,)


@pytest.mark.parametrize("full", [True, False])
def test_the_share_that_l2_kept_is_the_share_that_hits(full):
    tensors = {"A": Tensor((16384, 4096), "float16")}
    run = play(*OWN_TILE, ctas=128, tensors=tensors, found=L2Contents((0.5,)), full=full)
    assert run.traffic.from_hbm / (128 * TILE_BYTES) == pytest.approx(0.5, abs=0.12)


@pytest.mark.parametrize(("allocation", "saved_us"), [(7, 0.5), (8, 0)])
def test_a_workload_reads_what_its_last_launch_wrote_from_l2(allocation, saved_us):
    writer = program(one_lane(op(TmaStore, shared(1024), 0, (0, 0))), allocations={"A": 7})
    reader = program(*OWN_TILE, allocations={"A": allocation})
    apart = sum(simulate_workload(each, round_gpu()).time_us for each in (writer, reader))
    together = simulate_workload(replace(writer, then=[reader]), round_gpu()).time_us
    assert apart - together == pytest.approx(saved_us)


def test_simulated_figures_keep_three_digits():
    figures = map(three_digits, (5791.2, 93.54, 2.107, 9.996, 0.4))
    assert [*figures] == ["5,790", "93.5", "2.11", "10.0", "0.400"]


def test_the_error_to_expect_goes_by_chip_and_kind_and_is_unknown_for_a_changed_gpu():
    changed = play(wgmma(), gpu=round_gpu("h100"))
    assert expected_error.error_to_expect(changed).startswith("The error of this time is unknown")
    run = replace(changed, origin=replace(changed.origin, settings={"l2_warm": 1}))
    known = expected_error._table()["H100", True]
    said = expected_error.error_to_expect(run)
    assert f"about {known.median:.0%} off" in said and "with tensor-core work" in said
    assert "without tensor-core work" in expected_error.error_to_expect(replace(run, flops=0))
