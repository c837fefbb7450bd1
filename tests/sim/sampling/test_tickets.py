"""Persistent CTAs that draw their tiles from a counter."""

from unittest import mock

import pytest

from tests.findings import SECOND, arrive, wait
from tests.programs import (
    BLOCK,
    TENSORS,
    always_sampling,
    init,
    mma,
    on_warp,
    one_lane,
    op,
    program,
    round_gpu,
    shared,
)
from warpsight.sim.check import check_program
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import Apply, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import Assign, While
from warpsight.sim.launch import Tensor
from warpsight.sim.sampling import tickets
from warpsight.sim.sampling.tickets import DEALT
from warpsight.sim.simulation import simulate_program

CTAS, TILES = 8, 29
TILE, PHASE, TICKET = Ref(0), Ref(1), Ref(2)
FULL, EMPTY, DONE, SLOT = 0, 8, 16, 64


def each_tile(*body):
    flip = Assign(1, PHASE, apply("xor", PHASE, 1))
    return Assign(1, TILE, BLOCK), While(1, (), apply("lt", TILE, TILES), (*body, flip))


def queue(drawers=one_lane):
    """Warp 0 draws the next tile, and tells itself and warp 1 through shared memory."""
    told = Assign(1, TILE, Apply("read", (shared(SLOT), 4), "shared"))
    draw = drawers(
        op(ops.AtomicInteger, SECOND, 1),
        Assign(1, TICKET, Apply("replaced", (SECOND, 1, 0), "global")),
        op(ops.StoreInteger, shared(SLOT), apply("add", TICKET, CTAS)),
    )
    work = one_lane(mma(count=8), op(ops.Tcgen05Commit, shared(DONE), 0)), wait(DONE, PHASE)
    return program(
        on_warp(0, init(FULL, 32), init(EMPTY, 32), init(DONE, 1)),
        op(ops.BarSync, 0),
        on_warp(0, *each_tile(wait(EMPTY, apply("xor", PHASE, 1)), draw, told, arrive(FULL))),
        on_warp(1, *each_tile(*work, wait(FULL, PHASE), told, arrive(EMPTY))),
        tensors=TENSORS | {"counter": Tensor((1,), "int32")},
        arrays={"counter": [0]},
        shared_arrays=["counter"],
        ctas=CTAS,
        warps=2,
        variable_count=3,
    )


def simulated(kernel, full=False):
    with always_sampling():
        return simulate_program(kernel, round_gpu(), full=full)


def as_if_large():
    return mock.patch.object(tickets, "MAX_SPANS", 0)


def test_a_sample_with_dealt_tickets_takes_as_long_as_the_whole_grid_drawing_them():
    with as_if_large():
        sample, whole = simulated(queue()), simulated(queue(), full=True)
    assert DEALT in sample.notes and len(sample.ctas) == 1
    assert sample.flops == whole.flops == TILES * 8 * 2 * 128 * 128 * 16
    assert sample.cycles == pytest.approx(whole.cycles, rel=0.01)


def test_a_small_grid_draws_its_own():
    run = simulated(queue())
    assert DEALT not in run.notes and len(run.ctas) == CTAS


def test_tickets_are_not_dealt_if_several_threads_of_a_cta_draw():
    with as_if_large():
        assert DEALT not in simulated(queue(lambda *body: on_warp(0, *body))).notes


def test_a_check_of_a_long_grid_deals_too_and_says_so():
    with as_if_large():
        few, whole = (check_program(queue(), round_gpu(), full=full) for full in (False, True))
    assert DEALT in few.notes and DEALT not in whole.notes
    assert {found.code for found in few.findings} == {found.code for found in whole.findings}
