"""The rules of TMEM and tcgen05, each beside its corrected twin."""

from msgspec.structs import replace

from tests.findings import CLUSTER_SYNC, INIT_FENCE, PAIR, SYNC, arrive, check, found, wait
from tests.programs import (
    MAPS,
    TILE_BYTES,
    init,
    load_tile,
    mma,
    on_rank,
    on_warp,
    one_lane,
    op,
    shared,
)
from warpsight.sim.ir.ops import (
    Tcgen05Alloc,
    Tcgen05Commit,
    Tcgen05Dealloc,
    Tcgen05FenceAfter,
    Tcgen05FenceBefore,
    Tcgen05Ld,
    Tcgen05Relinquish,
    Tcgen05St,
    Tcgen05WaitLd,
    Tcgen05WaitSt,
)

BEFORE, AFTER = op(Tcgen05FenceBefore), op(Tcgen05FenceAfter)
ALLOC, FREE = op(Tcgen05Alloc, shared(0), 256), op(Tcgen05Dealloc, 0, 256)
WRITE, WRITTEN = op(Tcgen05St, 32, 8, (0,), line=2), op(Tcgen05WaitSt)
READ = op(Tcgen05Ld, 32, 8, (0,), line=3), op(Tcgen05WaitLd)
LOAD = one_lane(arrive(8, size=TILE_BYTES), load_tile(1024, 8)), wait(8, 0)


def allocated(*body):
    set_up = on_warp(0, ALLOC, init(8, 1), init(16, 1), INIT_FENCE), BEFORE, SYNC, AFTER
    return (*set_up, *body, BEFORE, SYNC, AFTER, on_warp(0, FREE))


def multiply(accumulate, line=1, **form):
    return replace(mma(b=1024, **form), accumulate=(accumulate,), site=line)


def multiplied(*mmas):
    return *LOAD, AFTER, one_lane(*mmas, op(Tcgen05Commit, shared(16), 0)), wait(16, 0), AFTER


def test_a_warp_reaches_only_its_own_lanes():
    def write(first_lane):
        return on_warp(1, op(Tcgen05St, 32, 8, (first_lane << 16,), line=3), WRITTEN)

    assert found(*allocated(write(32)), warps=2) == []
    assert found(*allocated(write(64)), warps=2) == [("error", "tmem-lanes", 3)]


def test_an_aligned_instruction_needs_the_whole_warp():
    assert found(*allocated(WRITE, WRITTEN, *READ)) == []
    assert found(*allocated(WRITE, WRITTEN, one_lane(READ[0]), READ[1])) == [
        ("error", "partial-warp", 3)
    ]


def test_a_store_needs_its_wait():
    assert found(*allocated(WRITE, *READ, WRITTEN)) == [("error", "tmem-wait", 2)]


def test_no_allocation_after_relinquishing():
    give_up, alloc = op(Tcgen05Relinquish), replace(ALLOC, site=3)
    assert found(alloc, give_up, FREE) == []
    assert found(give_up, alloc, FREE) == [("error", "tmem-alloc", 3)]


def test_tmem_allocated_twice_is_named_before_the_hang():
    everything = op(Tcgen05Alloc, shared(0), 512, line=3)
    first = check(on_warp(0, everything), on_warp(1, everything), SYNC, warps=2).findings[0]
    assert first.line == 3
    assert "TMEM columns" in first.message
    assert "parity" not in first.message


def test_a_handover_needs_a_fence_on_each_side_of_the_barrier():
    def handed_over(before, after):
        writer = on_warp(0, WRITE, WRITTEN, *before, one_lane(arrive(16, line=4)))
        return found(*allocated(writer, on_warp(4, wait(16, 0), *after, *READ)), warps=5)

    assert handed_over([BEFORE], [AFTER]) == []
    assert handed_over([], [AFTER]) == [("warning", "fence-before-sync", 4)]
    assert handed_over([BEFORE], []) == [("warning", "fence-after-sync", 3)]


def test_only_mmas_of_one_shape_and_accumulator_are_kept_in_order():
    assert found(*allocated(*multiplied(multiply(0), multiply(1)))) == []
    narrower = multiply(1, line=3, n=64)
    assert found(*allocated(*multiplied(multiply(0), narrower))) == [("warning", "mma-order", 3)]


def test_the_first_mma_must_not_accumulate():
    assert found(*allocated(*multiplied(multiply(1, line=3)))) == [("error", "uninitialized", 3)]
    assert found(*allocated(*READ)) == [("error", "uninitialized", 3)]


def test_the_scales_of_an_mma_are_among_what_it_reads():
    scaled = replace(multiply(0, line=3), scales=(128, 136))
    scales = op(Tcgen05St, 32, 16, (128,), line=2)

    def with_scales(*ending):
        body = scales, *ending, SYNC, on_warp(0, *multiplied(scaled))
        return found(*allocated(*body), warps=4)

    assert with_scales(WRITTEN, BEFORE) == []
    assert with_scales(BEFORE) == [("error", "tmem-wait", 2)]


def test_a_tile_is_read_with_the_swizzle_that_wrote_it():
    body = allocated(*multiplied(multiply(0, line=3)))
    narrow = replace(MAPS[0], box=(32, 256), swizzle=2)
    assert found(*body, maps=[narrow]) == [("error", "swizzle", 3)]


def of_pair(instruction, line=1):
    return replace(instruction, spelling="tcgen05.cta_group::2", site=line)


def test_a_kernel_has_one_cta_group():
    assert found(of_pair(ALLOC), *CLUSTER_SYNC, of_pair(FREE), **PAIR) == []
    mixed = of_pair(ALLOC), of_pair(op(Tcgen05Relinquish)), *CLUSTER_SYNC, replace(FREE, site=3)
    assert found(*mixed, **PAIR)[0] == ("error", "cta-pair", 3)


def test_a_pair_frees_its_tmem_together():
    early, late = on_rank(0, of_pair(FREE, 3)), on_rank(1, of_pair(FREE))
    assert found(of_pair(ALLOC), early, *CLUSTER_SYNC, late, **PAIR)[0] == ("error", "cta-pair", 3)
    used = of_pair(ALLOC), *CLUSTER_SYNC, WRITE, WRITTEN, BEFORE
    assert found(*used, *CLUSTER_SYNC, AFTER, of_pair(FREE), **PAIR) == []
    assert found(*used, of_pair(FREE, 3), **PAIR) == [("warning", "cta-pair", 3)]
