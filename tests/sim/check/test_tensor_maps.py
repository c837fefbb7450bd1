"""Tensor maps that a kernel changes: what TMA then copies, and the fences that it needs."""

import pytest
from msgspec.structs import replace

from tests.findings import FIRST, INIT_FENCE, SECOND, SYNC, arrive, check, each_thread, found, wait
from tests.programs import (
    BLOCK,
    MAPS,
    TENSORS,
    TILE_BYTES,
    init,
    on_warp,
    one_lane,
    op,
    play,
    shared,
)
from tests.programs import ops as rows
from warpsight import InputError
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import PARAMETER_MAPS
from warpsight.sim.ir.operators import apply
from warpsight.sim.launch import Tensor
from warpsight.sim.tables import Action

WITH_SLOTS = {"tensors": TENSORS | {"slots": Tensor((), "uint8")}}
SLOT = apply("add", SECOND, apply("mul", BLOCK, 128))
FENCE = "fence.proxy.tensormap::generic"


def set_field(field, value, dimension=0, at=SLOT):
    return one_lane(op(ops.TensorMapReplace, at, field, dimension, value, line=2))


def copy(at=SLOT):
    return one_lane(op(ops.TensorMapCopied, at, PARAMETER_MAPS[0]))


def release(scope="gpu"):
    return op(ops.TensorMapRelease, spelling=f"{FENCE}.release.{scope}")


def acquire(at=SLOT):
    return op(ops.TensorMapAcquire, at, spelling=f"{FENCE}.acquire.gpu")


def load(parity=0, at=SLOT):
    tma = op(ops.TmaLoad, shared(1024), shared(0), 0, 1, apply("map_at", at), (0, 0), line=3)
    return one_lane(arrive(0, size=TILE_BYTES), tma), wait(0, parity)


START = on_warp(0, init(0, 1), INIT_FENCE), SYNC
EDIT = copy(), set_field("global_dim", 1000, 1)
ERROR = [("error", "tensormap-fence", 3)]


def faults(*body, **fields):
    return found(*START, *body, **WITH_SLOTS | fields, but=("unwritten-output",))


@pytest.mark.parametrize("full", [True, False])
def test_each_cta_copies_from_where_its_own_map_points(full):
    rows_on = apply("add", FIRST, apply("mul", BLOCK, 128 * 8192))
    body = *START, copy(), set_field("global_address", rows_on), *load()
    run = play(*body, ctas=3, full=full, maps=list(MAPS), **WITH_SLOTS)
    copies = rows(run, Action.TMA_LOAD, "map", "offset")
    assert len(copies) == (3 if full else 1)
    assert all(run.maps[number] == replace(MAPS[0], offset=offset) for number, offset in copies)
    assert sorted(each.offset for each in run.maps) == [0, 1 << 20, 2 << 20]


def test_a_sample_is_not_taken_if_one_warp_changes_the_map_of_another():
    body = *START, on_warp(0, *EDIT), SYNC, on_warp(1, *load())
    run = play(*body, ctas=2, warps=2, full=False, maps=list(MAPS), **WITH_SLOTS)
    assert [run.maps[number].dims for (number,) in rows(run, Action.TMA_LOAD, "map")] == [
        (4096, 1000)
    ] * 2


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ((*EDIT, release(), acquire(), *load()), []),
        ((*EDIT, release("cta"), acquire(), *load()), []),
        ((*EDIT, *load()), ERROR),
        ((*EDIT, release(), *load()), ERROR),
        ((*EDIT, acquire(), *load()), ERROR),
        ((*EDIT, acquire(), release(), *load()), ERROR),
        ((release(), *EDIT, acquire(), *load()), ERROR),
        ((*EDIT, release(), acquire(SECOND + 1024), *load()), ERROR),
        ((*EDIT, release(), acquire(), *load(), EDIT[1], *load(1)), ERROR),
    ],
)
def test_a_changed_map_needs_a_release_and_then_an_acquire(body, expected):
    assert faults(*body, maps=list(MAPS)) == expected


def test_another_warp_must_acquire_after_the_barrier():
    editor, fields = on_warp(0, *EDIT, release()), {"warps": 2, "maps": list(MAPS)}
    assert faults(editor, SYNC, on_warp(1, acquire(), *load()), **fields) == []
    assert faults(editor, on_warp(1, acquire()), SYNC, on_warp(1, *load()), **fields) == ERROR


def test_cp_fenceproxy_is_the_release():
    spelling = "tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu"
    edit = op(ops.Store, 4, (each_thread(shared(128), 4),), "shared"), op(ops.WarpSync)
    edit += copy(shared(128)), set_field("global_dim", 1000, 1, shared(128))
    edit += (op(ops.TensorMapCpFenceProxy, SLOT, shared(128), spelling=spelling),)
    assert faults(*edit, acquire(), *load(), maps=list(MAPS)) == []
    assert faults(*edit, *load(), maps=list(MAPS)) == ERROR
    assert faults(*edit, *load(at=shared(128)), maps=list(MAPS))[0][:2] == ("error", "tensor-map")


def test_a_map_from_before_the_launch_should_be_acquired():
    stored = {"maps_in_memory": {SECOND: MAPS[0]}}
    assert faults(acquire(), *load(), **stored) == []
    assert faults(*load(), **stored) == [("warning", "tensormap-fence", 3)]


def test_ctas_with_a_map_each_take_one_path_and_need_not_fill_their_slots():
    tensors = TENSORS | {"slots": Tensor((100, 128), "uint8")}
    body = *START, *EDIT, release(), acquire(), *load()
    run = check(*body, ctas=50, maps=list(MAPS), tensors=tensors)
    assert run.findings == run.coverage.gaps == [] and run.coverage.checked < 5


def test_two_ctas_that_change_one_map_race():
    """They are not among the CTAs that the check runs."""
    at = apply("select", apply("eq", BLOCK, 20), SECOND + 128 * 21, SLOT)
    edit = copy(at), set_field("global_dim", 8, at=at), release(), acquire(at)
    store = one_lane(
        op(ops.TmaStore, shared(1024), apply("map_at", at), (0, apply("mul", BLOCK, 128)))
    )
    findings = faults(
        *edit, store, op(ops.BulkCommit), op(ops.BulkWait, 0), ctas=30, maps=list(MAPS)
    )
    assert ("warning", "global-race", 2) in findings


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ((), "a tensor map at byte 0 of slots, and Warpsight knows of none there"),
        (EDIT[1:], "has no global_address"),
        ((copy(), set_field("global_address", 4096)), "lies in none of the launch's tensors"),
        ((copy(), set_field("element_stride", 2)), "has 2 as its element_stride"),
    ],
)
def test_a_map_that_is_not_known_is_refused(edit, message):
    with pytest.raises(InputError, match=message):
        play(*START, *edit, *load(), **WITH_SLOTS)


def test_a_hang_before_a_map_is_made_is_reported_as_a_hang():
    run = play(*START, wait(0, 0), *EDIT, *load(), **WITH_SLOTS)
    assert [each.code for each in run.findings] == ["hang"]


def test_an_empty_map_is_a_fault():
    run = play(*START, copy(), set_field("global_dim", 0, 1), *load(), **WITH_SLOTS)
    assert [each.code for each in run.findings] == ["tensor-map"]


@pytest.mark.parametrize(("reduction", "copies"), [("", 1), ("add", 32)])
def test_lanes_that_ask_for_the_same_store_share_it_unless_it_adds(reduction, copies):
    run = play(op(ops.TmaStore, shared(1024), 0, (0, 0), reduction))
    assert len(rows(run, Action.TMA_STORE, "bytes")) == copies
