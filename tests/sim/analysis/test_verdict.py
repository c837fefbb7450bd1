"""What the report and the JSON say: for hand-made runs, for recordings, and for real kernels."""

import dataclasses
import json
import re

import pytest
from msgspec.structs import replace

import warpsight
from tests import pipelines
from tests.pipelines import run_pipeline
from tests.programs import THREAD, TILE_BYTES, init, op, play, program, round_gpu, shared
from tests.ring_run import ring_run
from warpsight.sim.analysis.reports.text import spread_sentence
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.analysis.wording import figure
from warpsight.sim.formats.ranges import NamedRange, WarpTrace, run_of_ranges
from warpsight.sim.ir.expr import TENSOR_SHIFT
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import Load, MbarrierWait
from warpsight.sim.ir.program import Work
from warpsight.sim.launch import Tensor
from warpsight.sim.run import Origin, Run
from warpsight.sim.simulation import simulate_program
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


def test_idle_sms_are_told_as_tiles_against_sms():
    summary = run_pipeline(stages=6, ctas=5, settings={"sm_count": 4}).summary()
    assert "5 tiles on 4 SMs take 2 waves, and the last has work for only 1" in summary["verdict"]
    assert summary["verdict"].endswith(f"Next step: {summary['next_step']}")
    assert "With 4 or 8 tiles" in summary["next_step"]


@pytest.mark.parametrize(
    ("dials", "remedy"),
    [
        ({"stages": 2}, "It has 2, and shared memory has room for 8"),
        ({"stages": 6, "settings": {"tma_rate": 16}}, "larger tiles, a pair of CTAs"),
        ({"stages": 6, "softmax": 500}, f"arithmetic at scenario.py:{pipelines.EXP}"),
        ({"stages": 6, "steps": 4, "tiles": 8, "epilogue": 1000}, "add an accumulator"),
    ],
)
def test_the_next_step_fits_the_loss(dials, remedy):
    assert remedy in run_pipeline(**dials).summary()["next_step"]


def test_a_kernel_with_no_mma_gets_its_bandwidth_roofline_and_occupancy():
    address = apply("add", 1 << TENSOR_SHIFT, apply("mul", THREAD, 32))
    body = op(Load, 4, (address,), line=3), Work(2, fma=3, needs=("global",))
    made = program(*body, warps=32, tensors={"x": Tensor((8192,), "float32")}, maps=[])
    run = simulate_program(made, round_gpu("h100", sm_count=1))
    summary = run.summary()
    assert summary["memory"][-1]["gb_per_s"] == pytest.approx(32 * 1024 / run.time_us / 1e3)
    assert summary["roofline"]["is_estimate"]
    assert summary["roofline"]["roofs"][-1]["intensity"] == 2 * 3 / 32
    assert summary["occupancy"]["room"]["warps"] == 2
    line = {"fault": "uncoalesced", "file": "scenario.py", "line": 3, "tensor": "x"}
    assert summary["wasteful_lines"] == [line | {"taken": 1024, "needed": 128}]
    assert "GB/s" in summary["verdict"]


def test_a_small_figure_is_not_shown_as_zero():
    assert [figure(x) for x in (0, 0.041, 0.4, 4.25, 9.97, 1363.3)] == [
        *("0", "0.041", "0.40", "4.2", "10", "1,360")
    ]


def test_another_tools_trace_gets_no_guess_at_a_cause():
    warps = {
        (0, 0): WarpTrace(0, [NamedRange(0, 90, "epi_wait"), NamedRange(90, 100, "epi_store")]),
        (0, 1): WarpTrace(0, [NamedRange(0, 90, "mma_issue")]),
    }
    summary = run_of_ranges("k", "IKET trace", warps, "k.json").summary()
    assert summary["bottleneck"] is None
    assert "not which waits cost time" in summary["verdict"]
    assert "loss" not in summary["verdict"]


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
    summary = run.summary()
    assert "bound by" not in summary["verdict"]  # no loss takes a quarter of its time
    assert summary["waves"]["tiles"] == 32 * 2048 // 256
    assert {"seq_len": 2304} in summary["waves"]["filled_by"]  # 288 tiles for 296 places
    assert all(stall["cost"] <= stall["cycles"] for stall in summary["stalls"])
    lines = repr(run).splitlines()
    assert len(lines) <= 43
    assert max(map(len, lines)) <= 100
    assert sum("busy" in line and "waiting" in line for line in lines) == 5


def test_a_bottleneck_that_is_spread_over_several_waits_is_explained():
    run = warpsight.simulate("simt-gemm-tiled", K=256)
    diagnosis = diagnose(run)
    first, second, *_ = diagnosis.stalls
    assert sum(first.by_reason) == pytest.approx(first.cost, abs=1)

    def stall(of, latency, shared_memory):
        parts = {Reason.LOAD_LATENCY: latency, Reason.SHARED_MEMORY: shared_memory}
        root = dataclasses.replace(of.root, reason=max(parts, key=parts.get))
        by_reason = tuple(parts.get(reason, 0) * run.cycles for reason in Reason)
        return dataclasses.replace(of, root=root, by_reason=by_reason)

    stalls = [stall(first, 0.4, 0.15), stall(second, 0, 0.35)]
    spread = dataclasses.replace(diagnosis, stalls=stalls, bottleneck="shared memory")
    places = f"35% at {run.where(second.wait.site)} and 15% at {run.where(first.wait.site)}"
    assert "mostly load latency" in spread_sentence(run, spread)
    assert f"shared memory in several waits: {places}." in spread_sentence(run, spread)
    assert not spread_sentence(run, dataclasses.replace(spread, bottleneck="load latency"))
