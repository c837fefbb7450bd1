"""Rules about single threads, lanes and proxies, each beside its corrected twin."""

import pytest

from tests.findings import (
    CLUSTER_SYNC,
    FIRST,
    HOPPER,
    INIT_FENCE,
    PAIR,
    SYNC,
    arrive,
    check,
    each_thread,
    found,
    wait,
)
from tests.programs import (
    BLOCK,
    THREAD,
    TILE_BYTES,
    init,
    load_tile,
    on_rank,
    on_warp,
    one_lane,
    op,
    shared,
    when,
)
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    Atomic,
    BarSync,
    BulkCommit,
    BulkStore,
    BulkWait,
    ClusterArrive,
    ClusterWait,
    CpAsync,
    CpAsyncCommit,
    CpAsyncWait,
    Fence,
    FenceProxy,
    Load,
    MbarrierArrive,
    MbarrierInit,
    SetMaxNReg,
    Store,
    WarpSync,
)

FILL = op(Store, 16, (shared(each_thread(1024, 16)),)), op(FenceProxy), SYNC
TMA_STORE = op(BulkStore, shared(1024), FIRST, 512, line=2)
COMMIT, STORE_WAIT = op(BulkCommit, line=3), op(BulkWait, 0, 1, line=4)


def lane(number, *body):
    return when(apply("eq", THREAD, number), *body)


def neighbours(base, stride):
    return apply("add", base, apply("mul", apply("xor", THREAD, 1), stride))


# Commits and waits belong to a thread


@pytest.mark.parametrize(
    ("committer", "waiter", "expected"),
    [(0, 0, []), (0, 1, [("error", "other-thread", 4)]), (1, 0, [("error", "other-thread", 3)])],
)
def test_a_bulk_group_is_its_threads_own(committer, waiter, expected):
    body = lane(0, TMA_STORE), lane(committer, COMMIT), lane(waiter, STORE_WAIT)
    assert found(*FILL, *body, SYNC, FILL[0]) == expected


def test_a_proxy_fence_covers_only_what_its_thread_knows():
    store = lane(0, TMA_STORE, COMMIT, STORE_WAIT)
    assert found(FILL[0], op(FenceProxy), SYNC, store) == []
    assert found(FILL[0], lane(0, op(FenceProxy)), SYNC, store) == [("error", "proxy-fence", 2)]


def test_cp_async_needs_its_wait_and_then_a_barrier():
    copy = op(CpAsync, 16, (each_thread(FIRST, 16),), "global", (shared(each_thread(0, 16)),))
    start, end = (copy, op(CpAsyncCommit)), op(CpAsyncWait, 0)
    read = op(Load, 16, (shared(apply("mul", apply("xor", THREAD, 32), 16)),), line=3)
    assert found(*start, end, SYNC, read, warps=2) == []
    assert found(*start, SYNC, read, end, warps=2) == [("error", "race", 3)]
    assert found(*start, SYNC, end, read, warps=2) == [("error", "race", 3)]
    assert found(*start, op(CpAsyncWait, 1), SYNC, read, warps=2) == [("error", "race", 3)]


@pytest.mark.parametrize("base", [shared(0), FIRST], ids=["shared", "global"])
def test_the_lanes_of_a_warp_race(base):
    write, read = op(Store, 4, (each_thread(base, 4),)), op(Load, 4, (neighbours(base, 4),), line=3)
    assert found(write, op(WarpSync), read) == []
    assert found(write, op(Load, 4, (each_thread(base, 4),))) == []
    assert found(write, read) == [("error", "lane-race", 3)]


# Exits


def test_a_cta_must_not_exit_before_its_store_has_read():
    assert found(*FILL, lane(0, TMA_STORE, COMMIT, STORE_WAIT)) == []
    assert found(*FILL, lane(0, TMA_STORE, COMMIT)) == [("error", "early-exit", 2)]


@pytest.mark.parametrize(
    "reach",
    [op(MbarrierArrive, shared(0, 0), 1, 0, line=3), op(Store, 4, (shared(64, 0),), line=3)],
    ids=["signal", "store"],
)
def test_a_cta_must_outlast_what_its_peer_does_to_it(reach):
    body = init(0, 1), *CLUSTER_SYNC, on_rank(1, one_lane(reach))
    assert found(*body, *CLUSTER_SYNC, **PAIR) == []
    assert found(*body, **PAIR) == [("error", "early-exit", 3)]


def test_a_peer_must_have_started():
    reach = on_rank(1, one_lane(op(Store, 4, (shared(64, 0),), line=3)))
    assert found(reach, *CLUSTER_SYNC, **PAIR) == [("error", "early-exit", 3)]


# Fences


def load(phase, line=1):
    copy = one_lane(arrive(0, size=TILE_BYTES), load_tile(1024, 0, line=line))
    return on_warp(0, copy), wait(0, phase)


def test_tma_needs_a_fence_after_a_barriers_init():
    for fence in (INIT_FENCE, op(FenceProxy)):
        assert found(init(0, 1), fence, SYNC, *load(0)) == []
    assert found(init(0, 1), SYNC, *load(0)) == [("warning", "init-fence", 1)]


def test_a_relaxed_barrier_hands_on_an_init_only_after_its_fence():
    def codes(*fence):
        relaxed = op(ClusterArrive, spelling="barrier.cluster.arrive.relaxed"), op(ClusterWait)
        set_up = lane(0, op(MbarrierInit, shared(0), 1, line=2), *fence)
        return found(set_up, *relaxed, lane(32, arrive(0)), warps=2)

    assert codes() == [("warning", "init-fence", 2)]
    assert codes(INIT_FENCE) == []


def test_tma_needs_a_fence_before_it_overwrites_what_threads_read():
    first = init(0, 1), INIT_FENCE, SYNC, *load(0), op(Load, 4, (shared(1024),))
    assert found(*first, op(FenceProxy), SYNC, *load(1)) == []
    assert found(*first, SYNC, *load(1, line=3)) == [("warning", "reuse-fence", 3)]


def test_a_relaxed_arrival_orders_no_memory():
    def handed_over(*signal):
        write = on_warp(0, one_lane(op(Store, 4, (shared(64),)), *signal))
        read = on_warp(1, wait(0, 0), op(Load, 4, (shared(64),)))
        return found(on_warp(0, init(0, 1)), SYNC, write, read, warps=2)

    relaxed = arrive(0, line=3, spelling="mbarrier.arrive.relaxed.cta")
    assert handed_over(arrive(0)) == []
    assert handed_over(op(Fence, spelling="fence.acq_rel.cta"), relaxed) == []
    assert handed_over(relaxed) == [("error", "relaxed", 3)]


# Global memory


def test_two_ctas_race_in_global_memory():
    def element(block):
        return (apply("add", FIRST, apply("mul", block, 4)),)

    write = one_lane(op(Store, 4, element(BLOCK), "global"))
    assert found(write, one_lane(op(Load, 4, element(BLOCK), "global")), ctas=500) == []
    read = when(apply("eq", BLOCK, 300), one_lane(op(Load, 4, element(77), "global", line=3)))
    (race,) = check(write, read, ctas=500).findings
    assert (race.severity, race.code, race.line) == ("error", "global-race", 3)
    assert "Block 77 writes" in race.message


def test_atomics_do_not_race_with_each_other():
    add = op(Atomic, 4, (FIRST,), "global", "add", "float32")
    assert found(add, ctas=4, warps=2) == []
    clear = when(apply("eq", BLOCK, 0), lane(0, op(Store, 4, (FIRST,), "global")))
    assert [code for _, code, _ in found(clear, SYNC, add, ctas=4)] == ["global-race"]


# setmaxnreg


def set_registers(change, count, line=1):
    return op(SetMaxNReg, count, spelling=f"setmaxnreg.{change}.sync.aligned.u32", line=line)


def three_warpgroups(first, others):
    body = when(apply("lt", THREAD, 128), *first), when(apply("ge", THREAD, 128), *others)
    return found(*body, warps=12, gpu=HOPPER)


def test_an_increase_blocks_until_registers_are_given_up():
    give, take, meet = set_registers("dec", 40), set_registers("inc", 232, 3), op(BarSync, 1, 384)
    assert three_warpgroups([give, meet], [take, meet]) == []
    assert three_warpgroups([meet, give], [take, meet]) == [("error", "hang", 3)]
    assert three_warpgroups([give], [set_registers("inc", 248, 3)])[0] == ("error", "setmaxnreg", 3)


def test_setmaxnreg_needs_its_whole_warpgroup():
    one_warp = on_warp(0, set_registers("dec", 40, 3))
    assert three_warpgroups([one_warp], []) == [("error", "partial-warp", 3)]


def test_each_warp_arrives_at_the_cluster_barrier_and_waits_in_turn():
    twice = op(ClusterArrive), op(ClusterArrive, line=3), op(ClusterWait)
    assert found(*twice, **PAIR)[0] == ("error", "barrier-size", 3)
