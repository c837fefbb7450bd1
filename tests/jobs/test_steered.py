"""The kernels of tirx-kernels that their data steers."""

import msgspec
import numpy as np
import pytest
from tvm.script import tirx as T

import warpsight
from warpsight import InputError, Launch
from warpsight.jobs import steered
from warpsight.kernels.upstream.capture import capture_launch
from warpsight.sim.check import check_program
from warpsight.sim.frontends.tirx.tracer import decode
from warpsight.sim.gpu import load_gpu
from warpsight.sim.ir.program import Program
from warpsight.sim.simulation import simulate_program

B200 = load_gpu("b200")


def bucket_sort(syncs):
    """Each thread takes the next free place in its bucket, of 64 places."""

    @T.prim_func
    def sort(x: T.Buffer((64,), "float32"), y: T.Buffer((256,), "float32")):
        T.device_entry()
        T.cta_id([1])
        thread = T.thread_id([64])
        counts = T.alloc_buffer((4,), "uint32", scope="shared")
        place = T.alloc_buffer((1,), "uint32", scope="local")
        if thread < 4:
            counts[thread] = 0
        if syncs:
            T.cuda.cta_sync()
        bucket: T.let = T.cast(x[thread], "int32")
        T.ptx["atom.shared.add.u32"](place[0], counts.ptr_to([bucket]), T.uint32(1))
        y[bucket * 64 + T.cast(place[0], "int32")] = x[thread]

    return decode(Launch(sort), B200.arch)


def followed(x, syncs=True):
    y = np.full(256, -1, np.float32)
    tensors = {"x": x.view(np.uint8), "y": y.view(np.uint8)}
    return steered.follow_values(bucket_sort(syncs), tensors, B200), y.reshape(4, 64)


def test_timing_follows_the_values_even_from_the_cache():
    x = np.arange(64, dtype=np.float32) % 4 + np.arange(64, dtype=np.float32) / 100
    program, y = followed(x)
    assert (y[:, :16] == x.reshape(16, 4).T).all() and (y[:, 16:] == -1).all()
    cached = msgspec.json.decode(msgspec.json.encode(program), type=Program)
    run = simulate_program(cached, B200)
    # A warp loads 4 sectors twice, and stores 8 values into each of the 4 buckets.
    assert run.summary()["accesses"]["sectors"] == 2 * (2 * 4 + 4)
    assert steered.ON_VALUES in run.notes


@pytest.mark.parametrize("syncs", [True, False])
def test_atomics_race_with_a_plain_store_and_not_with_each_other(syncs):
    program, _ = followed(np.arange(64, dtype=np.float32) // 22, syncs)
    assert ("race" in {found.kind for found in check_program(program, B200).findings}) != syncs


def test_an_access_that_data_sends_outside_is_refused_with_its_line():
    with pytest.raises(InputError, match=r"stops at .*test_steered.py:\d+\. An access reaches"):
        followed(np.full(64, 1e4, np.float32))


@pytest.mark.slow
def test_past_the_limit_no_values_are_computed(monkeypatch):
    name, config = "stable_sort_topk_by_value", "f32_r4_k128"
    monkeypatch.setattr(steered, "MAX_BYTES", 1000)
    launch, target = capture_launch(name, config), f"{steered.REGISTRY}:{name}"
    with pytest.raises(InputError, match=r"must be computed first\..* Use a smaller config"):
        steered.trace_target(target, {"config": config}, launch, B200.arch, {}, lambda _: None)


@pytest.mark.slow
def test_a_sort_of_the_registry_is_timed_and_checked_on_its_values():
    for command in (warpsight.simulate, warpsight.check):
        run = command("stable_sort_topk_by_value", config="f32_r4_k128")
        assert steered.ON_VALUES in run.notes and not run.findings
