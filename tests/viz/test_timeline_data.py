import numpy as np

from tests.agreement import unpack
from tests.ring_run import ring_run, table
from warpsight.sim.analysis.timeline import Place
from warpsight.sim.tables import NONE, Cause, empty
from warpsight.viz.player.browser import pack
from warpsight.viz.player.timeline_data import timeline_data


def owners(header):
    return [track["owner"] for track in header["tracks"] for _ in range(track["count"])]


def test_columns_are_narrowed_without_loss():
    given = {"a": [-1, 127, 0], "b": [128], "c": [2**31 - 1], "d": [2**40 + 1], "e": []}
    _, columns = unpack(pack({}, {name: np.array(v, np.int64) for name, v in given.items()}))
    assert {name: column.tolist() for name, column in columns.items()} == given
    assert [column.itemsize for column in columns.values()] == [1, 2, 4, 8, 1]


def test_a_wait_points_at_its_releaser_and_its_source():
    header, columns = unpack(timeline_data(ring_run(), Place((7,))))
    wait = owners(header).index("mma · warp 1")
    assert header["captions"][columns["caption"][wait]] == ["wait full[0]", "waits for a TMA load"]
    assert header["palette"][columns["colour"][wait]]["hatched"]
    assert owners(header)[columns["bySpan"][wait]] == "loader · warp 0"
    assert owners(header)[columns["byOp"][wait]] == "TMA loads"
    site = header["sites"][columns["site"][wait]]
    assert site["lines"][site["line"] - site["first"]] == "    full.wait()"


def test_a_releaser_on_another_sm_is_named_but_has_no_lane():
    run = ring_run(ctas=table("ctas", [{"sm": 7, "rank": 0}, {"sm": 8, "rank": 1}]))
    run.warps["cta"][0] = 1
    header, columns = unpack(timeline_data(run, Place((7,))))
    releaser = owners(header)[columns["bySpan"][owners(header).index("mma · warp 1")]]
    assert releaser == "loader · warp 0 · SM 8"
    assert [track["lane"] for track in header["tracks"] if track["owner"] == releaser] == [NONE]


def test_a_wait_that_never_ends_runs_on_past_the_last_cycle():
    run = ring_run(1)
    run.spans["cause"][-1] = Cause.DEADLOCK
    header, columns = unpack(timeline_data(run, Place((7,))))
    endless = columns["end"] > header["lastCycle"]
    assert columns["row"][endless].tolist() == [len(run.spans) - 1]
    assert header["lastCycle"] == 500


def test_a_recording_with_spans_alone_has_role_lanes():
    run = ring_run(sources={}, **{name: empty(name) for name in ("ops", "signals", "barriers")})
    run.spans[["barrier", "signal", "op"]] = (NONE, NONE, NONE)
    header, columns = unpack(timeline_data(run, Place((7,))))
    assert [lane["name"] for lane in header["lanes"]] == run.roles
    assert set(columns["bySpan"]) == {NONE}
