"""Holding the sentence, picture, timeline and Worst stall against each other and the report.

The timeline is read from the bytes that the browser gets.
"""

import json
import re
from collections import Counter

import numpy as np

from warpsight.sim.analysis.state.captions import captions
from warpsight.sim.analysis.state.events import events
from warpsight.sim.analysis.state.highlights import highlight
from warpsight.sim.analysis.state.sm import sm_state
from warpsight.sim.analysis.state.tour import tour
from warpsight.sim.analysis.timeline import drawn_fault, places
from warpsight.sim.dtypes import bits_of
from warpsight.sim.tables import NONE, Action, Cause, Space
from warpsight.viz.player.machine_data import machine_data
from warpsight.viz.player.spotlight import on_fault
from warpsight.viz.player.timeline_data import timeline_data

SAMPLES = 25  # cycles drawn at random, and as many of the events
SHARES = {"One warp": (0, 1), "Some": (0, 0.499), "Half": (0.5, 0.5), "Most": (0.501, 0.999)}


def unpack(data):
    size = int.from_bytes(data[:8], "little")
    head, offset, columns = json.loads(data[8 : 8 + size]), 8 + size, {}
    for name, dtype, length in head["layout"]:
        offset += -offset % 8
        columns[name] = np.frombuffer(data, dtype, length, offset)
        offset += columns[name].nbytes
    return head["header"], columns


class Bars:
    """The timeline of a place."""

    def __init__(self, run, place):
        self.header, self.columns = unpack(timeline_data(run, place, on_fault(run, place)))
        tracks = self.header["tracks"]
        self.lane = np.repeat([t["lane"] for t in tracks], [t["count"] for t in tracks])

    def at(self, cycle, **wanted):
        """The items that hold at `cycle`, in lanes with these properties."""
        lanes = [n for n, it in enumerate(self.header["lanes"]) if wanted.items() <= it.items()]
        now = np.flatnonzero((self.columns["start"] <= cycle) & (cycle < self.columns["end"]))
        return now[np.isin(self.lane[now], lanes)]

    def names(self, items):
        return [self.header["captions"][caption][0] for caption in self.columns["caption"][items]]

    def activities(self, items):
        return [self.header["activities"][each] for each in self.columns["activity"][items]]


def assert_views_agree(run):
    place = next((place for place in places(run) if place.sms), None)
    if place is None:
        assert run.failed and not len(run.spans)  # it could not be launched
        return
    assert machine_data(run, place)
    bars, states = Bars(run, place), [sm_state(run, sm) for sm in place.sms]
    if run.cycles:
        assert bars.header["cycles"] == run.cycles
    random, last = np.random.default_rng(0), int(run.spans["end"].max())
    for state in states:
        sentences = captions(run, state)
        cycles = [
            *random.integers(0, last, SAMPLES),
            *random.choice(events([state], sentences), SAMPLES),
        ]
        for cycle in (cycle for cycle in cycles if cycle < last):
            (sentence,) = sentences.at(cycle)
            assert_tensor_core_agrees(run, state, bars, cycle, sentence)
            assert_copies_agree(run, state, bars, cycle, sentence)
            assert_warps_agree(run, state, bars, cycle, sentence)
        assert_labels_are_true(run, state)
    sentences = captions(run, states[0])
    marked = highlight(run, states, sentences)
    if run.failed:
        assert_fault_is_drawn(run, states, bars, marked)
    else:
        assert_worst_stall_is_the_reports(run, bars, marked, sentences)
        assert_tour_follows_its_tile(run, states[0])


def assert_tensor_core_agrees(run, state, bars, cycle, sentence):
    lane = bars.names(bars.at(cycle, name="Tensor core", sm=state.sm))
    products, copies = state.products.at(cycle), state.tmem_copies.at(cycle)
    assert sorted(lane) == ["MMA"] * len(products) + ["tcgen05.cp"] * len(copies)
    verb = re.match(r"The tensor core (multiplies|works|copies)|", sentence.text)[1]
    assert verb in (("multiplies", "works") if products else ("copies",) if copies else (None,))
    assert not re.search(r"tensor core is idle: .* for the tensor core", sentence.text)
    if verb == "multiplies" and not run.failed:  # in a race, a slot is refilled under its reader
        now = [track.at(cycle)[0] for track in state.contents]
        in_use = {c.held.name for c in now if c.state in ("reading", "filling")}
        in_use |= {part.name for part in state.parts}
        told = next(p for p in products if all(name in sentence.text for name in p.operands))
        assert len(told.operands) <= 2
        assert {name for operand in told.operands for name in operand.split(" + ")} <= in_use


def assert_copies_agree(run, state, bars, cycle, sentence):
    assert len(state.queue.at(cycle)) == len(bars.at(cycle, name="TMA queue", sm=state.sm))
    moving = state.transfers.at(cycle)
    for action, name in ((Action.TMA_LOAD, "TMA loads"), (Action.TMA_STORE, "TMA stores")):
        ops = run.ops[bars.columns["row"][bars.at(cycle, name=name, sm=state.sm)]]
        drawn = np.isin(run.warps["cta"][run.spans["warp"][ops["span"]]], state.ctas)
        in_picture = any(each.action == action and not each.by_peer for each in moving)
        assert in_picture == (drawn & (ops["tensor"] != NONE)).any() or NONE in ops["tensor"]
    for words, lane in (("on its way", "TMA loads"), ("in TMA's queue", "TMA queue")):
        if told := re.search(f"the next tile of (.*) is still {words}", sentence.text):
            names = bars.names(bars.at(cycle, name=lane))
            assert any(name.endswith(f"load {told[1]}") or told[1] == "data" for name in names)


def assert_warps_agree(run, state, bars, cycle, sentence):
    items = bars.at(cycle, table="spans")
    spans = run.spans[bars.columns["row"][items]]
    (cta,) = state.drawn.at(cycle)
    own = run.warps["cta"][spans["warp"]] == cta
    if sentence.warp != NONE:
        (span,) = spans[spans["warp"] == sentence.warp]
        assert (span["site"], span["cause"] != Cause.BUSY) == (sentence.site, sentence.stalled)
    elif told := re.search(
        r"(one warp|some|half|most|all)[\w ]*? (?:is|are) (.*)\.", sentence.text, re.I
    ):
        working = np.array(run.roles)[run.warps["role"][spans["warp"]]] != "idle"
        counts = Counter(bars.activities(items[own & working]))
        least, most = SHARES.get(told[1].capitalize(), (1, 1))
        assert counts[told[2]] and least <= counts[told[2]] / counts.total() <= most

    on_chips = {f"wait {b.name}" for b in state.barriers if b.waiters.at(cycle)}
    waits = (spans["action"] == Action.MBARRIER_WAIT) & (spans["cause"] != Cause.BUSY)
    assert set(bars.names(items[own & waits])) <= on_chips <= set(bars.names(items))

    touched = run.ranges[np.isin(run.ranges["footprint"], spans["footprint"][own])]
    touched = touched[
        (touched["space"] == Space.SHARED) & (touched["rank"] == run.ctas["rank"][cta])
    ]
    for part, track in zip(state.parts, state.contents, strict=True):
        if part.space == Space.SHARED and any(
            (touched["low"] < part.high) & (part.low < touched["high"])
        ):
            assert track.at(cycle)[0].state != "free"


def assert_labels_are_true(run, state):
    tiles_by_name = {}
    for part in (part for part in state.parts if part.space == Space.SHARED):
        for held in set(state.held[part]):
            if len(held.tiles) == 1:
                assert tiles_by_name.setdefault(held.name, held.tiles) == held.tiles
            loaded = [t for t in held.tiles if t.shape == run.tensors[t.tensor].shape]
            bits = sum(tile.size * bits_of(run.tensors[tile.tensor].dtype) for tile in loaded)
            assert bits <= 8 * (part.high - part.low)  # so no label joins tiles with a gap


def assert_worst_stall_is_the_reports(run, bars, marked, sentences):
    stalls = run.summary()["stalls"]
    if not stalls:
        assert marked is None
        return
    (span,) = run.spans[marked.spans]
    assert marked.spans[0] in bars.columns["row"][bars.at(marked.cycle, table="spans")]
    assert span["cause"] != Cause.BUSY and marked.sites == [span["site"]]
    told = run.roles[run.warps["role"][span["warp"]]], run.sites[span["site"]].line
    listed = [(stall["role"], stall["line"]) for stall in stalls]
    assert told in listed if "on this SM" in marked.title else told == listed[0]
    (sentence,) = sentences.at(marked.cycle)
    if sentence.warp == span["warp"]:
        assert sentence.stalled and sentence.site == span["site"]


def assert_fault_is_drawn(run, states, bars, marked):
    fault = drawn_fault(run)
    if fault is None:  # such as a tile that nobody stores, which has no moment
        assert marked is None and not any(
            f.kind in ("deadlock", "race") for f in run.findings if f.severity == "error"
        )
        return
    assert fault.line in [run.sites[site].line for site in marked.sites]
    blamed = fault.spans[0 if fault.kind == "deadlock" else -1]
    (state,) = (s for s in states if run.warps["cta"][run.spans["warp"][blamed]] in s.ctas)
    assert len(bars.columns["lit"]) and NONE not in bars.columns["lit"][:2]
    if fault.kind == "deadlock":
        last = captions(run, state).values[-1]
        assert last.text.startswith("Deadlock") and last.site == run.spans["site"][blamed]
    elif fault.kind == "race" and len(fault.spans) == 2:
        assert bars.header["gap"] and len(bars.columns["lit"]) == 2


def assert_tour_follows_its_tile(run, state):
    stops = tour(run, state)
    assert stops or not {Action.TMA_LOAD, Action.MMA} <= set(run.ops["action"].tolist())
    expected = {
        "The tile travels": ("filling",),
        "It arrives in shared memory": ("full", "reading"),
    }
    for stop in (stop for stop in stops if stop.title in expected):
        assert state.contents[stop.parts[0]].at(stop.cycle)[0].state in expected[stop.title]
