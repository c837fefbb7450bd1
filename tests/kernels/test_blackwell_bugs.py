"""The bug gallery: its notes agree with its kernels, and the kernels work once fixed."""

import re

import pytest

import warpsight
from warpsight.kernels.bugs import BUGS
from warpsight.kernels.bugs.bug import marked_lines
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.frontends.tirx.target import load_launch

KERNELS = {bug.file: bug for bug in BUGS.values()}


def simulate(name, fixed):
    return warpsight.simulate(load_launch(CATALOGUE[name].factory, {"fixed": fixed}), full=True)


@pytest.mark.parametrize("file", KERNELS, ids=lambda file: file.stem)
def test_each_fault_has_a_note_a_switch_and_a_marked_line(file):
    noted = {bug.fault for bug in BUGS.values() if bug.file == file}
    switched = set(re.findall(r'fault [=!]= "([a-z-]+)"', file.read_text()))
    assert noted == switched == set(marked_lines(file))


def test_a_marker_on_its_own_line_marks_the_next(tmp_path):
    file = tmp_path / "kernel.py"
    file.write_text("wait()  # bug: one, two\n# bug: two\narrive()\n")
    assert marked_lines(file) == {"one": [1], "two": [1, 3]}


@pytest.mark.parametrize("bug", KERNELS.values(), ids=lambda bug: bug.kernel)
def test_a_fixed_kernel_runs_to_its_end(bug):
    run = simulate(bug.name, fixed=True)
    assert run.findings == []
    assert run.cycles > 0


def test_a_fault_stops_the_kernel_at_its_marked_lines():
    bug = BUGS["bug-same-phase"]
    (finding,) = simulate(bug.name, fixed=False).findings
    assert finding.kind == bug.kind
    assert all(f"{bug.file.name}:{line}" in finding.message for line in bug.lines)
