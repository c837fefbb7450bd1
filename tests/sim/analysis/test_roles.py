"""The names of warps whose kernel gives them none."""

import pytest

from tests.pipelines import arrive, commit, wait
from tests.programs import TILE_BYTES, init, load_tile, mma, on_warp, one_lane, op, play, shared
from warpsight.sim.analysis.wording import who
from warpsight.sim.ir.ops import BarSync, TmaStore

FULL, EMPTY, DONE = 0, 8, 16


@pytest.mark.parametrize(("first_parity", "hangs"), [(1, False), (0, True)])
def test_a_hang_before_any_work_does_not_change_the_names(first_parity, hangs):
    load = arrive(FULL, TILE_BYTES), one_lane(load_tile(1024, FULL))
    run = play(
        on_warp(0, init(FULL, 1), init(EMPTY, 1), init(DONE, 1)),
        op(BarSync, 0, 0),
        on_warp(0, wait(EMPTY, first_parity, line=2), *load),
        on_warp(1, wait(FULL, 0, line=3), one_lane(mma(), commit(EMPTY), commit(DONE))),
        on_warp(2, wait(DONE, 0, line=4), one_lane(op(TmaStore, shared(1024), 0, (0, 0)))),
        op(BarSync, 0, 0, line=5),
        warps=4,
    )
    assert run.failed == hangs
    assert [run.roles[role] for role in run.warps["role"]] == ["loader", "mma", "writer", "idle"]
    assert who(run, 0, 3) == "loader (warp 0) and warp 3"


def test_a_named_warp_that_hangs_before_its_work_is_not_called_idle():
    load = arrive(FULL, TILE_BYTES), one_lane(load_tile(1024, FULL))
    set_up = on_warp(0, init(FULL, 1), init(EMPTY, 1)), op(BarSync, 0, 0)
    body = on_warp(0, *load), wait(EMPTY, 0, line=2), on_warp(1, one_lane(mma()))
    run = play(*set_up, *body, warps=2, roles={"TMA": [0], "MMA": [1]})
    assert run.failed and run.roles == ["TMA", "MMA"]
