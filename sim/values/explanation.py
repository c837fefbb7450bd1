"""Tracing a wrong output back: where it is wrong, who stored that, and what it was made from."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.analysis.wording import counted, listed
from warpsight.sim.dtypes import bits_of
from warpsight.sim.ir.expr import Data, parts
from warpsight.sim.ir.program import Program, inputs_of, walk
from warpsight.sim.rules import Severity
from warpsight.sim.run import ErrorMap, Finding
from warpsight.sim.tables import NONE
from warpsight.sim.values.products import (
    Box,
    Cause,
    Element,
    box_of,
    line_of,
    product_fault,
    stride_fault,
)
from warpsight.sim.values.provenance import GlobalStore, PoisonRead, Provenance, Tile
from warpsight.sim.values.tma import MappedTensor

MAX_CELLS = 64  # along each side of an error map
MAX_LISTED = 4
MIN_QUERIES = 8  # a shorter axis could look like a missing mask by chance
EXPONENTIALS = {"exp", "exp2", "ptx.ex2"}
OVERWRITE_FIRST = "A tile's first MMA must overwrite the accumulator, and not add to it."
Flags = NDArray[np.bool_]


class Output:
    """One output tensor of a finished run, with the store that last wrote each element."""

    def __init__(self, program: Program, provenance: Provenance, name: str) -> None:
        self.program, self.provenance, self.name = program, provenance, name
        self.shape, size = program.tensors[name].shape, bits_of(program.tensors[name].dtype)
        self.stores = [store for store in provenance.stores if store.tensor == name]
        by_byte = np.full(math.prod(self.shape) * size // 8, NONE, np.int32)
        maps = {}
        for number, store in enumerate(self.stores):
            if isinstance(tile := store.where, Tile):
                if tile.tensor_map not in maps:
                    maps[tile.tensor_map] = MappedTensor(program.maps[tile.tensor_map], by_byte)
                maps[tile.tensor_map].clipped(tile.coordinates)[0][...] = number
            else:
                by_byte[tile] = number
        by_element = by_byte[:: size // 8] if size >= 8 else by_byte.repeat(8 // size)
        self.writer = by_element.reshape(self.shape).copy()
        self.unwritten = self.writer == NONE

    def line(self, site: int) -> str:
        return line_of(self.program, site)

    def stored(self, element: Element) -> GlobalStore | None:
        is_inside = all(0 <= at < size for at, size in zip(element, self.shape, strict=True))
        return (
            self.stores[self.writer[element]] if is_inside and not self.unwritten[element] else None
        )

    def finding(self, site: int, sentences: list[str], severity: Severity = "error") -> Finding:
        place = self.program.sites.get(site)
        file, line = (place.file, place.line) if place and place.file else (None, None)
        return Finding("value", severity, " ".join(sentences), file, line, "wrong-value")

    def extent(self, flags: Flags) -> str:
        """Such as "rows 128-255 and columns 0-63, 128-191"."""
        spans = []
        for axis in range(flags.ndim):
            if len(along := _along(flags, axis)) == 1:
                continue
            if flags.ndim == 2:
                name = ("rows", "columns")[axis]
                spans.append(f"all {name}" if along.all() else f"{name} {_runs(along)}")
            elif flags.ndim == 1:
                spans.append(f"indices {_runs(along)}")
            elif not along.all():
                spans.append(f"indices {_runs(along)} of axis {axis}")
        return (
            listed(spans) if spans else "every part of it" if flags.size > 1 else "its one element"
        )

    def never_written(self, severity: Severity = "error") -> Finding:
        count, total = int(self.unwritten.sum()), self.unwritten.size
        sentences = [
            f"{count:,} of the {total:,} elements of {self.name} are never written, in "
            f"{self.extent(self.unwritten)}."
        ]
        if self.stores:
            sites = dict.fromkeys(self.line(store.site) for store in self.stores)
            sentences.append(f"Check the grid, and the addresses of the store at {listed(sites)}.")
        return self.finding(self.stores[0].site if self.stores else NONE, sentences, severity)

    def wrong(self, wrong: Flags, is_nan: Flags, headline: str) -> Finding:
        """`wrong` marks elements that were written. The finding stands at the likeliest cause."""
        first = tuple(map(int, np.unravel_index(int(wrong.argmax()), wrong.shape)))
        store = self.stores[self.writer[first]]
        blocks = sorted({self.stores[number].block for number in np.unique(self.writer[wrong])})
        everyone = len({each.block for each in self.stores})
        who = f"{counted(len(blocks), 'block')} of {everyone:,}"
        if len(blocks) == everyone:
            who = "every block that stores to it" if everyone > 1 else "one block"
        elif len(blocks) <= MAX_LISTED:
            who += f" ({listed(map(str, blocks))})"
        sentences = [
            headline,
            f"They lie in {self.extent(wrong)}, and come from {who}.",
            f"Block {store.block} stored the first at {self.line(store.site)}{self._tile(store)}.",
        ]
        poison = list(self.provenance.poison.values())
        if poison and is_nan.any():
            return self.finding(poison[0].site, [*sentences, self._poison(poison[0])])
        cause = (
            (stride_fault(self.program, store.where) if isinstance(store.where, Tile) else None)
            or product_fault(self.program, first, self.stored)
            or self._missing_mask(wrong)
        )
        site, why = cause or (store.sum.site if store.sum else store.site, "")
        sentences += [*self._terms(store), why, *map(self._poison, poison[:1])]
        return self.finding(site, [each for each in sentences if each])

    def _missing_mask(self, wrong: Flags) -> Cause | None:
        """A causal mask hides nothing from the last query, so only that one is right without it."""
        exponentials = [
            statement.site
            for statement in walk(self.program.body)
            for part in parts(*inputs_of(statement))
            if isinstance(part, Data) and part.op in EXPONENTIALS
        ]
        if not exponentials or self.unwritten.any():
            return None
        for axis in range(wrong.ndim):
            along = _along(wrong, axis)
            # The queries just before the last see so few more keys that they may pass too.
            if len(along) >= MIN_QUERIES and along[: len(along) * 7 // 8].all() and not along[-1]:
                return exponentials[0], (
                    f"Along axis {axis}, only the end is right. If this is causal attention, the "
                    "mask is missing, since the last query is the one that may see every key. "
                    "Hide the scores of later keys before the exponential at "
                    f"{self.line(exponentials[0])}."
                )
        return None

    def poison_read(self) -> Finding | None:
        """With no reference, poison that turned into integers or into a maximum leaves no NaN."""
        for read in self.provenance.poison.values():
            return self.finding(read.site, [self._poison(read)], "warning")
        return None

    def _tile(self, store: GlobalStore) -> str:
        is_tile = isinstance(store.where, Tile)
        return f", in the tile {box_of(self.program, store.where)}" if is_tile else ""  # type: ignore[arg-type]

    def _terms(self, store: GlobalStore) -> Iterator[str]:
        if not store.sum:
            return

        def named(tile: Tile | None) -> Box | str:
            return box_of(self.program, tile) if tile else "(not from TMA)"

        terms = [f"{named(a)} × {named(b)}" for a, b in store.sum.terms]
        if any(a or b for a, b in store.sum.terms):
            shown = terms if len(terms) <= MAX_LISTED else [*terms[:2], "…", terms[-1]]
            yield (
                f"The MMA at {self.line(store.sum.site)} summed {counted(len(terms), 'product')} "
                f"into it: {' + '.join(shown)}."
            )

    def _poison(self, read: PoisonRead) -> str:
        what = read.what
        if read.address is not None:
            holding = [r for r in self.program.regions if 0 <= read.address - r.offset < r.size]
            region = min(holding, key=lambda region: region.size, default=None)
            what = f"byte {read.address - region.offset:,} of {region.name}" if region else what
        advice = f" {OVERWRITE_FIRST}" if what.startswith("the accumulator") else ""
        return (
            f"Block {read.block} reads {what} at {self.line(read.site)}, and nothing has written "
            "it. Warpsight fills such memory with NaN; on a GPU it holds whatever was left there."
            f"{advice}"
        )

    def error_map(self, error: NDArray[np.float32], wrong: Flags) -> ErrorMap:
        """The worst element of each cell, with the tensor folded into a table."""
        sizes = [math.prod(self.shape[:axis]) for axis in range(len(self.shape) + 1)]
        rows = min(sizes[1:-1] or sizes[:1], key=lambda n: abs(math.log(n * n / sizes[-1])))
        shape = rows, sizes[-1] // rows
        cell = tuple(1 << max(math.ceil(math.log2(n / MAX_CELLS)), 0) for n in shape)

        def cells(values: np.ndarray, fill: float) -> np.ndarray:
            spare = [(0, -n % step) for n, step in zip(shape, cell, strict=True)]
            padded = np.pad(values.reshape(shape), spare, constant_values=fill)
            grid = len(padded) // cell[0], padded.shape[1] // cell[1]
            return (
                padded.reshape(grid[0], cell[0], grid[1], cell[1]).swapaxes(1, 2).reshape(*grid, -1)
            )

        errors = cells(np.nan_to_num(error, nan=np.inf, posinf=np.inf), 0)
        worst = errors.argmax(axis=2)[..., None]
        writer = np.take_along_axis(cells(self.writer, NONE), worst, 2)[..., 0]
        blocks, sites = (np.array([*(s[i] for s in self.stores), NONE])[writer] for i in (0, 1))
        largest = errors.max(axis=2).tolist()
        return ErrorMap(
            tensor=self.name,
            shape=shape,
            cell=(cell[0], cell[1]),
            error=[
                [float(f"{e:.3g}") if math.isfinite(e) else None for e in row] for row in largest
            ],
            wrong=cells(wrong, False).sum(axis=2).tolist(),
            block=blocks.tolist(),
            site=sites.tolist(),
        )


def _along(flags: Flags, axis: int) -> Flags:
    """For each index of an axis, whether any of its elements is flagged."""
    return np.asarray(flags.any(axis=tuple(set(range(flags.ndim)) - {axis})))


def _runs(flags: Flags) -> str:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2).tolist()
    runs = [f"{low}-{high - 1}" if high - low > 1 else str(low) for low, high in edges]
    return ", ".join(runs if len(runs) <= MAX_LISTED else [*runs[:2], "…", runs[-1]])
