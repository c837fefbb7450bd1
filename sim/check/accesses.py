"""Every access to shared memory and TMEM, and which pieces of memory overlap."""

from collections import defaultdict
from collections.abc import Container, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property, reduce
from operator import or_
from typing import NamedTuple

import numpy as np

from warpsight.sim.check.order import NEVER, Order, Stamp
from warpsight.sim.engine.lanes import ALL_LANES
from warpsight.sim.engine.recorder import Range
from warpsight.sim.hardware.descriptors import scale_ranges
from warpsight.sim.ir import ops
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Signal, Space

_ROWS_A_BIT = 16  # the fewest TMEM rows that an instruction touches
_BITS_A_UNIT = {Space.SHARED: 1, Space.TMEM: 128 // _ROWS_A_BIT}  # for a byte, and for a column


@dataclass(frozen=True, eq=False)
class Piece:
    """What one footprint reads, or what it writes, in one CTA's shared memory or TMEM."""

    rank: int
    space: Space
    writes: bool
    low: int
    high: int
    bits: int  # a mask of all that it touches, from `low` on

    def shared_with(self, other: "Piece") -> tuple[int, int] | None:
        """The extent of what both touch."""
        low, scale = max(self.low, other.low), _BITS_A_UNIT[self.space]
        both = self.bits >> (low - self.low) * scale & other.bits >> (low - other.low) * scale
        if not both:
            return None
        first, last = (both & -both).bit_length() - 1, both.bit_length() - 1
        return low + first // scale, low + last // scale + 1

    @cached_property
    def mask(self) -> int:
        """`bits`, from the start of the memory on."""
        return self.bits << self.low * _BITS_A_UNIT[self.space]

    def part(self, mask: int) -> "Piece":
        """The part of it that a mask of the whole memory has."""
        return replace(self, bits=(self.mask & mask) >> self.low * _BITS_A_UNIT[self.space])


class Access(NamedTuple):
    span: int
    thread: int
    piece: Piece
    done: Stamp  # whoever knows this knows that the access is over


class Footprints:
    """The pieces of each footprint, or of some of its lanes. Equal pieces are one object."""

    def __init__(self, run: Run) -> None:
        self._limit = 2 * (run.shared_bytes or 0)
        self._offsets: dict[int, dict[int, int]] = defaultdict(dict)
        for pattern, lane, offset in run.patterns.tolist():
            self._offsets[pattern][lane] = offset
        self._ranges: dict[int, list[Range]] = defaultdict(list)
        for footprint, *row in run.ranges[np.isin(run.ranges["space"], [*_BITS_A_UNIT])].tolist():
            self._ranges[footprint].append(Range(*row))
        self._known: dict[tuple[int, ...], Piece] = {}
        self.pieces, self.crosses_lanes = cache(self._pieces), cache(self._crosses_lanes)
        self.scales, self._lane_bits = cache(self._scales), cache(self._bits_of_lanes)

    def _pieces(self, footprint: int, lanes: int = ALL_LANES) -> list[Piece]:
        return self._joined(self._ranges.get(footprint, []), lanes)

    def _scales(self, rank: int, instruction: int, ctas: int, at: tuple[int, ...]) -> list[Piece]:
        return self._joined(scale_ranges(rank, instruction, ctas, at), ALL_LANES)

    def _crosses_lanes(self, first: int, second: int) -> bool:
        """Whether a lane of one footprint touches what another lane of the other does."""
        lanes_at: dict[tuple[int, int], int] = defaultdict(int)
        for lane, rank, byte in self._bytes(first):
            lanes_at[rank, byte] |= 1 << lane
        touched = (
            (lane, lanes_at.get((rank, byte), 0)) for lane, rank, byte in self._bytes(second)
        )
        return any(others & ~(1 << lane) for lane, others in touched)

    def _bytes(self, footprint: int) -> Iterator[tuple[int, int, int]]:
        for each in self._ranges[footprint]:
            for lane, offset in self._offsets[each.pattern].items():
                yield from ((lane, each.rank, each.low + offset + i) for i in range(each.width))

    def _bits_of_lanes(self, pattern: int, width: int, lanes: int) -> int:
        offsets = {at for lane, at in self._offsets[pattern].items() if lanes >> lane & 1}
        return reduce(or_, ((1 << width) - 1 << offset for offset in offsets), 0)

    def _bits(self, touched: Range, lanes: int) -> int:
        length = touched.high - touched.low
        if touched.space == Space.TMEM:
            scale = _BITS_A_UNIT[Space.TMEM]
            rows = -(-min(touched.row_high, 128) // _ROWS_A_BIT), touched.row_low // _ROWS_A_BIT
            return (
                ((1 << scale * length) - 1)
                // ((1 << scale) - 1)
                * ((1 << rows[0]) - (1 << rows[1]))
            )
        if touched.high > self._limit or touched.low < 0:
            return 0  # far out of bounds, which is a finding of its own
        if touched.pattern == NONE:
            return (1 << length) - 1
        return self._lane_bits(touched.pattern, touched.width, lanes)

    def _joined(self, ranges: list[Range], lanes: int) -> list[Piece]:
        parts: dict[tuple[int, int, bool], list[tuple[Range, int]]] = defaultdict(list)
        for each in ranges:
            if bits := self._bits(each, lanes):
                parts[each.rank, each.space, bool(each.writes)].append((each, bits))
        pieces = []
        for (rank, space, writes), some in parts.items():
            low, high = min(r.low for r, _ in some), max(r.high for r, _ in some)
            bits = reduce(or_, (b << (r.low - low) * _BITS_A_UNIT[Space(space)] for r, b in some))
            piece = Piece(rank, Space(space), writes, low, high, bits)
            pieces.append(self._known.setdefault((rank, space, writes, low, bits), piece))
        return pieces


def conflicts_of(pieces: list[Piece], atomic: Container[Piece] = ()) -> dict[Piece, list[Piece]]:
    """For each piece, those that overlap it, where one of the two is a write.

    Two `atomic` pieces never conflict. A histogram has thousands, and all of them overlap.
    """
    conflicts: dict[Piece, list[Piece]] = {piece: [] for piece in pieces}
    columns = [(p.rank, p.space, p.writes, p.low, p.high) for p in pieces]
    rank, space, writes, low, high = np.array(columns, np.int64).reshape(-1, 5).T
    is_plain = np.array([piece not in atomic for piece in pieces], bool)
    for piece in pieces:
        if piece.writes:
            near = (rank == piece.rank) & (space == piece.space)
            if piece in atomic:
                near &= is_plain
            for number in np.flatnonzero(near & (low < piece.high) & (high > piece.low)).tolist():
                if piece.shared_with(pieces[number]):
                    conflicts[piece].append(pieces[number])
                    if not writes[number]:
                        conflicts[pieces[number]].append(piece)
    return conflicts


def accesses_of(run: Run, order: Order, footprints: Footprints) -> Iterator[Access]:
    """In the order in which they were issued."""
    ranks = run.ctas["rank"][run.barriers["cta"]].tolist()
    deliveries: dict[int, list[tuple[int, Stamp]]] = {}
    for phase in order.phases:
        for signal in phase.of_kind(Signal.BYTES):
            stamp = order.delivery(phase.barrier, signal.row)
            deliveries.setdefault(signal.span, []).append((ranks[phase.barrier], stamp))

    own = np.flatnonzero(run.spans["footprint"] != NONE)
    spans = np.append(own, run.ops["span"])
    touched = np.append(run.spans["footprint"][own], run.ops["footprint"])
    in_order = np.argsort(spans, kind="stable")
    for span, footprint in zip(spans[in_order].tolist(), touched[in_order].tolist(), strict=True):
        if not (pieces := footprints.pieces(footprint)):
            continue
        op, threads = order.op[span], order.threads_at(span)
        if op.per_lane and not (op.aligned or op.signals) and len(threads) > 1:
            lanes_of = order.threads.of_warp[order.warp[span]]
            for thread in threads:
                for piece in footprints.pieces(footprint, lanes_of[thread]):
                    yield Access(span, thread, piece, order.completion(span, thread))
        elif op.signals:
            for piece in pieces:
                # The receiver's own barrier was told, or else the one of its pair.
                told = [(rank ^ piece.rank, stamp) for rank, stamp in deliveries.get(span, ())]
                yield Access(span, threads[0], piece, min(told)[1] if told else NEVER)
        else:
            if isinstance(op, ops.Tcgen05Mma) and op.scales:
                form = op.instruction, op.cta_group, op.scales
                pieces = pieces + footprints.scales(pieces[0].rank, *form)
            elif isinstance(op, ops.Tcgen05Dealloc) and op.has("cta_group::2"):
                pieces = [*pieces, replace(pieces[0], rank=pieces[0].rank ^ 1)]
            for piece in pieces:
                yield Access(span, threads[0], piece, order.completion(span))
