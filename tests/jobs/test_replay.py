"""A recording's CTAs, tile order and branches drive a simulation."""

import numpy as np
import pytest
from msgspec.structs import replace

import warpsight
from tests.programs import (
    BLOCK,
    TILE_BYTES,
    init,
    load_tile,
    log,
    one_lane,
    op,
    program,
    round_gpu,
    shared,
)
from tests.sim.sampling.test_grid import stealing
from tests.traces import iket
from warpsight.jobs.prepare import Job
from warpsight.jobs.replay import replay, replay_job
from warpsight.sim.errors import InputError
from warpsight.sim.formats.integrity import first_fault
from warpsight.sim.formats.reading import from_bytes
from warpsight.sim.ir.expr import DATA
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import MbarrierArrive, MbarrierWait, NanoSleep
from warpsight.sim.ir.program import For, If
from warpsight.sim.run import Origin, Run
from warpsight.sim.tables import Action

CARD = Origin("measured", "a card", "made up for a test")


def job(*body, ctas, sms):
    return Job("toy", {}, program(*body, ctas=ctas), round_gpu(sm_count=sms))


def recording_of(run, followed, sms=None, starts=None):
    """What probes would have left of a simulation of every SM, with the blocks placed anew."""
    run = replace(run, origin=CARD)
    kept = np.isin(run.ctas["block"], followed)
    assert len(run.warps) == len(run.ctas)  # one warp each, so that their rows are alike
    row = np.cumsum(kept) - 1
    run.spans = run.spans[kept[run.spans["warp"]]]
    run.ctas, run.warps = run.ctas[kept], run.warps[kept]
    run.spans["warp"], run.warps["cta"] = row[run.spans["warp"]], row[run.warps["cta"]]
    if sms:
        run.blocks["sm"], run.blocks["start"] = sms, starts
    return run


def test_the_recorded_ctas_are_simulated_in_the_recorded_order():
    toy = job(op(NanoSleep, 500), ctas=6, sms=3)
    order = {"sms": [0, 1, 2, 2, 2, 0], "starts": [0, 0, 0, 20, 10, 10]}
    run = replay_job(recording_of(toy.simulate(full=True), [0, 3], **order), toy)
    assert run.ctas[["block", "sm", "start"]].tolist() == [
        *((0, 0, 0), (5, 0, 1500)),
        *((2, 2, 0), (4, 2, 1500), (3, 2, 3000)),
    ]
    assert run.blocks["cta"].tolist() == [0, -1, 2, 4, 3, 1]
    assert run.cycles == toy.simulate().cycles == 2000


def test_tiles_are_taken_through_clc_as_they_were_recorded():
    body = stealing(lambda block: [op(NanoSleep, apply("mul", block, 100), line=7)])
    toy = job(*body, ctas=6, sms=2)
    order = {"sms": [0, 1, 1, 0, 1, 1], "starts": [0, 0, 1, 2, 3, 4]}
    run = replay_job(recording_of(toy.simulate(full=True), [0, 1], **order), toy)
    slept = run.spans[run.spans["site"] == 7]
    tiles = (slept["end"] - slept["start"]) // 100
    assert [tiles[slept["warp"] == warp].tolist() for warp in (0, 1)] == [[0, 3], [1, 2, 4, 5]]


def test_branches_go_as_they_were_recorded():
    toy = job(For(0, 0, 0, 3, 1, (If(9, DATA, (op(NanoSleep, 100),)),)), ctas=2, sms=2)
    card = toy.simulate(True, lambda block, warp, site, occurrence: occurrence == block + 1)
    run = replay_job(recording_of(card, [0, 1]), toy)
    assert [log(run, warp) for warp in (0, 1)] == [log(card, warp) for warp in (0, 1)]
    assert log(run, 0) != log(run, 1)
    assert "branches" in run.notes[-1]


def test_two_sms_keep_their_own_operations_barriers_and_memory():
    place = apply("mul", apply("add", BLOCK, 1), 1024)
    expect = op(MbarrierArrive, shared(0), 1, TILE_BYTES)
    body = init(0, 1), one_lane(expect, load_tile(place, 0)), op(MbarrierWait, shared(0), 0)
    toy = job(*body, ctas=2, sms=2)
    run = replay_job(recording_of(toy.simulate(full=True), [0, 1]), toy)
    assert first_fault(run) is None
    waits = run.spans[run.spans["action"] == Action.MBARRIER_WAIT]
    loads = run.ops[run.signals["op"][waits["signal"]]]
    assert loads["sm"].tolist() == run.barriers["cta"][waits["barrier"]].tolist() == [0, 1]
    written = [run.ranges["low"][run.ranges["footprint"] == f].item() for f in loads["footprint"]]
    assert written == [1024, 2048]


def test_a_run_never_names_code_to_run(tmp_path):
    (code := tmp_path / "k.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(InputError, match="not in the catalogue"):
        replay(Run(kernel=f"{code}:build", origin=CARD))
    assert not (tmp_path / "ran").exists()


def test_an_iket_trace_of_fa4_lines_up_by_range_name():
    """The trace is made up: a softmax warp's two ranges, as FA4 names them, for each K/V block."""
    kv_blocks, tiles = 2048 // 128, 2
    ranges = [
        (name, 1000 * k + start, 1000 * k + start + 300)
        for k in range(tiles * kv_blocks)
        for name, start in (("softmax-max", 0), ("softmax-exp2", 400))
    ]
    found = warpsight.compare(from_bytes(iket({(0, 0): ranges}), "trace"), kernel="fa4")
    assert {(row.role, row.name) for row in found.ranges} == {
        ("softmax", "softmax-max"),
        ("softmax", "softmax-exp2"),
    }
    assert all(row.cycles.second for row in found.ranges)
    assert found.matched == len(ranges) > 0
