import math
from functools import cache
from itertools import pairwise

import pytest

import warpsight
from warpsight.cli.options import parse_params
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.teaching.code_diff import code_diff
from warpsight.sim.teaching.ladder import rung_of
from warpsight.sim.teaching.ladder_steps import CHANGES, Variant, gains


def test_a_rung_has_its_runs_time_and_says_whether_it_fills_the_gpu():
    one_tile, grid = (run_of(Variant(step)) for step in (1, 7))
    assert [rung_of(run).fills_gpu for run in (one_tile, grid)] == [False, True]
    assert rung_of(grid).time_us == grid.time_us
    assert sum(rung_of(grid).shares.values()) == pytest.approx(1, abs=0.01)


@cache
def simulated(call):
    kernel, *pairs = call.split()
    return warpsight.simulate(kernel, **parse_params(pairs))


def run_of(variant):
    return simulated(str(variant))


def parameters(variant):
    return CATALOGUE[variant.kernel].complete(variant.params)


@pytest.mark.parametrize("step", list(CHANGES)[1:])
def test_no_change_hides_another(step):
    """Each is one step of the code, or one parameter. Together they lead to the next step."""
    path = [Variant(step - 1), *(change.in_turn for change in CHANGES[step])]
    assert path[-1] == Variant(step)
    tried_alone = [(path[0], change.alone) for change in CHANGES[step] if change.alone]
    for before, after in [*pairwise(path), *tried_alone]:
        old, new = parameters(before), parameters(after)
        moved = {name for name in old.keys() & new.keys() if old[name] != new[name]}
        if after.step == before.step:
            assert len(moved) == 1
        else:  # a loop needs a longer K, and a grid a larger D
            assert moved == {2: {"K"}, 3: {"M", "N"}}.get(step, set())


def test_the_eighth_steps_gain_is_mostly_its_stages():
    pairs, stages, width = gains(8, run_of)
    whole = run_of(Variant(7)).time_us / run_of(Variant(8)).time_us
    assert pairs.speed_up * stages.speed_up * width.speed_up == pytest.approx(whole)
    assert 1 < pairs.speed_up == pairs.alone_speed_up < width.speed_up < stages.speed_up
    assert stages.alone_us == simulated("gemm-step7 stages=4").time_us


@pytest.mark.slow
@pytest.mark.parametrize("step", list(CHANGES)[1:])
def test_every_step_gains_what_its_words_say(step):
    found = {gain.change.name: gain.speed_up for gain in gains(step, run_of)}
    whole = run_of(Variant(step)).tflops / run_of(Variant(step - 1)).tflops
    assert whole == pytest.approx(math.prod(found.values()))
    for name, speed_up in found.items():
        if name in ("TMA stores", "Tiles in groups"):  # which say that they gain nothing here
            assert speed_up == pytest.approx(1, abs=0.02)
        elif name == "TMA loads":  # which says that its trip is a little longer
            assert 0.9 < speed_up < 1.02
        else:
            assert speed_up > 1.02


def test_a_diff_shows_the_new_lines_and_leaves_out_the_unchanged():
    before, after = run_of(Variant(7)), run_of(Variant(8))
    lines = [line for stretch in code_diff(before, after) for line in stretch]
    added, gone = ("\n".join(each.text for each in lines if each.mark == mark) for mark in "+-")
    assert "accum=k > 0, cta_group=PAIR)" in added
    assert "ld2mma.init(WARPGROUP)" in gone
    assert "tma2mma.init(1)" not in added + gone
    assert not any("import" in line.text for line in lines)
    assert code_diff(after, after) == []
