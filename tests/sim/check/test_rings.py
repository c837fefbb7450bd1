"""Random correct rings pass, and every mutation of one is caught, whatever the timing."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import rings
from tests.programs import round_gpu
from tests.rings import BLACKWELL_MUTATIONS, MUTATIONS, Ring
from warpsight.sim.analysis.deadlock import wait_graph
from warpsight.sim.check import check_program
from warpsight.sim.launch import Tensor
from warpsight.sim.simulation import simulate_program

GPUS = {True: round_gpu("b200"), False: round_gpu("h100")}
LATENCIES = ("l2_latency", "hbm_latency", "mma_latency", "mbarrier_wake", "tma_issue")
timings = st.fixed_dictionaries({name: st.integers(1, 3000) for name in LATENCIES})


@st.composite
def random_rings(draw):
    stages = draw(st.integers(1, 4))
    return Ring(
        stages=stages,
        steps=draw(st.integers(2 * stages + 1, 10)),
        tiles=draw(st.integers(2, 3)),
        copies=draw(st.integers(1, 3)),
        expect_first=draw(st.booleans()),
        epilogue=draw(st.sampled_from([0, 100, 10_000])),
    )


def check(ring, timing=None):
    program = ring.program()
    program.tensors = {"A": Tensor((), "float16")}  # of open size: a ring fills no output
    return check_program(program, GPUS[ring.blackwell].with_values(timing or {}))


@pytest.mark.parametrize("blackwell", [True, False])
@settings(max_examples=50)
@given(ring=random_rings(), timing=timings)
def test_a_correct_ring_has_no_finding(blackwell, ring, timing):
    assert check(replace(ring, blackwell=blackwell), timing).findings == []


@pytest.mark.parametrize(
    ("blackwell", "mutation"),
    [(True, name) for name in MUTATIONS | BLACKWELL_MUTATIONS] + [(False, n) for n in MUTATIONS],
)
@settings(max_examples=6)
@given(ring=random_rings(), timing=timings)
def test_each_mutation_is_caught(blackwell, mutation, ring, timing):
    run = check(replace(ring, blackwell=blackwell, mutation=mutation), timing)
    kinds = {finding.kind for finding in run.findings if finding.severity == "error"}
    assert kinds & (MUTATIONS | BLACKWELL_MUTATIONS)[mutation]


def test_a_race_is_found_although_its_accesses_never_overlapped():
    slow_loads = {"tma_issue": 2000}
    run = check(Ring(mutation="early release"), slow_loads)
    loads, mmas = (
        run.ops[run.spans["site"][run.ops["span"]] == site] for site in (rings.LOAD, rings.MMA)
    )
    assert (loads["start"][4::2] > mmas["end"][:-2]).all()  # each refill, and the MMA before it
    assert [(finding.kind, finding.line) for finding in run.findings] == [("race", rings.MMA)]
    assert f"scenario.py:{rings.LOAD}" in run.findings[0].message


def test_the_cycle_of_waits_is_data():
    run = simulate_program(Ring(mutation="same phase").program(), GPUS[True])
    waits, cycle = wait_graph(run)
    assert cycle == [0, 1]
    assert [(wait.warps, wait.site, wait.holders) for wait in waits] == [
        ((4,), rings.WAIT_EMPTY, {1: rings.RELEASE}),
        ((5,), rings.WAIT_FULL, {0: rings.EXPECT}),
        ((0, 1, 2, 3), rings.WAIT_DONE, {1: rings.FINISH}),
    ]
    assert len(run.ops) == 0  # looking ahead carries nothing out
    assert "Nothing has been loaded yet" in run.findings[0].message


def test_a_wait_that_nobody_will_end_has_no_cycle_and_says_where_the_counts_part():
    run = check(Ring(mutation="short producer"))
    waits, cycle = wait_graph(run)
    assert (waits[0].site, waits[0].holders, cycle) == (rings.WAIT_FULL, {}, [])
    assert "stopped signalling after" in run.findings[0].message


def test_a_run_that_ends_has_no_waits():
    assert wait_graph(check(Ring())) == ([], [])
