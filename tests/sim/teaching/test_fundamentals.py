"""The lessons' numbers, against worked cases, TVM's layouts and the runs of real kernels."""

import itertools

import numpy as np
import pytest

import warpsight
from warpsight.sim.gpu import load_gpu
from warpsight.sim.teaching import attention, banks, hierarchy, layouts, pipeline, traffic, waves
from warpsight.sim.teaching.coalescing import fetch
from warpsight.sim.teaching.divergence import lane_use, split_warps
from warpsight.sim.teaching.evidence import asked_by_tma

B200 = load_gpu("b200")


@pytest.mark.parametrize(
    ("threads", "condition", "passes", "use"),
    [
        (64, "even", [2, 2], 0.5),
        (96, "first-48", [1, 2, 1], 0.75),
        (96, "first-64", [1, 1, 1], 1),
        (48, "first-48", [1, 1], 0.75),
    ],
)
def test_only_a_warp_that_disagrees_runs_both_sides(threads, condition, passes, use):
    splits = split_warps(threads, condition)
    assert ([split.passes for split in splits], lane_use(splits)) == (passes, use)


@pytest.mark.parametrize("source", ["L2", "HBM"])
def test_throughput_grows_with_the_loads_in_flight_up_to_the_bandwidth(source):
    uncrowded = B200.with_values({"l2_crowding": 0, "hbm_crowding": 0})
    one, two, many = (hierarchy.stream(uncrowded, source, count) for count in (1, 2, 12))
    assert hierarchy.stream(B200, source, 2).rate < two.rate
    assert one.latency >= B200[f"{source.lower()}_latency"]
    assert two.rate == pytest.approx(2 * one.rate, rel=0.01)
    assert many.rate == pytest.approx(many.peak, rel=0.02)
    assert {load.slot for load in two.loads} == {0, 1}


def test_only_blackwell_has_tmem():
    names = ([level.name for level in hierarchy.levels(load_gpu(g))] for g in ("b200", "h100"))
    assert [each[2] for each in names] == ["TMEM", "L2"]


@pytest.mark.parametrize(
    ("stride", "offset", "sectors", "bursts", "lines", "used"),
    [
        (1, 0, 4, 2, 1, 1),
        (1, 1, 5, 3, 2, 0.8),
        (1, 40, 4, 3, 2, 1),
        (2, 0, 8, 4, 2, 0.5),
        (16, 0, 32, 32, 16, 0.125),
        (0, 9, 1, 1, 1, 0.125),
    ],
)
def test_stride_and_alignment(stride, offset, sectors, bursts, lines, used):
    found = fetch(stride, offset)
    assert [len(found.touched(size)) for size in (32, 64, 128)] == [sectors, bursts, lines]
    assert found.used == used
    assert found.sectors == sorted({address // 32 * 32 for address in found.addresses})


def test_only_padding_and_the_widest_swizzle_suit_both_rows_and_columns():
    passes = {
        layout: tuple(banks.read(layout, column, 2).passes for column in (True, False))
        for layout in banks.LAYOUTS
    }
    assert list(passes.values()) == [(8, 1), (1, 1), (1, 4), (1, 2), (1, 1)]


def evaluate(layout, row, column, shape):
    from tvm.sym import Analyzer

    place = layout.apply(row, column, shape=list(shape))
    return {axis: int(Analyzer().simplify(value)) for axis, value in place.items()}


@pytest.mark.parametrize(("mode", "name"), list(enumerate(banks.SWIZZLES, 1)))
def test_the_swizzles_are_tvms(mode, name):
    from tvm.backend.cuda.tile_primitive.tma_utils import mma_shared_layout

    theirs = mma_shared_layout("float16", mode, (8, 64))
    for row, chunk in itertools.product(range(8), repeat=2):
        assert banks.address(name, row, chunk) == 2 * evaluate(theirs, row, 8 * chunk, (8, 64))["m"]


def test_the_layouts_are_tvms():
    from tvm.tirx.layout import S, TileLayout, tcgen05_atom_layout, tmem_datapath_layout

    tiled = TileLayout(S[8, 8]).tile(TileLayout(S[2, 2]), [2, 2], [8, 8])
    theirs = {
        "row-major": (TileLayout(S[16, 16]), (16, 16)),
        "tiled": (tiled, (16, 16)),
        "registers": (tcgen05_atom_layout("16x256b", (64, 16), "float32"), (64, 16)),
        "TMEM": (tmem_datapath_layout("D", 128, 16), (128, 16)),
    }
    for name, ours in layouts.LAYOUTS.items():
        layout, shape = theirs[name]
        for row, column in itertools.product(range(layouts.SIDE), repeat=2):
            place = evaluate(layout, row, column, shape)
            assert place.pop("wid_in_wg", 0) == 0
            assert ours.place(row, column) == place, name


def test_tiled_traffic_is_what_a_real_gemm_loads():
    run = warpsight.simulate("gemm-step7")
    assert traffic.gemm_loads(4096, 4096, 4096, 128, "fp16") == asked_by_tma(run)
    assert traffic.gemm_loads(2, 3, 5, 1, "fp32") == 2 * 3 * (5 + 5) * 4


def test_recomputation_keeps_linear_memory_while_traffic_stays_quadratic():
    def growth(size):
        return size(32768) / size(16384)

    for kernels in (traffic.standard_attention, traffic.fused_attention):
        moved = growth(lambda n, of=kernels: sum(each.size for each in of(n, "fp16")))
        assert moved == pytest.approx(4, rel=0.01)
    assert growth(lambda n: traffic.kept_for_backward(n, "fp16", True)) == 2
    assert growth(lambda n: traffic.kept_for_backward(n, "fp16", False)) == 4


def test_batch_and_precision_move_a_gemm_along_the_roofline():
    small, large = (traffic.best_gemm(B200, batch, 4096, 4096, "fp16") for batch in (1, 4096))
    narrow = traffic.best_gemm(B200, 4096, 4096, 4096, "fp8")
    assert small.lowest.memory == "HBM"
    assert small.lowest.intensity == pytest.approx(1, rel=0.001)
    assert large.lowest is None
    assert large.roofs[-1].intensity == pytest.approx(4096 / 3)
    assert narrow.roofs[-1].intensity == pytest.approx(2 * 4096 / 3)
    assert narrow.peak_tflops == pytest.approx(2 * small.peak_tflops)


@pytest.mark.parametrize(("size", "tiles", "time"), [(1792, 98, 1), (1793, 120, 2)])
@pytest.mark.parametrize("schedule", [waves.static_schedule, waves.clc_schedule])
def test_one_more_row_costs_a_wave(size, tiles, time, schedule):
    assert np.prod(waves.tile_grid(size)) == tiles
    plan = schedule(waves.durations(tiles, uneven=False), 108)
    assert plan.end.max() == time
    assert waves.sm_use(plan, 108) == tiles / 108 / time


def test_clc_evens_out_uneven_tiles():
    times = np.array([3.0, 1, 3, 1])
    assert waves.static_schedule(times, 2).end.tolist() == [3, 1, 6, 2]
    assert waves.clc_schedule(times, 2).end.tolist() == [3, 1, 4, 4]


@pytest.mark.parametrize(("stages", "use"), [(1, 0.25), (2, 0.5), (4, 1), (5, 1)])
def test_each_stage_adds_its_share_until_the_latency_is_hidden(stages, use):
    steps = pipeline.run_ring(stages, latency=300, work=100, count=40)
    assert 20 * 100 / (steps[39].freed - steps[19].freed) == use
    assert pipeline.steady_use(stages, latency=300, work=100) == use


@pytest.mark.parametrize("causal", [False, True])
def test_the_sentence_is_attended_as_the_kernels_reference_does_it(causal):
    import torch

    from warpsight.kernels import references

    vectors = torch.tensor(list(attention.WORDS.values()), dtype=torch.float64)
    q, k, v = vectors.transpose(0, 1)[:, None, :, None]
    expected = references.attention(q, k, v, causal=causal)[0, :, 0].numpy()
    assert attention.attend(causal).outputs == pytest.approx(expected)
