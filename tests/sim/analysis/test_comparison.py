"""Comparing small runs whose differences are known."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

import warpsight
from tests.ring_run import SOURCE, WAIT_DONE, WAIT_FULL, ring_run
from tests.traces import iket, proton
from warpsight.sim.analysis.compare.comparison import compare_runs, waiting_shares
from warpsight.sim.analysis.compare.pace import iteration_cycles
from warpsight.sim.analysis.time_use import time_by_role
from warpsight.sim.errors import InputError
from warpsight.sim.formats.reading import from_bytes
from warpsight.sim.launch import Tensor
from warpsight.sim.run import Finding, Measurement, Origin, Run
from warpsight.sim.tables import Action, Cause

CARD = Origin("measured", "a card", "made up for a test")
STEPS = 20
NESTED = [("step", 0, 90), ("wait", 10, 20), ("issue", 40, 50)]


def delayed(run, after, by):
    """As if the load that lands at cycle `after` had taken `by` longer."""
    for table in (run.spans, run.warps, run.ctas):
        for column in ("start", "end"):
            table[column][table[column] >= after] += by
    run.cycles += by
    return run


def test_a_run_agrees_with_itself():
    found = compare_runs(ring_run(STEPS, origin=CARD), ring_run(STEPS))
    assert (found.cycles.error, found.drift, found.notes) == (0, None, [])
    assert found.matched == STEPS * 5  # a load, a wait, an MMA, and two more waits
    assert (found.iteration_cycles.first, found.iteration_cycles.second) == (500, 500)
    assert {row.role: row.waiting.first for row in found.roles} == pytest.approx(
        {"loader": 0, "mma": 410 / 500, "epilogue": 475 / 500}
    )
    assert "stay in step" in repr(found)


def test_one_late_load_is_found_by_site_and_occurrence():
    found = compare_runs(ring_run(STEPS, origin=CARD), delayed(ring_run(STEPS), 3910, 1000))
    assert found.cycles.error == pytest.approx(0.1)
    drift = found.drift
    assert (drift.role, drift.name, drift.line, drift.occurrence) == ("mma", "wait on full", 3, 7)
    assert (drift.cycles.first, drift.cycles.second) == (3910, 4910)
    full = found.waits[0]
    assert (full.role, full.line, full.cycles.first, full.cycles.second) == ("mma", 3, 8200, 9200)
    assert full.share.difference == pytest.approx(9200 / 11000 - 0.82)
    assert "1,000 cycles later in the simulation" in " ".join(repr(found).split())
    assert json.loads(json.dumps(found.summary()))["drift"]["occurrence"] == 7


def test_neither_one_stray_operation_nor_a_late_cta_is_drift():
    stray = ring_run(STEPS)
    stray.spans["end"][np.flatnonzero(stray.spans["site"] == WAIT_FULL)[3]] += 400
    for other in (stray, delayed(ring_run(STEPS), 0, 5000)):
        assert compare_runs(ring_run(STEPS), other).drift is None


def test_both_sides_count_the_waits_that_probes_see():
    simulation = ring_run(STEPS)
    spans = simulation.spans
    spans["cause"][spans["action"] == Action.COMPUTE] = Cause.MEMORY  # no probe sees this
    recording = ring_run(STEPS, origin=CARD)
    spreads = {"spread_us": 0, "spread_cycles": 0, "stamped_time_us": 1}
    recording.measurement = Measurement(
        launches=1, registers=1, spill_bytes=0, probe_floors={WAIT_DONE: 10}, **spreads
    )
    shares = waiting_shares(recording, simulation)
    assert shares["mma"] == pytest.approx((410 / 500, 410 / 500))
    assert shares["epilogue"] == pytest.approx((475 / 500, 465 / 500))
    assert compare_runs(simulation, simulation).roles[-1].waiting.first == 1


def test_trips_through_an_epilogue_are_not_steady():
    run = delayed(ring_run(STEPS), 3910, 1900)
    assert iteration_cycles(run) == 600
    run.spans["action"][np.flatnonzero(run.spans["action"] == Action.MMA_COMMIT)[6]] = (
        Action.TMA_STORE
    )
    assert iteration_cycles(run) == 500
    assert iteration_cycles(ring_run(3)) is None


def other_cta():
    run = ring_run(STEPS)
    run.ctas["block"] = 1
    return run


EDITED = {"kernels/ring.py": SOURCE.replace("mma()", "other()")}
UNMATCHED = {
    "different kernels": ring_run(STEPS, kernel="other", sources=EDITED),
    "source has changed": ring_run(STEPS, sources=EDITED),
    "different statements": ring_run(STEPS + 1, sources=EDITED),
    "grids differ": ring_run(STEPS, grid=(3, 1, 1)),
    "different CTAs": other_cta(),
}


@pytest.mark.parametrize("cause", UNMATCHED)
def test_unmatched_runs_say_why_and_still_compare_by_role(cause):
    found = compare_runs(ring_run(STEPS, grid=(2, 1, 1)), UNMATCHED[cause])
    assert (found.matched, found.drift) == (0, None)
    assert cause in found.notes[0]
    assert [row.waiting.difference for row in found.roles] == pytest.approx([0, 0, 0])


def test_an_edit_leads_the_report_and_its_waits_follow_their_lines():
    after = ring_run(
        STEPS, sources={"moved/ring.py": f"# a new line\n{SOURCE.replace('mma()', 'other()')}"}
    )
    after.sites = {
        n: replace(s, file="moved/ring.py", line=s.line + 1) for n, s in after.sites.items()
    }
    after.params = {"stages": 4}
    found = compare_runs(ring_run(STEPS, params={"stages": 2}), after)
    assert found.summary()["changes"]["params"] == [{"name": "stages", "first": 2, "second": 4}]
    edits = [line for line in found.changes.diff.split("\n")[2:] if line[0] in "+-"]
    assert [line[0] + line[1:].strip() for line in edits] == ["+# a new line", "-mma()", "+other()"]
    assert [(row.line, row.cycles.error) for row in found.waits if row.role == "mma"] == [(4, 0)]
    report = repr(found)
    assert report.index("What changed") < report.index("+# a new line") < report.index("In total")


def test_before_and_after_are_in_cycles_as_simulate_gives_them():
    before, after = (warpsight.simulate("gemm-step7", stages=stages) for stages in (2, 4))
    found = compare_runs(before, after)
    for side, run in (("first", before), ("second", after)):
        parts = {row.name: getattr(row.cycles, side) for row in found.breakdown}
        assert parts.items() <= run.summary()["breakdown"].items()
        assert sum(parts.values()) == run.cycles
        waits = {role.name: role.waiting * role.cycles for role in time_by_role(run)}
        ours = {row.role: getattr(row.run_cycles, side) for row in found.roles}
        assert ours == pytest.approx(waits, abs=0.51)
    report = " ".join(repr(found).split())
    assert f"B is {before.time_us / after.time_us:.2f}× as fast as A" in report
    assert "The largest gain is in load latency" in report
    assert "%" not in report.partition("Where the cycles go")[2]
    assert "The largest loss is in load latency" in repr(compare_runs(after, before))

    after.tensors = {name: replace(each, shape=(8, 8)) for name, each in after.tensors.items()}
    assert "for another problem" in repr(compare_runs(before, after))


def test_a_recording_that_stopped_early_matches_as_far_as_it_goes():
    found = compare_runs(ring_run(STEPS), ring_run(5, origin=CARD))
    assert (found.matched, found.notes) == (25, ["75 operations have no match."])


def test_runs_with_nothing_to_compare_are_refused():
    totals = Run(kernel="gemm", origin=Origin("published", "B200", ""), time_us=5.0)
    with pytest.raises(InputError, match=r"has no timeline.*no total"):
        compare_runs(totals, from_bytes(proton(), "trace"))
    stuck = ring_run(findings=[Finding("deadlock", "error", "stuck")])
    with pytest.raises(InputError, match="deadlock"):
        compare_runs(totals, stuck)


def test_a_trace_in_nanoseconds_lines_up_by_range_name():
    simulation = ring_run(STEPS)  # at 2,000 MHz, and with a range around the wait for `done`
    simulation.sites[WAIT_DONE] = replace(simulation.sites[WAIT_DONE], label="done")
    ranges = [("done", 250 * k, 250 * k + 200) for k in range(STEPS)] + [("extra", 4990, 5000)]
    found = compare_runs(from_bytes(iket({(0, 2): ranges}), "trace"), simulation)
    (row,) = found.ranges
    assert (row.role, row.name) == ("epilogue", "done")
    assert (row.cycles.first, row.cycles.second) == (STEPS * 400, STEPS * 475)
    assert (found.matched, found.iteration_cycles.first, found.cycles.first) == (STEPS, 500, None)
    assert found.roles[0].waiting.first is None
    assert "no range name" in compare_runs(from_bytes(iket(), "trace"), simulation).notes[0]


def test_a_range_counts_once_however_many_others_it_holds():
    steps = [(n, 100 * k + a, 100 * k + b) for k in range(STEPS) for n, a, b in NESTED]
    trace = from_bytes(proton({(0, 0): steps}), "trace")
    found = compare_runs(trace, trace)
    assert (found.matched, found.iteration_cycles.first) == (len(steps), 100)


def test_names_cannot_steer_the_terminal():
    run = ring_run(kernel="\x1b[2J")
    assert "\x1b" not in repr(compare_runs(run, run))


@pytest.mark.parametrize(
    ("sizes", "is_other"), [((8, 4), False), ((4, 8, 2), False), ((4, 16), True), ((1, 2, 3), True)]
)
def test_other_tensors_are_another_problem_unless_they_only_add_a_workspace(sizes, is_other):
    def with_tensors(*sizes):
        tensors = {f"x{n}": Tensor((size,), "float32") for n, size in enumerate(sizes)}
        return Run(kernel="k", origin=Origin("simulated", "B200", ""), time_us=1, tensors=tensors)

    report = str(compare_runs(with_tensors(4, 8), with_tensors(*sizes)))
    assert ("for another problem" in report) == is_other
