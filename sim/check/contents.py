"""Reads of shared memory or TMEM that nobody wrote, or that was written in another layout."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from warpsight.sim.analysis.wording import finding, memory_name
from warpsight.sim.check.accesses import Access, Piece
from warpsight.sim.check.names import called
from warpsight.sim.check.order import Order
from warpsight.sim.hardware.descriptors import layout_of
from warpsight.sim.ir import ops
from warpsight.sim.launch import Swizzle
from warpsight.sim.rules import Severity
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import Space


def _memory(order: Order, access: Access) -> tuple[int, Space]:
    """The row of its CTA, and the space."""
    return order.threads.cluster[order.warp[access.span]] + access.piece.rank, access.piece.space


def _name(run: Run, piece: Piece) -> str:
    return memory_name(run, piece.rank, piece.space, *piece.shared_with(piece) or (0, 0))


def uninitialized_reads(
    run: Run, order: Order, accesses: list[Access], guessed: bool
) -> Iterator[Finding]:
    """`guessed` says that branches on data were decided blindly, and may have skipped a write."""
    written: dict[tuple[int, Space], int] = defaultdict(int)
    settled: set[tuple[int, Piece]] = set()  # by CTA: nothing in these is unwritten
    blamed: dict[int, Severity] = {}
    for position, access in enumerate(accesses):
        op, piece, memory = order.op[access.span], access.piece, _memory(order, access)
        if isinstance(op, ops.Tcgen05Alloc | ops.Tcgen05Dealloc) and piece.space == Space.TMEM:
            written[memory] &= ~piece.mask
            settled.clear()
            continue
        if (memory[0], piece) in settled:
            continue
        adds = isinstance(op, ops.Atomic) or (isinstance(op, ops.Tcgen05Mma) and op.accumulate[0])
        missing = piece.mask & ~written[memory] if adds or not piece.writes else 0
        if piece.writes:
            written[memory] |= piece.mask
        if piece.writes or not missing:
            settled.add((memory[0], piece))
        if missing and getattr(op, "hoisted", False):
            missing &= ~_stored_next(order, accesses, position)
        # Working kernels read padding along with a tile, and leave it out of their results.
        severity: Severity = "error" if missing == piece.mask and not guessed else "warning"
        if missing and blamed.get(op.site) not in ("error", severity):
            blamed[op.site] = severity
            yield _uninitialized(run, op, access, piece.part(missing), severity)


def _stored_next(order: Order, accesses: list[Access], position: int) -> int:
    """What the warp's stores write that the compiler has moved a load ahead of."""
    warp, stored = order.warp[accesses[position].span], 0
    for later in range(position + 1, len(accesses)):
        span, _, piece, _ = accesses[later]
        if order.warp[span] == warp:
            if not isinstance(order.op[span], ops.PlainAccess) or (stored and not piece.writes):
                break
            stored |= piece.mask if piece.writes else 0
    return stored


def _uninitialized(run: Run, op: Any, access: Access, part: Piece, severity: Severity) -> Finding:
    place, verb = _name(run, part), "adds to" if part.writes else "reads"
    some = "" if part.bits == access.piece.bits else ", among others,"
    message = f"The {called(run, op, access.span)} {verb}{some} {place}, which nothing has written."
    if part.writes and part.space == Space.TMEM:
        message += " The first MMA into an accumulator must not accumulate."
    elif severity == "warning":
        message += " That is harmless only if those values never reach the result."
    return finding(run, "uninitialized", op.site, message, severity, (access.span,), place)


class _Boxes:
    """The boxes that TMA has loaded into one CTA."""

    def __init__(self) -> None:
        # Each one's swizzle, its load, and the bytes that nothing has overwritten since.
        self.loaded: dict[Piece, tuple[Swizzle, int, int]] = {}
        self.settled: set[tuple[int, Piece]] = set()  # sites and pieces that would change nothing

    def near(self, piece: Piece) -> list[Piece]:
        return [box for box in self.loaded if box.low < piece.high and piece.low < box.high]

    def write(self, access: Access, swizzle: Swizzle | None) -> None:
        piece = access.piece
        for box in self.near(piece):
            old, span, left = self.loaded[box]
            if left & piece.mask:
                self.loaded[box] = old, span, left & ~piece.mask
                self.settled.clear()
        if swizzle:
            self.loaded[piece] = swizzle, access.span, piece.mask
            self.settled.clear()


def swizzle_faults(run: Run, order: Order, accesses: list[Access]) -> Iterator[Finding]:
    """Only a tensor map and a descriptor state their swizzle. What threads write may have any."""
    of_cta: dict[tuple[int, Space], _Boxes] = defaultdict(_Boxes)
    for access in accesses if run.maps else ():
        op, piece, boxes = order.op[access.span], access.piece, of_cta[_memory(order, access)]
        if piece.space != Space.SHARED or (op.site, piece) in boxes.settled:
            continue
        if piece.writes:
            boxes.write(access, _of_map(run, op) if isinstance(op, ops.TmaLoad) else None)
        elif op.proxy == "async":
            for written, load, left in map(boxes.loaded.__getitem__, boxes.near(piece)):
                if (wanted := _read_with(run, op, left & piece.mask)) not in (None, written):
                    place = _name(run, piece.part(left))
                    message = (
                        f"The {called(run, order.op[load], load)} writes {place} with "
                        f"{written}, and the {called(run, op, access.span)} reads it with "
                        f"{wanted}. Give the tensor map and the reader the same layout."
                    )
                    # A tensor that is already swizzled in global memory is copied as it is.
                    severity: Severity = "warning" if written == Swizzle() else "error"
                    spans = load, access.span
                    yield finding(run, "swizzle", op.site, message, severity, spans, place)
        boxes.settled.add((op.site, piece))


def _of_map(run: Run, op: Any) -> Swizzle:
    return run.maps[op.tensor_map].swizzle_pattern


def _read_with(run: Run, op: Any, mask: int) -> Swizzle | None:
    """The swizzle that an operation expects of these bytes."""
    if isinstance(op, ops.TmaStore):
        return _of_map(run, op) if mask else None
    descriptors = getattr(op, "sources", ())
    if isinstance(op, ops.Tcgen05Mma | ops.Wgmma):
        has_a = not getattr(op, "a_in_tmem", False) and not getattr(op, "a_in_registers", False)
        descriptors = op.b[:1] + op.a[:1] * has_a
    layouts = map(layout_of, descriptors)
    return next((each.swizzle for each in layouts if mask >> each.address & 1), None)
