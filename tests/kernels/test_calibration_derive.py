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
    Hint,
    MbarrierArrive,
    MbarrierWait,
    Tcgen05Alloc,
    Tcgen05Commit,
    TmaStore,
    WgmmaCommit,
    WgmmaFence,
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
    for rounds in (1, 2):
        burst = [op(WgmmaFence), wgmma(n=128, count=4), op(WgmmaCommit)] * rounds
        issued = play(*burst, gpu=gpu.with_values({"mma_queue_depth": 8})).cycles
        rows.append({"issuers": 1, "width": 128, "mmas": 4 * rounds, "issued": issued})
    names = "tensor_rate", "mma_latency", "mma_queue_depth", "mma_issue"
    assert_recovered(gpu, names, wgmma=rows)


def test_what_running_mmas_take_from_other_warps():
    rows = [{"test": "alu", "alone": 2, "beside": 5}, {"test": "load", "alone": 16, "beside": 64}]
    gpu = round_gpu("h100", mma_interference=1.5, wgmma_shared_share=0.75)
    assert_recovered(gpu, ("mma_interference", "wgmma_shared_share"), beside=rows)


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
    rows[0] |= {"fresh_map": 400, "again": 400}
    assert_recovered(gpu, ("tma_map_miss", "store_rate", "l2_store_bandwidth"), copies=rows)
    reads = [{"l2": "clean", "us": 100}, {"l2": "dirty", "us": 100 + gpu["l2_size"] / 4e6}]
    assert_recovered(gpu, ("l2_dirty_share",), write_back=reads)


def test_threads_that_copy_and_scatter():
    gpu = round_gpu(hbm_bandwidth=2, hbm_write_cost=1.5, l2_store_bandwidth=4, l2_request_bytes=80)
    copies = [{"copy": True, "bytes": n * 2e6, "time_us": 3 + n * 2.5} for n in (10, 20)]
    assert_recovered(gpu, ("hbm_write_cost",), stream=copies)
    stores = [{"lines": n * 50_000, "time_us": 3 + n} for n in (10, 20)]
    assert_recovered(gpu, ("l2_request_bytes",), scatter=stores)


def test_hbm_under_load():
    gpu = round_gpu("h100", hbm_crowding=1600, hbm_write_delay=3000, l2_dirty_share=0.5)
    read = {"sms": 1, "steps": 1, "bytes": 2 * gpu["l2_size"], "mhz": 1000}
    rows = [
        read
        | {"l2": l2, "slowest_pace": load * 1e6}
        | {"latency": 1300 + 1600 * (load + written * load) ** 3 + 3000 * written * load}
        for l2, written in (("clean", 0), ("dirty", 0.25))
        for load in (0.1, 0.4, 0.7)
    ]
    saturated = rows[0] | {"slowest_pace": 0.95e6, "latency": 9000}
    assert_recovered(gpu, ("hbm_crowding", "hbm_write_delay"), hbm_load=[*rows, saturated])


def test_short_ctas():
    gpu = round_gpu("h100", cold_start=400, cta_dispatch=20, cta_replacement=10)
    rows = [{"ctas": n, "time_us": play(op(Hint), ctas=n, gpu=gpu).time_us} for n in (1, 200, 400)]
    assert_recovered(gpu, ("cold_start", "cta_dispatch"), short_ctas=rows)


def test_crowding_and_sharing():
    gpu = round_gpu("h100", l2_crowding=100, l2_miss_merging_sms=3, hbm_head_start=70)
    busy = [
        {"b_rows": 0, "sms": 132, "mhz": 1000, "bytes_per_cycle": load * 1e6}
        | {"latency": 500 + 100 * load**2}
        for load in (0.1, 0.5, 0.7)
    ]
    assert_recovered(gpu, ("l2_crowding",), under_load=busy)
    hits = [
        {"case": "hit", "stages": 4, "sharers": n, "bytes_per_cycle": rate}
        for n, rate in ((1, 4900), (8, 7200))
    ]
    miss = {"case": "miss", "stages": 1, "sharers": 132, "bytes": TILE_BYTES, "latency": 898}
    rush = {"case": "miss", "stages": 4, "sharers": 132, "bytes_per_cycle": 13000}
    names = "l2_merging_sms", "l2_miss_merging_sms", "hbm_head_start"
    assert_recovered(gpu, names, sharing=[*hits, miss, rush])


def test_clock():
    gpu = round_gpu("h100", clock_step=0.05, clock_droop=0.3, clock_droop_bf16=0.8)
    peak = gpu["sm_count"] * gpu["tensor_rate"]
    rows = [
        {"dtype": dtype, "stages": stages, "useful_flops": load * peak * 1000, "cycles": 1000}
        | {"clock_mhz": clock_mhz(gpu, load, dtype == "bf16")}
        for dtype, stages, load in (("fp16", 4, 0.9), ("bf16", 4, 0.9), ("fp16", 2, 0.6))
    ]
    names = "clock_step", "clock_droop", "clock_droop_bf16"
    assert_recovered(gpu, names, clock=rows)
    gpu = gpu.with_values({"clock_droop_l2": 0.1, "clock_least_loss": 0.09})
    narrow = [
        rows[0]
        | {"tile_n": 64, "useful_flops": load * peak * 1000}
        | {"clock_mhz": clock_mhz(gpu, load, False, l2_load)}
        for load, l2_load in ((0.1, 0.3), (0.8, 1))
    ]
    assert_recovered(gpu, (*names, "clock_droop_l2", "clock_least_loss"), clock=rows + narrow)


def test_a_value_that_no_gpu_has_is_reported_and_left_out():
    one = {"waves": 1, "time_us": 5.5, "cycles": 6000, "mhz": 1500}
    several = {"waves": 4, "gap": -200}
    values, complaints = derived_from(round_gpu("h100"), waves=[one, several])
    assert values == {"launch_overhead": 1.5}
    assert complaints == ["waves: cta_replacement came out as -200 cycles."]
