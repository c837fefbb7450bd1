"""What the report and the JSON say: for hand-made runs, for recordings, and for real kernels."""

import json
import re

import pytest
from msgspec.structs import replace

import warpsight
from tests import pipelines
from tests.pipelines import run_pipeline
from tests.programs import TILE_BYTES, init, op, play, shared
from tests.ring_run import ring_run
from warpsight.sim.ir.ops import MbarrierWait
from warpsight.sim.run import Origin, Run
from warpsight.sim.tables import empty

MEASURED = Origin("measured", "H100", "probes", "2026-01-01")


def test_the_costly_wait_comes_before_longer_harmless_ones():
    summary = run_pipeline(stages=2).summary()
    first, *others = summary["stalls"]
    assert (first["role"], first["cause"], first["line"]) == (
        "mma",
        "tma load",
        pipelines.WAIT_FULL,
    )
    root = {
        "role": "loader",
        "cause": "load latency",
        "file": "scenario.py",
        "line": pipelines.LOAD,
    }
    assert first["root"] == root
    longest = max(others, key=lambda stall: stall["cycles"])
    assert longest["cycles"] > first["cycles"]
    assert (longest["cost"], longest["root"]) == (0, None)
    expected = "waiting for full (scenario.py:5): a load takes 928 cycles, and the one other stage"
    assert f"{expected} holds 256 cycles of work." in summary["verdict"]


def test_arithmetic_between_mmas_is_told_as_a_chain():
    summary = run_pipeline(stages=6, softmax=500).summary()
    assert "the chain first → softmax → second" in summary["verdict"]
    costliest = summary["stalls"][0]
    assert (costliest["line"], costliest["root"]["line"]) == (pipelines.WAIT_WEIGHTS, pipelines.EXP)


def test_the_roofline_counts_the_whole_grid():
    run = run_pipeline(steps=8, ctas=300, settings={"l2_bandwidth": 2})
    found = run.summary()["roofline"]
    l2, hbm = found["roofs"]
    assert l2["bytes"] == hbm["bytes"] == 300 * (8 + 1) * TILE_BYTES
    assert l2["intensity"] == 2 * 128 * 128 * 64 * 8 / (9 * TILE_BYTES)
    assert found["peak_tflops"] == pytest.approx(8192 * 148 / 1000)
    assert found["tflops"] < l2["limit_tflops"] < found["peak_tflops"]
    assert "of the L2 roof" in repr(run)


def test_a_deadlock_gets_no_verdict():
    run = play(init(0, 1), op(MbarrierWait, shared(0), 0, line=7))
    summary = run.summary()
    assert [summary[key] for key in ("bottleneck", "verdict", "breakdown", "roofline")] == [
        None
    ] * 4
    assert [(stall["cause"], stall["line"]) for stall in summary["stalls"]] == [("deadlock", 7)]
    assert "error: deadlock" in repr(run)


def test_a_kernel_that_does_nothing_still_has_a_report():
    assert "cycles" in repr(play())


def test_a_recording_blames_what_starves_the_mma_warp_and_claims_no_cost():
    run = replace(ring_run(), origin=MEASURED, ops=empty("ops"), signals=empty("signals"))
    run.spans["signal"] = run.spans["op"] = -1
    summary = run.summary()
    assert (summary["bottleneck"], summary["breakdown"]) == ("tma load", None)
    assert [(s["role"], s["cost"]) for s in summary["stalls"]] == [
        ("mma", None),
        ("epilogue", None),
    ]
    assert "mma waits 82% of its time for tma load on full (ring.py:3)" in summary["verdict"]


@pytest.mark.parametrize(("utilization", "bottleneck"), [(0.9, "tensor core"), (None, None)])
def test_totals_alone_say_what_they_cannot_know(utilization, bottleneck):
    run = Run(kernel="k", origin=MEASURED, time_us=5.0, flops=10**9, tensor_utilization=utilization)
    summary = json.loads(json.dumps(run.summary()))
    assert (summary["bottleneck"], summary["stalls"]) == (bottleneck, [])
    assert "no timeline" in repr(run)


def test_step_7_waits_for_the_latency_of_its_loads():
    run = warpsight.simulate("gemm-step7")
    summary = run.summary()
    assert summary["bottleneck"] == "load latency"
    assert summary["stalls"][0]["barrier"] == "tma2mma"
    assert "the one other stage holds 256 cycles of work" in summary["verdict"]


def test_a_large_gemm_is_tensor_bound():
    assert (
        warpsight.simulate("gemm", M=8192, N=8192, K=8192).summary()["bottleneck"] == "tensor core"
    )


def test_a_small_gemm_is_bound_by_fixed_costs_and_then_by_bandwidth():
    summary = warpsight.simulate("gemm", M=1024, N=1024, K=1024).summary()
    assert summary["bottleneck"] == "fixed costs"
    assert re.findall(r"\. (\w+ \w+) takes? \d+%", summary["verdict"])[:2] == [
        *("Fixed costs", "Load bandwidth")
    ]


def test_fa4_names_its_chain_whatever_it_is_called():
    run = replace(warpsight.simulate("fa4"), kernel="anything")
    assert "gemm_qk → softmax → gemm_pv" in run.summary()["verdict"]
    lines = repr(run).splitlines()
    assert len(lines) <= 42
    assert max(map(len, lines)) <= 100
    assert sum("busy" in line and "waiting" in line for line in lines) == 5
