"""Sizes and alignments that the hardware demands."""

import pytest
from msgspec.structs import replace

from tests.findings import FIRST, INIT_FENCE, SYNC, arrive, check, each_thread, found, wait
from tests.programs import MAPS, TILE_BYTES, init, load_tile, one_lane, op, shared
from warpsight.sim.ir.ops import BulkLoad, Load


def loading(copy, size=TILE_BYTES):
    return init(0, 1), INIT_FENCE, SYNC, one_lane(arrive(0, size=size), copy), wait(0, 0)


def bulk(to=1024, source=0, size=256):
    return loading(op(BulkLoad, shared(to), shared(0), 0, FIRST + source, size, line=3), size)


def test_aligned_copies_pass():
    assert found(*bulk()) == found(*loading(load_tile(1024, 0, k=8))) == []


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (bulk(to=1032), "byte 1,032 of shared memory, which must be a multiple of 16"),
        (bulk(source=4), "byte 4 of its tensor"),
        (bulk(size=200), "copies 200 bytes"),
        (loading(load_tile(1088, 0, line=3)), "must be a multiple of 128"),
        (loading(load_tile(1024, 0, k=4, line=3)), "starts at element 4 of a row"),
        ([op(Load, 16, (each_thread(FIRST, 8),), "global", line=3)], "must be a multiple of 16"),
    ],
)
def test_alignment(body, words):
    first = check(*body).findings[0]
    assert (first.severity, first.code, first.line) == ("error", "alignment", 3)
    assert words in first.message


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"strides": (8200,)}, "a stride of 8,200 bytes"),
        ({"box": (16, 512)}, "each side must be from 1 to 256"),
        ({"box": (128, 64)}, "its swizzle allows 128"),
        ({"offset": 8}, "starts at byte 8"),
    ],
)
def test_a_tensor_map_that_the_driver_would_refuse(change, words):
    body = loading(load_tile(1024, 0, line=3))
    first = check(*body, maps=[replace(MAPS[0], **change)]).findings[0]
    assert (first.code, first.line) == ("tensor-map", 3)
    assert words in first.message


def test_a_cluster_has_at_most_sixteen_ctas():
    assert found(SYNC, ctas=32, cluster=8) == []
    assert [code for _, code, _ in found(SYNC, ctas=32, cluster=32)] == ["launch-limit"]
