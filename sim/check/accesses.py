"""Every access to shared memory and TMEM, and which pieces of memory overlap."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warpsight.sim.check.order import NEVER, Order, Stamp
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Signal, Space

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


class Access(NamedTuple):
    span: int
    piece: Piece
    done: Stamp  # whoever knows this knows that the access is over


def pieces_of(run: Run) -> dict[int, list[Piece]]:
    """By footprint. Equal pieces are one object."""
    offsets: dict[int, list[int]] = {}
    for pattern, _, offset in run.patterns.tolist():
        offsets.setdefault(pattern, []).append(offset)
    lanes: dict[tuple[int, int], int] = {}
    parts: dict[tuple[int, int, int, int], list[tuple[int, int, int]]] = {}
    on_chip = run.ranges[np.isin(run.ranges["space"], list(_BITS_A_UNIT))]
    for *key, low, high, row_low, row_high, pattern, width in on_chip.tolist():
        if key[2] == Space.TMEM:
            scale = _BITS_A_UNIT[Space.TMEM]
            column = (1 << -(-row_high // _ROWS_A_BIT)) - (1 << row_low // _ROWS_A_BIT)
            bits = ((1 << scale * (high - low)) - 1) // ((1 << scale) - 1) * column
        elif high - low > 2 * (run.shared_bytes or 0):
            continue  # far out of bounds, which is a finding of its own
        elif pattern == NONE:
            bits = (1 << high - low) - 1
        elif not (bits := lanes.get((pattern, width), 0)):
            for offset in offsets[pattern]:
                bits |= (1 << width) - 1 << offset
            lanes[pattern, width] = bits
        parts.setdefault(tuple(key), []).append((low, high, bits))

    known: dict[tuple[int, ...], Piece] = {}
    pieces: dict[int, list[Piece]] = {}
    for (footprint, rank, space, writes), ranges in parts.items():
        low, high, bits = min(r[0] for r in ranges), max(r[1] for r in ranges), 0
        for start, _, mask in ranges:
            bits |= mask << (start - low) * _BITS_A_UNIT[Space(space)]
        piece = Piece(rank, Space(space), bool(writes), low, high, bits)
        piece = known.setdefault((rank, space, writes, low, bits), piece)
        pieces.setdefault(footprint, []).append(piece)
    return pieces


def conflicts_of(pieces: list[Piece]) -> dict[Piece, list[Piece]]:
    """For each piece, those that overlap it, where one of the two is a write."""
    conflicts: dict[Piece, list[Piece]] = {piece: [] for piece in pieces}
    columns = [(p.rank, p.space, p.writes, p.low, p.high) for p in pieces]
    rank, space, writes, low, high = np.array(columns, np.int64).reshape(-1, 5).T
    for piece in pieces:
        if piece.writes:
            near = (rank == piece.rank) & (space == piece.space)
            for number in np.flatnonzero(near & (low < piece.high) & (high > piece.low)).tolist():
                if piece.shared_with(pieces[number]):
                    conflicts[piece].append(pieces[number])
                    if not writes[number]:
                        conflicts[pieces[number]].append(piece)
    return conflicts


def accesses_of(run: Run, order: Order, pieces: dict[int, list[Piece]]) -> Iterator[Access]:
    """In the order in which they were issued."""
    ranks = run.ctas["rank"][run.barriers["cta"]].tolist()
    deliveries: dict[int, list[tuple[int, Stamp]]] = {}
    for phase in order.phases:
        for signal in phase.of_kind(Signal.BYTES):
            stamp = order.delivery(phase.barrier, signal.row)
            deliveries.setdefault(signal.span, []).append((ranks[phase.barrier], stamp))

    own = np.flatnonzero(run.spans["footprint"] != NONE)
    spans = np.append(own, run.ops["span"])
    footprints = np.append(run.spans["footprint"][own], run.ops["footprint"])
    in_order = np.argsort(spans, kind="stable")
    for span, footprint in zip(
        spans[in_order].tolist(), footprints[in_order].tolist(), strict=True
    ):
        for piece in pieces.get(footprint, ()):
            if order.action[span] in (Action.TMA_LOAD, Action.CLC_QUERY):
                # The receiver's own barrier was told, or else the one of its pair.
                told = [(rank ^ piece.rank, stamp) for rank, stamp in deliveries.get(span, ())]
                yield Access(span, piece, min(told)[1] if told else NEVER)
            else:
                yield Access(span, piece, order.completion(span))
