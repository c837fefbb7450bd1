"""The sizes and alignments that copies, accesses, barriers and tensor maps must have."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

from warpsight.sim.analysis.wording import finding_at
from warpsight.sim.check.names import called
from warpsight.sim.check.trace import Trace
from warpsight.sim.dtypes import bits_of
from warpsight.sim.engine.lanes import Pattern, active, in_lane, parts_of
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import OFFSET_MASK, RANK_SHIFT, TENSOR_SHIFT
from warpsight.sim.launch import TensorMap
from warpsight.sim.run import Finding, Run

CHUNK = 16  # bytes; what TMA moves comes in these
BOX_ALIGNMENT, BARRIER_ALIGNMENT = 128, 8  # in shared memory
MAX_BOX, MAX_RANK, MAX_STRIDE, MAX_DIM = 256, 5, 1 << 40, 1 << 32
MAX_COUNT = (1 << 20) - 1  # of an mbarrier's arrivals, and of its bytes
_CHECKED = (ops.Copy, ops.Access, ops.CoherentLoad, ops.MbarrierInit, ops.MbarrierArrive)


def alignment_faults(run: Run, trace: Trace) -> Iterator[Finding]:
    for of_site in trace.at_each_site(*_CHECKED):
        for op, _, lanes, span in of_site:
            if fault := next(_faults(run, op, lanes), None):
                yield finding_at(run, "alignment", span, f"The {called(run, op, span)} {fault}.")
                break
    for number, described in enumerate(run.maps):
        users = (e for e in trace.of(ops.TmaLoad, ops.TmaStore) if e.op.tensor_map == number)
        if (fault := next(_map_faults(described), None)) and (user := next(users, None)):
            message = f"The tensor map of {described.tensor} cannot be made: {fault}."
            yield finding_at(run, "tensor-map", user.span, message)


def _faults(run: Run, op: Any, lanes: int) -> Iterator[str]:
    kind = type(op)  # narrowing `op` itself would hide that its operands are numbers by now
    if op.per_lane:
        lanes &= (1 << 8 * getattr(op, "matrices", 4)) - 1
        for name in {*op.reads, *op.writes} - {""}:
            for base, pattern in map(parts_of, op.operand(name)):
                if (offset := _misfit(base % op.width, pattern, lanes, op.width)) is not None:
                    yield from _unaligned(base + offset, op.width)
        if kind is ops.StAsync:
            pairs = ((to, op.barrier) for to in op.addresses)
            apart = (in_lane(a, i) ^ in_lane(b, i) for a, b in pairs for i in active(lanes))
            if any(bits >> RANK_SHIFT for bits in apart):
                yield "reports to a barrier that is not in the CTA to which it stores"
    elif kind is ops.MbarrierInit:
        yield from _unaligned(op.barrier, BARRIER_ALIGNMENT)
        if not 0 < op.count <= MAX_COUNT:
            yield f"expects {op.count:,} arrivals, and a barrier counts from 1 to {MAX_COUNT:,}"
    elif issubclass(kind, ops.MbarrierArrive):
        if not 0 <= op.size <= MAX_COUNT:
            yield f"expects {op.size:,} bytes, and a barrier counts up to {MAX_COUNT:,}"
    elif kind in (ops.TmaLoad, ops.TmaStore):
        yield from _box_faults(run.maps[op.tensor_map], op)
    elif kind is not ops.TmaPrefetch:
        if op.size % CHUNK:
            yield f"copies {op.size:,} bytes, and a bulk copy's size must be a multiple of {CHUNK}"
        yield from _unaligned(op.to, CHUNK)
        yield from _unaligned(op.source, CHUNK)
    if issubclass(kind, ops.Copy) and op.signals and not getattr(op, "multicast", 0):
        apart = (op.to ^ op.barrier) >> RANK_SHIFT
        if apart >= getattr(op, "cta_group", 1):
            yield "reports to a barrier that is not in the CTA to which it copies"


@lru_cache(1 << 12)
def _misfit(start: int, pattern: Pattern, lanes: int, width: int) -> int | None:
    """The offset of a lane whose address is no multiple of `width`."""
    offsets = (pattern.offsets[lane] for lane in active(lanes))
    return next((offset for offset in offsets if (start + offset) % width), None)


def _unaligned(address: int, alignment: int) -> Iterator[str]:
    if address % alignment:
        place = f"byte {address & OFFSET_MASK:,} of shared memory"
        if address >> TENSOR_SHIFT:
            place = f"byte {address % (1 << TENSOR_SHIFT):,} of its tensor"
        yield f"starts at {place}, which must be a multiple of {alignment}"


def _box_faults(described: TensorMap, op: Any) -> Iterator[str]:
    stores = isinstance(op, ops.TmaStore)
    yield from _unaligned(op.source if stores else op.to, BOX_ALIGNMENT)
    if op.four_rows:
        if described.box[1:] != (1,):
            yield (
                f"copies four separate rows, so its map needs two dimensions and a box of one row, "
                f"and the box is {list(described.box[::-1])}"
            )
    elif len(op.coordinates) != len(described.dims):
        yield f"gives {len(op.coordinates)} coordinates to a map of rank {len(described.dims)}"
    if op.coordinates[0] * bits_of(described.dtype) % (8 * CHUNK):
        yield (
            f"starts at element {op.coordinates[0]:,} of a row, and a box must start at a multiple "
            f"of {CHUNK} bytes"
        )
    for corner in ops.corners_of(op.coordinates, op.four_rows) if stores else ():
        if min(corner) < 0:
            yield f"starts at {list(corner[::-1])}, and a store must not start below 0"


def _map_faults(described: TensorMap) -> Iterator[str]:
    """The rules of cuTensorMapEncodeTiled."""
    row = described.box[0] * bits_of(described.dtype) // 8
    if len(described.dims) > MAX_RANK:
        yield f"it has {len(described.dims)} dimensions, and the most is {MAX_RANK}"
    if not all(0 < size <= MAX_DIM for size in described.dims):
        yield f"it has the sizes {list(described.dims[::-1])}, and each must be from 1 to 2³²"
    if not all(0 < size <= MAX_BOX for size in described.box):
        yield f"its box is {list(described.box[::-1])}, and each side must be from 1 to {MAX_BOX}"
    if described.offset % CHUNK:
        yield f"it starts at byte {described.offset:,}, which must be a multiple of {CHUNK}"
    for stride in described.strides:
        if stride % CHUNK or not 0 <= stride < MAX_STRIDE:
            yield f"it has a stride of {stride:,} bytes, which must be a multiple of {CHUNK}"
    if row % CHUNK:
        yield f"a row of its box has {row} bytes, which must be a multiple of {CHUNK}"
    if described.swizzle and row > (width := described.swizzle_bytes):
        yield f"a row of its box has {row} bytes, and its swizzle allows {width}"
