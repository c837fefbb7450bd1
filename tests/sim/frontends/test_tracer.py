from pathlib import Path

import pytest
from tvm.script import tirx as T

import warpsight
from tests.programs import ops
from tests.sim.frontends import samples
from warpsight import InputError
from warpsight.sim.tables import Action, Cause


def line_of(comment):
    lines = Path(samples.__file__).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"# {comment}"))


def lines_of(run, chosen):
    return {run.sites[site].line for site in run.spans["site"][chosen].tolist()}


@pytest.fixture(scope="module")
def ring():
    return warpsight.simulate(samples.ring, full=True)


def test_operations_keep_their_line_through_inlining_and_lowering(ring):
    assert lines_of(ring, ring.spans["action"] == Action.TMA_LOAD) == {line_of("the copy")}
    assert lines_of(ring, ring.spans["cause"] == Cause.TMA_LOAD) == {line_of("the wait")}
    site = ring.spans["site"][ring.spans["cause"] == Cause.TMA_LOAD][0]
    assert ring.source_line(site).startswith("stages.full.wait(")


def test_copies_keep_their_tensor_tile_and_destination(ring):
    tiles = ops(ring, Action.TMA_LOAD, "tensor", "c0", "c1", "footprint")
    assert sorted(tile[:3] for tile in tiles) == [
        (0, 64 * k, 128 * row) for k in range(6) for row in range(4)
    ]
    for _, column, _, footprint in tiles:
        (written,) = ring.ranges[ring.ranges["footprint"] == footprint]
        region, slot = ring.region_at(written["low"])
        assert (region.name, slot) == ("tiles", column // 64 % 2)


def test_barriers_keep_their_names_and_roles_are_named_by_their_work(ring):
    names = {ring.barrier_name(row) for row in range(len(ring.barriers))}
    assert {"stages.full[0]", "stages.full[1]", "stages.empty[1]", "CTA barrier"} <= names
    assert ring.roles == ["loader", "compute"]


def test_a_kernel_that_was_built_earlier_still_has_names():
    run = warpsight.simulate(samples.ring())
    assert "stages[1]" in {run.barrier_name(row) for row in range(len(run.barriers))}


def test_a_symbolic_size_is_given_by_its_name_even_past_kwargs():
    def build(**others):
        @T.prim_func
        def clear(pointer: T.handle):
            rows = T.int32()
            x = T.match_buffer(pointer, [rows, 32], "float32", scope="global")
            T.device_entry()
            row = T.cta_id([rows])
            lane = T.thread_id([32])
            x[row, lane] = T.float32(0)

        return clear

    assert warpsight.simulate(build, rows=3).grid == (3, 1, 1)


def test_a_function_passes_on_the_scalars_that_it_does_not_take():
    assert warpsight.simulate(lambda: samples.bounded, n=200).grid == (4, 1, 1)
    with pytest.raises(InputError, match=r"'size'\. Did you mean 'sizes'"):
        warpsight.simulate(lambda sizes=1: samples.bounded, size=3)


def test_a_scalar_sets_the_grid_and_the_active_lanes():
    run = warpsight.simulate(samples.bounded, "h100", full=True, n=100)
    assert run.grid == (2, 1, 1)
    stores = run.spans["lanes"][run.spans["action"] == Action.GLOBAL_STORE]
    assert sorted(int(mask).bit_count() for mask in stores) == [4, 32, 32, 32]


def test_a_scalar_that_is_not_given_is_asked_for():
    with pytest.raises(InputError, match="n=VALUE"):
        warpsight.simulate(samples.bounded)


def test_control_flow_reads_the_arrays_of_a_launch():
    run = warpsight.simulate(samples.ragged_with_lengths, full=True)
    assert sorted(offset // 128 for (offset,) in ops(run, Action.GLOBAL_STORE, "offset")) == [
        *(0, 8, 9, 10, 11, 12, 16, 17)
    ]


def test_a_loop_over_unknown_data_says_what_it_needs():
    with pytest.raises(InputError, match=rf"samples.py:{line_of('the loop')} .*lengths=FILE.npy"):
        warpsight.simulate(samples.ragged)


def test_a_branch_on_data_follows_the_policy():
    skipped = warpsight.simulate(samples.clipped)
    assert lines_of(skipped, skipped.spans["action"] == Action.BRANCH_SKIPPED) == {
        line_of("the branch")
    }
    assert not ops(skipped, Action.GLOBAL_STORE, "offset")
    taken = warpsight.simulate(samples.clipped, branches=lambda *where: True)
    assert ops(taken, Action.GLOBAL_STORE, "offset") == [(0,)]


def test_integers_wrap_pack_and_shuffle_as_on_the_chip():
    assert ops(warpsight.simulate(samples.wrapping), Action.GLOBAL_STORE, "offset") == [(255 - 7,)]


@pytest.mark.parametrize(
    ("kernel", "name", "comment"),
    [
        (samples.unmodelled, "grid_sync", "the unknown call"),
        (samples.unmodelled_ptx, "discard.global.L2", "the unknown instruction"),
    ],
)
def test_an_unknown_operation_is_named_with_its_line(kernel, name, comment):
    with pytest.raises(InputError, match=rf"{name} at .*samples.py:{line_of(comment)}"):
        warpsight.simulate(kernel)


def test_a_lite_kernel_keeps_its_roles_and_names():
    run = warpsight.simulate(samples.lite_described)
    assert run.roles == ["fetcher", "watcher"]
    (wait,) = run.spans[run.spans["cause"] == Cause.TMA_LOAD]
    assert run.barrier_name(wait["barrier"]) == "landed"
    assert run.sites[wait["site"]].line == line_of("the lite wait")
    assert ops(run, Action.TMA_LOAD, "offset", "bytes") == [(32 * 256 + 128, 4096)]


def test_a_tensor_map_that_is_not_described_is_asked_for():
    with pytest.raises(InputError, match=r"'source'.*tensor_maps="):
        warpsight.simulate(samples.lite)
