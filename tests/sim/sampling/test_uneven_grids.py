"""The default against --full, and time against trips, on generated kernels."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import warpsight
from tests.programs import (
    BLOCK,
    THREAD,
    TILE_BYTES,
    always_sampling,
    on_rank,
    op,
    play,
    program,
    round_gpu,
    shared,
    when,
)
from tests.sim.frontends import samples
from tests.sim.sampling import generated
from warpsight import InputError
from warpsight.jobs.prepare import prepare
from warpsight.sim import simulation
from warpsight.sim.ir.expr import Apply, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import Hint, NanoSleep, StoreInteger, TmaStore
from warpsight.sim.ir.program import Assign, For, Jump, While
from warpsight.sim.sampling.paths import group_by_path
from warpsight.sim.sampling.trips import turning_points
from warpsight.sim.sampling.weights import weigh
from warpsight.sim.tables import Action

SMALL_GPU = {"sm_count": 8}
ARITHMETIC = ("chain", "two chains", "exp")


def loops(kinds=generated.KINDS, shapes=tuple(generated.SHAPES), most=st.integers(1, 200)):  # noqa: B008
    return st.tuples(st.sampled_from(kinds), st.sampled_from(shapes), most)


def is_in_doubt(run):
    return any("may be more than 5%" in note for note in run.notes)


def sampled_and_full(kernel, gpu_settings=SMALL_GPU):
    """These grids are so small that every SM would be simulated unasked."""
    job = prepare(kernel, {}, None, gpu_settings)
    with always_sampling():
        return job.simulate(), job.simulate(full=True)


@settings(max_examples=25)
@given(st.sampled_from([3, 8, 11, 40]), st.sampled_from([32, 128]), loops(), loops())
def test_a_sample_is_within_5_percent_or_says_why_not(blocks, threads, first, second):
    sample, full = sampled_and_full(generated.kernel(blocks, threads, first, second))
    assert is_in_doubt(sample) or sample.cycles == pytest.approx(full.cycles, rel=0.05)
    assert sample.traffic.stored == pytest.approx(full.traffic.stored, rel=0.01)


@settings(max_examples=15)
@given(st.integers(2, 8), loops(ARITHMETIC, most=st.integers(8_000, 20_000)))
def test_one_wave_of_uneven_arithmetic_is_sampled_right_and_with_no_doubt(blocks, loop):
    sample, full = sampled_and_full(generated.kernel(blocks, 32, loop))
    assert len(sample.ctas) < blocks
    assert sample.cycles == pytest.approx(full.cycles, rel=0.05)
    assert not is_in_doubt(sample)


@settings(max_examples=10)
@given(st.sampled_from(list(generated.SHAPES)[1:]), st.integers(30, 60))
def test_many_waves_of_uneven_stores_find_the_heavy_ctas(shape, blocks):
    kernel = generated.kernel(blocks, 1024, ("exp", shape, 3000), ("store", shape, 4))
    sample, full = sampled_and_full(kernel)
    assert sample.cycles == pytest.approx(full.cycles, rel=0.25)
    assert "CTAs differ in their work" in sample.notes[-1]


@settings(max_examples=12)
@given(
    st.sampled_from(generated.KINDS),
    st.sampled_from(["even", "even", "rising"]),
    st.sampled_from([(32, 1), (32, 5), (256, 1)]),
    st.sets(st.integers(0, 400), min_size=2, max_size=2),
)
def test_more_trips_never_take_less_time(kind, shape, threads_and_repeats, drawn):
    threads, repeats = threads_and_repeats
    cycles = [
        warpsight.simulate(generated.kernel(2, threads, (kind, shape, n), repeats=repeats)).cycles
        for n in sorted({*drawn, 128, 129, 132})  # the compiler unrolls up to 128
    ]
    # Warps that compete can fall into a luckier order, as they can on a real SM.
    slack = 0 if threads == 32 else 0.01
    assert (np.diff(cycles) >= -slack * np.array(cycles[1:])).all(), cycles


@pytest.mark.parametrize("trips", [128, 129, 160, 1001])
def test_a_loop_keeps_its_chain_and_the_wait_for_the_load_that_feeds_it(trips):
    kernel = generated.kernel(1, 32, ("chain", "even", trips), ("chain", "even", 0), repeats=10)
    run = warpsight.simulate(kernel, round_gpu())
    first_store = run.ops["issue"][run.ops["action"] == Action.GLOBAL_STORE].min()
    assert first_store >= 800 + 4 * trips
    if trips > 128:  # else the rows' chains overlap
        assert run.cycles == pytest.approx(10 * (800 + 4 * trips), rel=0.03)


def test_warps_share_their_scheduler_in_a_loop_of_short_trips():
    kernel = generated.kernel(1, 1024, ("two chains", "rising", 1000), repeats=3)
    assert warpsight.simulate(kernel).cycles >= 3 * 1000 * 2 * 8  # 8 warps on each scheduler


def test_a_given_array_decides_which_sm_is_last():
    sample, full = sampled_and_full(samples.ragged_with_lengths)
    assert (sample.ctas["block"][0], sample.cycles) == (1, pytest.approx(full.cycles, abs=2))


def test_a_small_grid_is_simulated_whole():
    run = warpsight.simulate(generated.kernel(100, 32, ("store", "rising", 20)))
    assert len(run.ctas) == 100 and not is_in_doubt(run)


def test_weights_count_what_each_warp_runs_through_lanes_loops_and_jumps():
    stop = when(apply("ge", Ref(1), BLOCK), Jump(0, "break"))
    count = Assign(0, Ref(1), apply("add", Ref(1), 1))
    body = (
        For(0, 0, 0, apply("mod", THREAD, 40), 1, (op(Hint),)),  # 31 trips, and 39
        Assign(0, Ref(1), 0),
        While(0, (), 1, (stop, count, op(Hint))),
        when(apply("lt", THREAD, apply("mul", BLOCK, 20)), Jump(0, "return")),
        op(Hint),
    )
    run = play(*body, ctas=5, warps=2)
    spans = np.bincount(run.ctas["block"][run.warps["cta"][run.spans["warp"]]])
    weights = weigh(program(*body, ctas=5, warps=2), round_gpu())
    assert weights.spans.tolist() == spans.tolist() == [72, 74, 75, 77, 78]


def test_work_that_cannot_be_weighed_is_a_stated_doubt():
    told = op(StoreInteger, shared(0), BLOCK)
    loop = For(0, 0, 0, Apply("read", (shared(0),)), 1, (op(NanoSleep, 100),))
    run = play(told, loop, ctas=50, full=False)
    assert "only MMAs and loads could be counted" in run.notes[-1]


def test_a_full_run_past_the_limit_is_refused_before_it_starts(monkeypatch):
    monkeypatch.setattr(simulation.Machine, "run", None)
    with pytest.raises(InputError, match="limit of 10,000,000 operations"):
        play(For(0, 0, 0, 100_000, 1, (op(Hint),)), ctas=101)


@pytest.mark.parametrize("start, stop, step", [(0, 9, 1), (1, 12, 3), (8, 0, -2)])
def test_weights_count_the_trips_that_a_loop_singles_out(start, stop, step):
    last, early = apply("eq", apply("add", Ref(1), 1), BLOCK), apply("gt", 5, Ref(1))
    inside = when(last, op(Hint)), when(early, op(Hint), op(Hint)), op(Hint)
    loop = For(0, 1, start, stop, step, inside)
    assert len(turning_points(loop)) == 2
    expected = [
        sum((i + 1 == block) + 2 * (i < 5) + 1 for i in range(start, stop, step))
        for block in range(14)
    ]
    assert weigh(program(loop, ctas=14), round_gpu()).spans.tolist() == expected


def test_a_long_loop_with_a_special_last_trip_is_weighed_without_following_each():
    trips = 10**7
    loop = For(0, 1, 0, trips, 1, (op(Hint), when(apply("eq", Ref(1), trips - 1), op(Hint))))
    assert weigh(program(loop), round_gpu()).spans.tolist() == [trips + 1]


@pytest.mark.parametrize("ctas", [8, 6000])
def test_a_cluster_is_weighed_and_grouped_by_all_of_its_ranks(ctas):
    body = on_rank(1, when(apply("eq", BLOCK, 5), op(Hint), op(Hint))), on_rank(0, op(Hint))
    grid = program(*body, ctas=ctas, cluster=2)
    assert weigh(grid, round_gpu()).spans[:4].tolist() == [1, 1, 3, 1]
    assert group_by_path(grid).others([0]) == ([2], [])


@pytest.mark.parametrize(
    "row, reduction, stores", [(0, "", 1), (0, "add", 32), (apply("mul", THREAD, 128), "", 32)]
)
def test_weights_count_the_tma_stores_that_the_model_issues(row, reduction, stores):
    store = op(TmaStore, shared(1024), 0, (0, row), reduction)
    weighed = weigh(program(store), round_gpu()).tma_stored.sum()
    assert weighed == play(store).traffic.stored == stores * TILE_BYTES
