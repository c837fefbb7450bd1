"""The real GEMM and FlashAttention-4, from their IR to a Run."""

from functools import cache

import numpy as np
import pytest

import warpsight
from warpsight.sim.formats.runfile import to_bytes
from warpsight.sim.tables import Action, Signal

SMALL_GEMM = {"M": 2048, "N": 2048, "K": 2048}
GQA = {"batch": 2, "seq_len": 384, "heads": 8, "kv_heads": 2}
CAUSAL = {"seq_len": 1024, "causal": True}
simulate = cache(warpsight.simulate)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("params", "full"),
    [({}, False), (SMALL_GEMM, True), ({"M": 768, "N": 1024, "K": 384, "dtype": "bf16"}, True)],
)
def test_gemm_issues_2mnk(params, full):
    run = simulate("gemm", full=full, **params)
    assert run.flops == 2 * run.params["M"] * run.params["N"] * run.params["K"]
    assert (run.ops["flops"].sum() == run.flops) == full


@pytest.mark.slow
@pytest.mark.parametrize(("params", "full"), [({}, False), (GQA, True)])
def test_attention_issues_4bhs2d(params, full):
    run = simulate("fa4", full=full, **params)
    batch, heads, length = (run.params[name] for name in ("batch", "heads", "seq_len"))
    assert run.flops == 4 * batch * heads * length**2 * 128
    assert (run.ops["flops"].sum() == run.flops) == full


def test_causal_attention_skips_blocks_and_is_rated_by_its_useful_work():
    run = simulate("fa4", full=False, **CAUSAL)
    # Four tasks a head, of 256 rows each, reach 2, 4, 6 and 8 blocks of 128 keys.
    assert run.flops == 32 * (2 + 4 + 6 + 8) * 4 * 256 * 128 * 128
    assert run.tflops == pytest.approx(2 * 32 * 1024**2 * 128 / run.time_us / 1e6)


@pytest.mark.parametrize(
    ("kernel", "params"), [("gemm", SMALL_GEMM), ("fa4", GQA), ("fa4", CAUSAL)]
)
def test_copied_bytes_balance_every_expect_tx(kernel, params):
    run = simulate(kernel, full=params is not CAUSAL, **params)
    signals = run.signals
    phase = signals["barrier"].astype(np.int64) << 32 | signals["phase"] - signals["flips"]
    _, phase = np.unique(phase, return_inverse=True)
    expected, landed = (
        np.bincount(phase, signals["amount"] * (signals["kind"] == kind))
        for kind in (Signal.EXPECT_BYTES, Signal.BYTES)
    )
    assert expected.tolist() == landed.tolist()
    copies = run.ops["action"] == Action.TMA_LOAD
    assert landed.sum() >= run.ops["bytes"][copies].sum() > 0
    assert not run.findings


def test_fa4_keeps_its_roles_barriers_and_range_names():
    run = simulate("fa4", full=False)
    assert run.roles == ["softmax", "correction", "mma", "load", "store", "idle"]
    names = {run.barrier_name(row, with_slot=False) for row in range(len(run.barriers))}
    assert {"kv_load.full", "kv_load.empty", "s_ready", "p_o_rescale", "corr_epi.full"} <= names
    assert {"softmax-exp2", "issue-tma-k"} <= {site.label for site in run.sites.values()}
    assert {run.maps[m].tensor for m in run.ops["map"] if m >= 0} == set("QKVO")


def test_rescaling_is_fa4s_only_branch_on_data_and_costs_time():
    usual = simulate("fa4", full=False)
    branches = usual.spans["site"][usual.spans["action"] == Action.BRANCH_SKIPPED].tolist()
    (line,) = {usual.source_line(site) for site in set(branches)}
    assert "any_needs_rescale" in line
    assert warpsight.simulate("fa4", branches=lambda *where: True).cycles > usual.cycles


def test_a_shallow_ring_starves_the_mma_warp():
    shallow, deep = (simulate("gemm", **SMALL_GEMM, stages=stages) for stages in (2, 5))
    assert shallow.time_us > 1.2 * deep.time_us

    def starved(run):
        stalls = (stall for stall in run.summary()["stalls"] if stall["role"] == "mma")
        return max(stalls, key=lambda stall: stall["cycles"])

    assert (starved(shallow)["cause"], starved(shallow)["barrier"]) == (
        "tma load",
        "smem_pipe.full",
    )
    assert starved(shallow)["cycles"] > 1.5 * starved(deep)["cycles"]


@pytest.mark.parametrize(
    ("kernel", "params", "tolerance"), [("gemm", SMALL_GEMM, 0.04), ("fa4", CAUSAL, 0.12)]
)
def test_representative_sms_stand_for_all(kernel, params, tolerance):
    sample, whole = (simulate(kernel, full=full, **params) for full in (False, True))
    assert len(sample.spans) < len(whole.spans) / 20
    assert sample.cycles == pytest.approx(whole.cycles, rel=tolerance)
    assert len(sample.blocks) == len(whole.blocks) == sample.grid[0]


def test_the_same_input_gives_the_same_run():
    assert to_bytes(warpsight.simulate("fa4")) == to_bytes(simulate("fa4", full=False))


def test_fa4_stores_each_byte_of_its_output_once():
    assert warpsight.simulate("fa4").traffic.stored == 2048 * 32 * 128 * 2
