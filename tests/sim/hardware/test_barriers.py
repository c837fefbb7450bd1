"""Scenarios worked out by hand on the round GPU: an instruction takes 1 cycle, an arrival 20 to be
seen, a waiter 30 to wake, and a wait that passes 10."""

from tests.programs import (
    RANK,
    THREAD,
    TILE_BYTES,
    init,
    load_tile,
    log,
    on_rank,
    on_warp,
    one_lane,
    op,
    play,
    shared,
    when,
)
from warpsight.sim.ir.expr import Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    BarArrive,
    BarSync,
    ClusterArrive,
    ClusterWait,
    MbarrierArrive,
    MbarrierWait,
    NanoSleep,
)
from warpsight.sim.ir.program import For
from warpsight.sim.tables import Signal


def pause(cycles):
    return op(NanoSleep, cycles)  # at 1,000 MHz a nanosecond is a cycle


def arrive(offset=0, size=0, rank=RANK):
    return op(MbarrierArrive, shared(offset, rank), 1, size)


def wait(parity, offset=0, line=1):
    return op(MbarrierWait, shared(offset), parity, line=line)


def test_a_waiter_wakes_after_the_last_arrival():
    run = play(
        on_warp(0, init(0, 2), pause(99), one_lane(arrive()), pause(99), one_lane(arrive())),
        on_warp(1, pause(5), wait(0)),
        warps=2,
    )
    # The second arrival is issued at 200, seen at 220, and wakes the waiter at 250.
    assert log(run, 1) == [("OTHER", 0, 5), ("MBARRIER_WAIT", 5, 250, "OTHER_WARPS")]
    assert run.signals[["time", "phase", "pending"]].tolist() == [
        (0, 0, 2),
        (100, 0, 1),
        (200, 1, 2),
    ]


def test_a_new_barrier_lets_parity_one_pass():
    assert log(play(init(0, 1), wait(1)))[1] == ("MBARRIER_WAIT", 1, 11)


def test_arrivals_count_lanes_not_warps():
    run = play(init(0, 32), when(apply("lt", THREAD, 20), arrive()), wait(0, line=7))
    (finding,) = run.findings
    assert (finding.kind, finding.line) == ("deadlock", 7)
    assert run.signals["pending"][-1] == 12
    assert not play(init(0, 32), arrive(), wait(0)).findings


def test_a_whole_warp_arriving_where_one_is_expected_ends_32_phases():
    assert play(init(0, 1), arrive()).signals["phase"][-1] == 32


def test_a_waiter_is_not_lost_when_two_phases_end_together():
    run = play(
        on_warp(0, init(0, 1), pause(50), when(apply("lt", THREAD, 2), arrive())),
        on_warp(1, pause(5), wait(0)),
        warps=2,
    )
    assert not run.findings


def test_bytes_may_land_before_they_are_expected():
    run = play(
        init(0, 1), one_lane(load_tile(1024, 0), pause(2000), arrive(0, TILE_BYTES)), wait(0)
    )
    assert run.signals[["kind", "bytes", "flips"]].tolist()[1:] == [
        (Signal.BYTES, -TILE_BYTES, 0),
        (Signal.EXPECT_BYTES, 0, 0),
        (Signal.ARRIVE, 0, 1),
    ]


def test_an_arrival_at_another_cta_takes_the_trip():
    run = play(
        on_rank(0, init(0, 1), wait(0)),
        on_rank(1, pause(10), one_lane(arrive(rank=0))),
        ctas=2,
        cluster=2,
    )
    assert log(run)[-1] == ("MBARRIER_WAIT", 1, 10 + 100 + 20 + 30, "OTHER_WARPS")


def test_each_lane_can_arrive_at_its_own_cta():
    to_both = when(apply("lt", THREAD, 2), arrive(rank=THREAD))
    run = play(init(0, 1), pause(10), on_rank(0, to_both), wait(0), ctas=2, cluster=2)
    assert not run.findings
    assert run.signals["flips"].sum() == 2


def test_the_cta_barrier_opens_after_its_last_warp():
    run = play(on_warp(1, pause(100)), op(BarSync, 0, 0), warps=2)
    assert log(run) == [("BARRIER_ARRIVE", 0, 1), ("BARRIER_WAIT", 1, 125, "OTHER_WARPS")]
    assert run.cycles == 125


def test_arriving_at_a_named_barrier_does_not_wait():
    run = play(
        on_warp(0, op(BarArrive, 3, 64)),
        on_warp(1, pause(100), op(BarSync, 3, 64)),
        warps=3,
    )
    assert run.warps["end"].tolist() == [1, 125, 0]


def test_the_cta_barrier_stops_waiting_for_a_warp_that_exits():
    assert play(on_warp(0, op(BarSync, 0, 0)), on_warp(1, pause(70)), warps=2).cycles == 95


def test_work_between_cluster_arrive_and_wait_hides_its_latency():
    def cycles(between):
        late = on_rank(1, pause(50))
        return play(late, op(ClusterArrive), pause(between), op(ClusterWait), ctas=2, cluster=2)

    assert [cycles(between).cycles for between in (0, 150, 300)] == [250, 250, 351]


def test_a_warp_that_arrives_and_exits_is_counted_once():
    late = on_warp(1, pause(500))
    run = play(late, op(ClusterArrive), on_warp(2, op(ClusterWait)), warps=3)
    assert run.warps["end"][2] == 700


def test_a_deadlock_names_every_wait():
    run = play(
        on_warp(0, init(0, 1), init(8, 1), wait(0, 0, line=11), one_lane(arrive(8))),
        on_warp(1, pause(9), wait(0, 8, line=22), one_lane(arrive(0))),
        warps=2,
        roles={"producer": [0], "consumer": [1]},
    )
    (finding,) = run.findings
    assert finding.kind == "deadlock"
    assert (run.cycles, run.time_us) == (None, None)
    for words in ("producer", "scenario.py:11", "consumer", "scenario.py:22"):
        assert words in finding.message


def test_a_ring_carries_its_phase_over_many_turns():
    parity = apply("mod", Ref(0), 2)
    run = play(
        on_warp(0, init(0, 1), init(8, 1)),
        op(BarSync, 0, 0),
        on_warp(0, For(0, 0, 0, 5, 1, (wait(apply("xor", parity, 1), 8), one_lane(arrive(0))))),
        on_warp(1, For(0, 0, 0, 5, 1, (wait(parity, 0), one_lane(arrive(8))))),
        warps=2,
    )
    # The barrier opens at 27 and the first wait passes by 37. Nine hand-overs of 50 follow.
    assert run.cycles == 37 + 9 * 50 + 1
