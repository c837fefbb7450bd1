"""Importing other profilers' traces."""

import codecs
import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.traces import EPOCH, RANGES, iket, proton
from warpsight.sim.errors import InputError
from warpsight.sim.formats import limits, reading, runfile
from warpsight.sim.tables import Cause

SHORT = {(0, 0): [("only", 0, 7)]}


def read(data, launch=None):
    return reading.from_bytes(data, "t.json", launch)


def pieces(run, warp=0):
    spans = run.spans[run.spans["warp"] == warp][["site", "start", "end"]].tolist()
    return [(run.sites[site].label, start, end) for site, start, end in spans]


@pytest.mark.parametrize(
    "data", [iket(), iket(inline=True), proton()], ids=["iket", "inline", "proton"]
)
def test_each_moment_goes_to_the_innermost_range(data):
    run = read(data)
    assert pieces(run) == [
        ("kernel", 0, 10),
        ("load_tile", 10, 20),
        ("load_wait", 20, 60),
        ("load_tile", 60, 70),
        ("load_go", 70, 70),
        ("load_tile", 70, 90),
        ("kernel", 90, 100),
    ]
    assert run.origin.kind == "measured"
    assert run.ctas[["block", "sm", "start", "end"]].tolist() == [(0, 10, 0, 100), (1, 11, 5, 125)]
    assert [run.roles[role] for role in run.warps["role"]] == ["load", "mma tile", "load"]
    waits = run.spans[run.spans["cause"] != Cause.BUSY]
    assert {run.where(site) for site in waits["site"]} == {"load_wait"}
    assert run.summary()["roles"][0]["waiting"] == pytest.approx(60 / 220)
    assert pieces(read(runfile.to_bytes(run))) == pieces(run)


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 12)), min_size=1, max_size=8))
def test_pieces_cover_overlapping_ranges_exactly_once(spans):
    ranges = [(f"r{i}", start, start + length) for i, (start, length) in enumerate(spans)]
    zero = min(start for start, _ in spans)
    found = [t + zero for _, a, b in pieces(read(iket({(0, 0): ranges}))) for t in range(a, b)]
    assert found == sorted({t for _, a, b in ranges for t in range(a, b)})


def test_each_tool_gives_only_the_total_that_it_knows():
    totals = [read(d) for d in (iket(), proton(), proton(sm_of=lambda cta: 3))]
    assert [(r.time_us, r.cycles) for r in totals] == [(0.125, None), (None, 125), (None, None)]


def test_triton_3_5_adds_a_note_to_each_cta_and_does_not_know_its_start():
    note = " [measure in clock cycle (assume 1GHz)]"
    run = read(proton(RANGES, SHORT, note=note), 0)
    assert (run.kernel, run.cycles, pieces(run)) == ("my kernel", 125, pieces(read(proton())))
    assert "does not record when a CTA starts" in " ".join(run.notes)


def test_asynchronous_events_are_neither_a_launch_nor_a_warps_time():
    def event(category, name, warp, start, cycles=0, **more):
        place = {"pid": "my kernel Core10 CTA0", "tid": f"warp {warp} (line 0)", "args": {}}
        times = {"ts": start / 1000, "dur": cycles / 1000}
        return {"ph": "X", "cat": category, "name": name, **place, **times, **more}

    file = json.loads(proton(RANGES, SHORT))
    file["traceEvents"][6:6] = [  # after the first CTA's scopes
        event("async", "copy_wait", 0, 5, 30),
        event("async", "copy_wait", 1, 50, 70),
        event("flow", "hand_over", 0, 60, bind_id=0, flow_out=True),
        event("flow", "hand_over", 3, 85, bind_id=0, flow_in=True),
    ]
    data = json.dumps(file).encode()
    run, plain = read(data, 0), read(proton())
    assert (run.cycles, run.spans.tolist()) == (plain.cycles, plain.spans.tolist())
    assert "2 of 'copy_wait' take 50 cycles on average and 70 at most" in run.notes[-1]
    assert "1 of 'hand_over' take 25 cycles" in run.notes[-1]
    assert "Asynchronous" not in " ".join(read(data, 1).notes)
    with pytest.raises(InputError, match="holds 2 launches"):
        read(data)


def test_nanoseconds_are_not_called_cycles():
    in_ns, in_cycles = read(iket()), read(proton())
    assert "waiting 27% of 110 ns" in repr(in_ns)
    assert "cycle" not in repr(in_ns).lower()
    assert "waiting 27% of 110 cycles" in repr(in_cycles)
    assert [run.summary()["unit"] for run in (in_ns, in_cycles)] == ["ns", "cycles"]


def test_lifetimes_grids_and_graph_launches():
    file = json.loads(iket())
    launch = file["launches"].pop()
    launch |= {"gridDimX": 4, "gridDimY": 2, "gridDimZ": 1}
    launch["warpLifetimes"] = [{"locIdx": 0, "startTs": EPOCH - 3, "endTs": EPOCH + 197}]
    file["graphLaunches"] = {"graph:1": [launch]}
    file["locationTable"][2]["ctaId"] = [1, 1, 0]
    run = read(json.dumps(file).encode())
    assert (run.grid, run.time_us, run.ctas["block"].tolist()) == ((4, 2, 1), 0.2, [0, 5])
    assert pieces(run)[0] == ("kernel", 3, 13)


@pytest.mark.parametrize("write", [iket, proton])
def test_gzip_a_byte_order_mark_crlf_and_key_order_read_the_same(write):
    windows = codecs.BOM_UTF8 + write().replace(b"\n", b"\r\n")
    reordered = json.dumps(json.loads(write()), sort_keys=True).encode()
    for data in (windows, reordered, gzip.compress(write()), gzip.compress(windows)):
        assert runfile.to_bytes(read(data)) == runfile.to_bytes(read(write()))


@pytest.mark.parametrize("write", [iket, proton])
def test_several_launches_need_a_choice(write):
    data = write(RANGES, SHORT)
    with pytest.raises(InputError, match=r"holds 2 launches.*--launch N from 0: '.*', 1: '"):
        read(data)
    for wrong in (-1, 2):
        with pytest.raises(InputError, match=f"has no launch {wrong}"):
            read(data, wrong)
    assert pieces(read(data, 1)) == [("only", 0, 7)]
    assert len(read(data, 0).warps) == 3


REFUSED = {
    "is empty": b"",
    "neither a zip nor a JSON object": b"name,start,end\n",
    "neither a zip nor UTF-8": iket().decode().encode("utf-16"),
    "cut short or is not valid JSON": iket()[:-40],
    "gzip data was cut short": gzip.compress(iket())[:-40],
    "neither 'launches' nor 'traceEvents'": b'{"frames": []}',
    "not one of warps": b'{"traceEvents": [{"ph": "X", "pid": 1, "tid": 2, "ts": 0, "dur": 1}]}',
    "holds no launch": b'{"launches": []}',
    "has no ranges": iket({}),
    "hours apart": iket({(0, 0): [("r", -EPOCH, 1)]}),
    "ends before it starts": iket({(0, 0): [("r", 5, 1)]}),
    "stringTable has no entry -1": iket().replace(b'"rangeNameIdx": 0', b'"rangeNameIdx": -1'),
    "as IKET writes it.*endTs": iket().replace(b"endTs", b"stop"),
    "as Proton writes it.*ts": proton().replace(b'"ts": 0.02', b'"ts": 1e300'),
    "lacks its name, ts or dur": proton().replace(b'"dur"', b'"length"'),
    "CTA numbered": proton({(2**31, 0): [("r", 0, 1)]}, sm_of=lambda cta: 0),
    "nested hundreds of levels deep": b'{"launches": ' + b"[" * 100_000,
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_bad_file_is_refused_with_its_cause(cause):
    with pytest.raises(InputError, match=f"t.json.*{cause}"):
        read(REFUSED[cause])


def test_size_limits_hold_on_disk_and_unpacked(monkeypatch, tmp_path):
    monkeypatch.setattr(limits, "MAX_TRACE_BYTES", 2**20)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**20)
    padded = iket() + b" " * 2**20
    (path := tmp_path / "large.json").write_bytes(padded)
    with pytest.raises(InputError, match="is more than the limit of 1 MB"):
        reading.load(path)
    with pytest.raises(InputError, match="unpacks to more than the limit of 1 MB"):
        read(gzip.compress(padded))
