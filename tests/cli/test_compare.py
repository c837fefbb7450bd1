"""`compare`, and `show` on traces, run as a user runs them."""

import gzip
import json

import pytest

from tests.cli.test_simulate import assert_refused, warpsight
from tests.ring_run import ring_run
from tests.traces import RANGES, iket
from warpsight.kernels.recordings import shipped_run


def test_a_shipped_recording_is_compared_with_its_simulation():
    found = json.loads(warpsight("compare", "h100-gemm-starved", "--json").stdout)
    assert list(found) == [
        *("first", "second", "time_us", "cycles", "iteration_cycles", "roles", "waits", "ranges"),
        *("matched", "drift", "notes", "changes", "breakdown"),
    ]
    assert [found[s]["origin"]["kind"] for s in ("first", "second")] == ["measured", "simulated"]
    assert found["first"]["params"] == found["second"]["params"]
    cycles = found["cycles"]
    assert cycles["error"] == pytest.approx(cycles["second"] / cycles["first"] - 1)
    assert found["matched"] > 1000


def test_two_runs_fit_a_screen_and_say_where_they_come_from():
    lines = warpsight("compare", "h100-gemm-deep", "h100-gemm-starved").stdout.splitlines()
    assert len(lines) <= 45
    assert max(map(len, lines)) <= 100
    for words in ("measured · NVIDIA H100", "Cycles an iteration", "wait on full", "drift apart"):
        assert words in " ".join(" ".join(lines).split())


def test_a_users_kernel_must_be_named_on_the_command_line(tmp_path):
    run = shipped_run("h100-gemm-deep")
    run.kernel = "warpsight.kernels.hopper.gemm:gemm"
    run.save(path := tmp_path / "mine.run")
    assert_refused(warpsight("compare", path), "not in the catalogue", "file.py:name")
    assert json.loads(warpsight("compare", path, run.kernel, "--json").stdout)["matched"] > 1000


def test_wrong_calls_name_their_cause(tmp_path):
    ring_run().save(path := tmp_path / "ring.run")
    assert_refused(warpsight("compare", path), "itself a simulation")
    assert_refused(warpsight("compare", path, path, "M=4"), "takes no parameters")
    assert_refused(warpsight("compare", "h100-gemm-starve"), "Did you mean 'h100-gemm-starved'")


def test_with_no_run_it_lists_the_shipped_ones():
    listed = warpsight("compare").stdout
    assert "h100-attention-causal" in listed
    assert "published · B200" in listed


def test_show_takes_one_launch_of_a_gzipped_trace(tmp_path):
    (path := tmp_path / "t.json.gz").write_bytes(gzip.compress(iket(RANGES, RANGES)))
    assert_refused(warpsight("show", path), "2 launches", "--launch", "'kernel_1'")
    shown = json.loads(warpsight("show", path, "--launch", 1, "--json").stdout)
    assert (shown["kernel"], shown["time_us"], shown["cycles"]) == ("kernel_1", 0.125, None)
