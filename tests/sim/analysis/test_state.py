"""The state at a cycle, held against the tables of the Run that it was computed from."""

import numpy as np
import pytest

import warpsight
from tests.ring_run import ring_run
from warpsight.sim.analysis.state.captions import captions
from warpsight.sim.analysis.state.highlights import highlight
from warpsight.sim.analysis.state.sm import sm_state
from warpsight.sim.analysis.state.tiling import tiling
from warpsight.sim.analysis.state.track import FOR_EVER, intervals, steps
from warpsight.sim.tables import Action, Cause, Space
from warpsight.viz import welcome


def first_sm(run):
    return sm_state(run, int(run.ctas["sm"][0]))


@pytest.fixture(scope="module")
def gemm():
    return welcome.shipped(), first_sm(welcome.shipped())


@pytest.fixture(scope="module")
def attention():
    run = warpsight.simulate("fa4", causal=True, kv_heads=8)
    return run, first_sm(run)


def test_tracks_hold_from_start_until_just_before_end():
    assert [steps([(0, "a"), (5, "b"), (5, "c")]).at(t) for t in (4, 5)] == [["a"], ["c"]]
    overlapping = intervals([(2, 4, "short"), (0, 9, "long")])
    assert [overlapping.at(t) for t in (3, 4, 9)] == [["long", "short"], ["long"], []]


def test_a_slot_fills_is_read_and_is_freed(gemm):
    run, state = gemm
    load = run.ops[run.ops["action"] == Action.TMA_LOAD][0]
    mma = run.ops[run.ops["action"] == Action.MMA][0]
    slot = state.contents[[part.name for part in state.parts].index("a_ring[0]")]
    moments = load["issue"] - 1, *load[["issue", "start", "end"]], mma["start"], mma["end"]
    states = [slot.at(moment)[0].state for moment in moments]
    assert states == ["free", "queued", "filling", "full", "reading", "free"]
    row, column = load["c1"], load["c0"]
    assert slot.at(load["end"])[0].held.detail == f"A[{row}:{row + 128}, {column}:{column + 64}]"


def test_a_barrier_shows_its_bytes_and_its_waiter(gemm):
    run, state = gemm
    wait = run.spans[run.spans["cause"] == Cause.TMA_LOAD][0]
    flip = run.signals[wait["signal"]]
    barrier = next(b for b in state.barriers if b.name == run.barrier_name(wait["barrier"]))
    before, after = (barrier.counts.at(flip["time"] + step)[0] for step in (-1, 0))
    assert (before.phase, before.pending, before.bytes) == (0, 0, flip["amount"])
    assert (after.phase, after.bytes) == (1, 0)
    assert [waiter.role for waiter in barrier.waiters.at(flip["time"] - 1)] == ["MMA"]
    assert barrier.waiters.at(wait["end"]) == []
    (sentence,) = captions(run, state).at(flip["time"] - 1)
    assert sentence.text.endswith("idle: the next tile of B is still on its way from HBM.")
    assert sentence.stalled and f"waits on {barrier.name} for B" in sentence.detail


def test_the_grid_covers_the_output_once_and_followed_tiles_end_with_their_stores(gemm):
    run, state = gemm
    tiles = tiling(run, [state])
    assert [sheet.name for sheet in tiles.sheets] == ["A", "B", "D"]
    covered = np.zeros(run.tensors["D"].shape, np.int8)
    for (top, bottom, left, right), *_ in tiles.sheets[-1].patches.at(FOR_EVER - 1):
        covered[top:bottom, left:right] += 1
    assert (covered == 1).all()
    ends = tiles.turns.end[[turn.sm == state.sm for turn in tiles.turns.values]]
    stores = run.ops["end"][run.ops["action"] == Action.TMA_STORE]
    assert ends[:-1].tolist() == stores[:-1].tolist()


def test_tmem_is_named_by_where_its_data_goes(attention):
    _, state = attention
    names = [
        {content.held.name for content in track.values} - {""}
        for part, track in zip(state.parts, state.contents, strict=True)
        if part.space == Space.TMEM
    ]
    assert names == [{"S0", "P0"}, {"S1", "P1"}, {"O0"}, {"O1"}]


def test_causal_scores_skip_what_no_mma_computes(attention):
    run, state = attention
    scores = tiling(run, [state]).sheets[0]
    assert "4 heads" in scores.about
    boxes = {"skipped": np.zeros((scores.rows, scores.columns), bool)}
    boxes["reading"] = boxes["skipped"].copy()
    for (top, bottom, left, right), kind, *_ in scores.patches.values:
        if kind in boxes:
            boxes[kind][top:bottom, left:right] = True
    rows = boxes["reading"].any(axis=1)
    assert rows.any() and (boxes["reading"] != boxes["skipped"])[rows].all()


def test_a_hang_is_the_highlight_and_the_last_sentence():
    run = warpsight.simulate("bug-same-phase")
    state = first_sm(run)
    (stuck,) = run.spans[highlight(run, [state], captions(run, state)).spans]
    assert stuck["cause"] == Cause.DEADLOCK
    assert captions(run, state).values[-1].text.startswith("Deadlock")
    assert any(barrier.waiters.at(FOR_EVER - 1) for barrier in state.barriers)


def test_a_run_of_spans_alone_still_has_captions():
    full = ring_run()
    run = ring_run(ops=full.ops[:0], signals=full.signals[:0], ranges=full.ranges[:0])
    run.spans["op"] = run.spans["signal"] = -1
    state = first_sm(run)
    assert state.parts == []
    assert any(sentence.stalled for sentence in captions(run, state).values)


def test_of_ctas_that_queue_for_tmem_the_one_at_work_is_drawn():
    run = warpsight.simulate("gemm-step3", K=128)
    state = first_sm(run)
    assert (run.ctas["start"][state.ctas][1:] < run.ctas["end"][state.ctas][:-1]).any()
    assert all(product.into == "acc" for product in state.products.values)
