"""st.async and red.async: their values, their time and their faults."""

import pytest
import torch
from tvm.script import tirx as T

import warpsight
from tests.findings import CLUSTER_SYNC, FIRST, INIT_FENCE, PAIR, arrive, each_thread, found, wait
from tests.programs import RANK, THREAD, init, log, on_rank, one_lane, op, play, shared
from tests.standin.kernels import compiled
from warpsight.sim.ir import ops
from warpsight.sim.ir.operators import apply
from warpsight.sim.tables import Signal

TO_BARRIER = "shared::cluster.mbarrier::complete_tx::bytes"


@T.prim_func
def swap_and_add(x: T.Buffer((2, 32), "uint32"), y: T.Buffer((2, 33), "uint32")):
    """Each CTA gets the other's row, and the sum of that row."""
    T.device_entry()
    rank = T.cta_id_in_cluster([2])
    T.cta_id([2])
    lane = T.thread_id([32])
    got = T.alloc_buffer((33,), "uint32", scope="shared")
    full = T.alloc_buffer((1,), "uint64", scope="shared", align=8)
    there = T.alloc_local((3,), "uint32")
    if lane == 0:
        got[32] = T.uint32(0)
        T.ptx.mbarrier.init.shared.b64(full.ptr_to([0]), T.uint32(1))
        T.ptx.mbarrier.arrive.expect_tx.shared.b64(full.ptr_to([0]), T.uint32(256))
        T.ptx.fence.mbarrier_init.release.cluster()
    T.cuda.cluster_sync()
    other = T.cast(1 - rank, "uint32")
    T.ptx.mapa.shared__cluster.u32(
        there[0], T.cuda.cvta_generic_to_shared(got.ptr_to([lane])), other
    )
    T.ptx.mapa.shared__cluster.u32(there[1], T.cuda.cvta_generic_to_shared(got.ptr_to([32])), other)
    T.ptx.mapa.shared__cluster.u32(there[2], T.cuda.cvta_generic_to_shared(full.ptr_to([0])), other)
    T.ptx[f"st_async.{TO_BARRIER}.u32"](there[0], x[rank, lane], there[2])
    T.ptx[f"red_async.relaxed.cluster.{TO_BARRIER}.add.u32"](there[1], x[rank, lane], there[2])
    T.cuda.mbarrier_wait(full.ptr_to([0]), 0)
    y[rank, lane] = got[lane]
    if lane == 0:
        y[rank, 32] = got[32]


def test_values_reach_the_other_cta():
    with warpsight.virtual_gpu() as gpu:
        x = torch.randint(1000, (2, 32), device="cuda", dtype=torch.int32)
        y = torch.empty(2, 33, device="cuda", dtype=torch.int32)
        compiled(swap_and_add)(x.view(torch.uint32), y.view(torch.uint32))
        assert y.tolist() == [[*row, sum(row)] for row in x.tolist()[::-1]]
    assert gpu.runs[0].findings == []


def send(to=1, barrier=1):
    return op(
        ops.StAsync, 4, (each_thread(shared(128, to), 4),), "shared", shared(0, barrier), line=2
    )


def set_up(size=128):
    return init(0, 1), INIT_FENCE, one_lane(arrive(0, size=size)), *CLUSTER_SYNC


READ = op(ops.Load, 4, (each_thread(shared(128), 4),), "shared", line=3)


def test_the_bytes_land_after_a_pass_the_latency_and_the_trip_to_the_other_sm():
    run = play(*set_up(), on_rank(0, send()), on_rank(1, wait(0, 0)), **PAIR)
    (issued,) = [start for action, start, *_ in log(run) if action == "SHARED_STORE"]
    landed = run.signals[run.signals["kind"] == Signal.BYTES][["time", "amount"]].tolist()
    assert landed == [(issued + 1 + 30 + 100, 128)]


def test_each_lane_tells_its_own_barrier():
    rank = apply("and_", THREAD, 1)
    to = apply("add", shared(128, rank), apply("mul", RANK, 128))
    both = op(ops.StAsync, 4, (each_thread(to, 4),), "shared", shared(0, rank))
    run = play(*set_up(), both, wait(0, 0), **PAIR)
    assert run.signals["amount"][run.signals["kind"] == Signal.BYTES].tolist() == [64] * 4
    assert not run.failed


@pytest.mark.parametrize(
    ("sender", "receiver", "size", "code"),
    [
        (send(), (wait(0, 0), READ), 128, None),
        (send(), (READ, wait(0, 0)), 128, "race"),
        (send(), (wait(0, 0), READ), 256, "hang"),
        (send(), (), 128, "early-exit"),
        (send(to=0), (wait(0, 0),), 128, "alignment"),
    ],
)
def test_faults(sender, receiver, size, code):
    sides = on_rank(0, sender), on_rank(1, *receiver)
    findings = found(*set_up(size), *sides, **PAIR)
    errors = [each for severity, each, _ in findings if severity == "error"]
    assert code in errors if code else errors == []


def test_an_early_exit_is_only_a_warning_if_a_flag_in_global_memory_may_prevent_it():
    flag = op(ops.NanoSleep, 1000), op(ops.CoherentLoad, 4, FIRST)
    findings = found(*set_up(), on_rank(0, send()), on_rank(1, *flag), **PAIR)
    assert [severity for severity, code, _ in findings if code == "early-exit"] == ["warning"]
