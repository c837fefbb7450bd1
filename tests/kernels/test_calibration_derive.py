"""From rows to parameters. Where the model can play a benchmark, its parameters must come back."""

import pytest

from tests.programs import (
    MAPS,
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
from warpsight.kernels.calibration.runner.derive import derive
from warpsight.kernels.calibration.runner.memory import BOX_ROWS
from warpsight.sim.hardware.clock import clock_mhz
from warpsight.sim.ir.ops import (
    BulkCommit,
    BulkWait,
    MbarrierArrive,
    MbarrierWait,
    Tcgen05Alloc,
    Tcgen05Commit,
    TmaStore,
    WgmmaCommit,
    WgmmaWait,
)
from warpsight.sim.launch import TensorMap


def derived_from(gpu, *hidden, **results):
    """The rules do not see the true values of the `hidden` parameters."""
    shipped = {
        name: {"value": 1 if name in hidden else p.value, "unit": p.unit}
        for name, p in gpu.parameters.items()
    }
    found, complaints = derive(results, shipped)
    return {name: each.value for name, each in found.items()}, complaints


def assert_recovered(gpu, names, **results):
    values, complaints = derived_from(gpu, *names, **results)
    assert not complaints
    assert values == pytest.approx({name: gpu[name] for name in names}, rel=0.03)


def test_tma():
    gpu = round_gpu("h100", hbm_spread=300, hbm_spread_bytes=8192)
    rows = [
        {"case": "one SM", "bytes_per_cycle": gpu["tma_rate"]},
        {"case": "hit", "a_rows": 8, "b_rows": 8, "issue": 7 + 2 * gpu["tma_issue"]},
    ]
    for height in BOX_ROWS:
        size = 128 * height
        maps = [TensorMap("A", "float16", MAPS[0].dims, MAPS[0].strides, (64, height))]
        ask = one_lane(op(MbarrierArrive, shared(0), 1, size), load_tile(1024, 0))
        loads = [step for i in (0, 1) for step in (ask, op(MbarrierWait, shared(0), i))]
        ends = [play(init(0, 1), *loads[:n], gpu=gpu, maps=maps).cycles for n in (0, 2, 4)]
        box = {"a_rows": height, "b_rows": 0, "bytes": size, "issue": 7 + gpu["tma_issue"]}
        rows.append(box | {"case": "miss", "latency": ends[1] - ends[0]})
        rows.append(box | {"case": "hit", "latency": ends[2] - ends[1]})
    names = "tma_issue", "tma_rate", "l2_latency", "hbm_latency", "hbm_spread", "hbm_spread_bytes"
    assert_recovered(gpu, names, tma=rows)


def test_wgmma():
    gpu, rows = round_gpu("h100", mma_queue_depth=3), []
    for count in (4, 32, 64):
        issue = wgmma(count=count)
        wait = op(WgmmaCommit), op(WgmmaWait, 0)
        issued, done = (play(issue, *rest, gpu=gpu).cycles for rest in ((), wait))
        rows.append({"issuers": 1, "width": 256, "mmas": count, "issued": issued, "done": done})
    assert_recovered(gpu, ("tensor_rate", "mma_latency", "mma_queue_depth"), wgmma=rows)


def test_tcgen05():
    gpu, rows = round_gpu("b200"), []
    start = init(0, 1), op(Tcgen05Alloc, shared(8), 512)
    began = play(*start, gpu=gpu).warps["end"][0]
    for count in (4, 32, 64):
        issue = one_lane(mma(n=256, count=count))
        wait = one_lane(op(Tcgen05Commit, shared(0), 0)), op(MbarrierWait, shared(0), 0)
        issued, done = (
            play(*start, issue, *rest, gpu=gpu).warps["end"][0] - began for rest in ((), wait)
        )
        row = {"width": 256, "mmas": count, "issued": issued}
        rows += [row | {"ctas": 1, "done": done}, row | {"ctas": 2, "done": done + 40}]
    names = "tensor_rate", "mma_latency", "mma_queue_depth", "mma_pair_latency"
    assert_recovered(gpu, names, tcgen05=rows)


def test_l2_reaches_to_where_latency_is_half_way_up():
    gpu = round_gpu("h100", l2_size=1000, l2_reach=0.425)
    curve = {100: 800, 200: 790, 400: 1000, 500: 1400, 900: 1400}
    rows = [{"sharers": 8, "working_set": size, "latency": at} for size, at in curve.items()]
    assert_recovered(gpu, ("l2_reach",), capacity=rows)
    flat = derived_from(gpu, capacity=rows[:2])
    assert flat == ({}, ["capacity: l2_reach came out as nan factor."])


def test_stores_and_write_backs():
    gpu = round_gpu(
        "h100", store_rate=32, l2_store_bandwidth=4, l2_dirty_share=0.5, hbm_bandwidth=2
    )
    rows = []
    for sms, stores in ((1, 32), (132, 1), (132, 4)):
        boxes = [op(TmaStore, shared(1024), 0, (64 * i, 0)) for i in range(stores)]
        wait = op(BulkCommit), op(BulkWait, 0, 1)
        run = play(one_lane(*boxes), *wait, ctas=sms, gpu=gpu.with_values({"hbm_bandwidth": 1000}))
        rows.append({"bytes": TILE_BYTES, "sms": sms, "stores": stores, "complete": run.cycles})
    assert_recovered(gpu, ("store_rate", "l2_store_bandwidth"), copies=rows)
    reads = [{"l2": "clean", "us": 100}, {"l2": "dirty", "us": 100 + gpu["l2_size"] / 4e6}]
    assert_recovered(gpu, ("l2_dirty_share",), write_back=reads)


def test_crowding_and_sharing():
    gpu = round_gpu("h100", l2_crowding=100, hbm_crowding=600, hbm_head_start=70)
    busy = [
        {"b_rows": 0, "sms": 132, "l2": l2, "mhz": 1000, "bytes_per_cycle": load * 1e6}
        | {"latency": idle + extra * load**2}
        for l2, idle, extra in (("warm", 500, 100), ("clean", 1000, 600))
        for load in (0.1, 0.5, 0.7)
    ]
    assert_recovered(gpu, ("l2_crowding", "hbm_crowding"), under_load=busy)
    hits = [
        {"case": "hit", "stages": 4, "sharers": n, "bytes_per_cycle": rate}
        for n, rate in ((1, 4900), (8, 7200))
    ]
    miss = {"case": "miss", "stages": 1, "sharers": 132, "bytes": TILE_BYTES, "latency": 898}
    assert_recovered(gpu, ("l2_merging_sms", "hbm_head_start"), sharing=[*hits, miss])


def test_clock():
    gpu = round_gpu("h100", clock_step=0.05, clock_droop=0.3, clock_droop_bf16=0.8)
    peak = gpu["sm_count"] * gpu["tensor_rate"]
    rows = [
        {"dtype": dtype, "stages": stages, "useful_flops": load * peak * 1000, "cycles": 1000}
        | {"clock_mhz": clock_mhz(gpu, load, dtype == "bf16")}
        for dtype, stages, load in (("fp16", 4, 0.9), ("bf16", 4, 0.9), ("fp16", 2, 0.6))
    ]
    assert_recovered(gpu, ("clock_step", "clock_droop", "clock_droop_bf16"), clock=rows)


def test_a_value_that_no_gpu_has_is_reported_and_left_out():
    one = {"waves": 1, "time_us": 5.5, "cycles": 6000, "mhz": 1500}
    several = {"waves": 4, "first_cta": 5000, "later_cta": 5200, "gap": 900.4}
    values, complaints = derived_from(round_gpu("h100"), waves=[one, several])
    assert values == {"launch_overhead": 1.5, "cta_replacement": 900}
    assert complaints == ["waves: cold_start came out as -200 cycles."]
