"""A quick pass over the whole grid that counts each cluster's work and lists the tiles it loads.

It runs only the part of the Program that leads to MMAs and global memory, each warp by itself with
no waiting, and every cluster as if it were launched: a CLC query finds nothing to take.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from warpsight.sim.engine.codegen import WarpCode, compile_block
from warpsight.sim.engine.context import Branches, blocks_of_cluster
from warpsight.sim.engine.lanes import Value, in_lane
from warpsight.sim.errors import InputError
from warpsight.sim.hardware.descriptors import shape_of
from warpsight.sim.hardware.tensor_core import math_cycles
from warpsight.sim.hardware.tma import NO_TILE, Tiling
from warpsight.sim.ir.passes.unroll import unroll
from warpsight.sim.ir.program import (
    TENSOR_SHIFT,
    Block,
    Op,
    Program,
    Statement,
    blocks_of,
    walk,
    with_blocks,
)
from warpsight.sim.ir.slicing import slice_block
from warpsight.sim.sampling.mailbox import Listener, Mailbox

MAX_BLOCKS = 1 << 20
MAX_STORES = 20_000  # listed, for pictures of the tiling; more would slow the survey
_OWN = {"load", "copy"}  # threads' own loads


class Stream(NamedTuple):
    """Evenly spaced loads."""

    address: int
    stride: int
    length: int
    size: int
    by_tma: bool
    position: int  # the bytes that the warp loads before the first
    step: int  # and from each to the next


@dataclass
class Survey:
    flops: NDArray[np.int64]  # of each block
    first_tile: NDArray[np.int64]  # that each block stores: map and coordinates
    stores: list[tuple[int, ...]]  # rows of the Run's table of that name
    math: NDArray[np.float64]  # each cluster's MMAs, in fp16 FLOPs of the same duration
    loaded: NDArray[np.float64]  # each cluster's bytes
    # Evenly spaced loads: cluster, address, stride, count, size. `times` has the moment of the
    # first and the step to the next, as fractions of the cluster's time.
    streams: NDArray[np.int64]
    times: NDArray[np.float64]
    tma_bytes: int

    @cached_property
    def all_alike(self) -> bool:
        """Whether every cluster computes and loads as much as any other."""
        return not (np.ptp(self.math) or np.ptp(self.loaded))


class _Scout(Listener):
    """A warp that only takes notes."""

    tilings: list[Tiling]
    streams: list[Stream]
    flops = math = loaded = 0
    stored: list[tuple[int, ...]]
    lists_stores: bool  # all of them, and not only the first

    def regular_trips(self, trips: range) -> Iterable[int]:
        return trips if len(trips) < 4 else self._summed(trips)

    def _summed(self, trips: range) -> Iterator[int]:
        """Run the first two trips and the last. If they lie on a line, so do those between."""
        outer, totals = self.streams, (self.flops, self.math, self.loaded)
        seen, stored = [], len(self.stored)
        for index in (trips[0], trips[1], trips[-1]):
            self.streams, self.flops, self.math, self.loaded = [], 0, 0, 0
            yield index
            seen.append((self.streams, self.flops, self.math, self.loaded))
        self.streams, (self.flops, self.math, self.loaded) = outer, totals

        (first, *sums), (second, *same), (last, *also) = seen
        count, aligned = len(trips), list(zip(first, second, last, strict=False))
        straight = all(
            a.length == 1 and c.address - a.address == (b.address - a.address) * (count - 1)
            for a, b, c in aligned
        )
        if self.lists_stores and len(self.stored) > stored:
            del self.stored[stored:]
            straight = False
        if not (straight and sums == same == also and len(first) == len(second) == len(last)):
            yield from trips
            return
        flops, work, loaded = sums
        for a, b, _ in aligned:
            stride, position = b.address - a.address, self.loaded + a.position
            outer.append(Stream(a.address, stride, count, a.size, a.by_tma, position, loaded))
        self.flops += flops * count
        self.math += work * count
        self.loaded += loaded * count

    def mma(self, lanes: int, k: int, instruction: int, count: int) -> None:
        shape = shape_of(instruction)
        self._add_mma(shape.m, shape.n, k, count * lanes)

    def wgmma(self, lanes: int, n: int, k: int, count: int) -> None:
        self._add_mma(16, n, k, count)

    def _add_mma(self, m: int, n: int, k: int, count: int) -> None:
        self.flops += 2 * m * n * k * count
        self.math += round(math_cycles(m, n, 1)) * count

    def tma_load(self, lanes: int, number: int, *coordinates: int) -> None:
        tiling = self.tilings[number]
        self.bulk_load(lanes, tiling.address(coordinates), tiling.size)

    def bulk_load(self, lanes: int, address: int, size: int, by_tma: bool = True) -> None:
        self.streams.append(Stream(address, 0, 1, size, by_tma, self.loaded, 0))
        self.loaded += size * lanes

    def load(self, lanes: int, width: int, *addresses: Value) -> None:
        """Threads' own loads. The first of each tensor stands for a tile of the whole CTA."""
        firsts: dict[int, list[int]] = {}
        for address in addresses:
            first = in_lane(address, 0)
            firsts.setdefault(first >> TENSOR_SHIFT, []).append(first)
        for own in firsts.values():
            size = width * len(own) * self.program.threads
            self.bulk_load(1, own[0], size, by_tma=False)

    copy, warp_mma, tma_fetch = load, wgmma, tma_load

    def tma_store(self, lanes: int, *tile: int) -> None:
        self.stored.append(tile + NO_TILE[len(tile) :])


# The arguments of each Op that the survey needs. The rest may not be known without waiting.
_ARGUMENTS: dict[str, Callable[[tuple], tuple]] = {
    "mma": lambda args: (args[1], args[3], (len(args) - 5) // 3),
    "wgmma": lambda args: (args[0], args[1], (len(args) - 5) // 3),
    "tma_load": lambda args: args[4:],
    "bulk_load": lambda args: args[3:],
    "tma_store": lambda args: args[1:],
    "load": lambda args: args,
    "tma_fetch": lambda args: args,
    "copy": lambda args: args,
    "warp_mma": lambda args: (*args[:2], len(args) - 3),
}


def _is_surveyed(s: Statement) -> bool:
    return isinstance(s, Op) and s.name in _ARGUMENTS and (s.name != "load" or s.space == "global")


def _reduced(block: Block) -> Block:
    return tuple(
        replace(s, args=_ARGUMENTS[s.name](s.args))
        if isinstance(s, Op) and _is_surveyed(s)
        else with_blocks(s, [_reduced(inner) for inner in blocks_of(s)])
        for s in block
    )


def _op_names(block: Block) -> set[str]:
    return {s.name for s in walk(block) if isinstance(s, Op)}


def _jobs(program: Program, body: Block) -> Iterator[tuple[int, int, WarpCode, bool]]:
    """The warps worth running: rank, index, code, and whether storing tiles is all that it does."""
    handlers = {name: getattr(_Scout, name) for name in _ARGUMENTS}
    no_loads = slice_block(body, lambda s: isinstance(s, Op) and s.name not in _OWN, False)
    versions = [(b, compile_block(b, program.array_sizes, handlers)) for b in (body, no_loads)]
    for rank in range(math.prod(program.cluster)):
        loads_seen = False  # one warp's loads stand for those of its CTA
        for warp in range(math.ceil(program.threads / 32)):
            block, code = versions[loads_seen]
            if names := _op_names(unroll(block, {"rank": rank, "warp": warp})):
                loads_seen |= bool(names & _OWN)
                yield rank, warp, code, names == {"tma_store"}


def take_survey(program: Program, branches: Branches) -> Survey:
    """Raises NeedsData if warps tell each other what to do in a way that depends on timing."""
    blocks, size = math.prod(program.grid), math.prod(program.cluster)
    if blocks > MAX_BLOCKS:
        raise InputError(f"The grid has {blocks:,} CTAs; the limit is {MAX_BLOCKS:,}. Shrink it.")
    body = _reduced(program.body)
    body = slice_block(body, _is_surveyed, False)
    tilings = [Tiling(program, number) for number in range(len(program.maps))]
    jobs = list(_jobs(program, body))

    flops, tiles = [0] * blocks, [NO_TILE] * blocks
    work, loaded = [0] * (blocks // size), [0] * (blocks // size)
    streams: list[int] = []
    stores: list[tuple[int, ...]] = []
    listing, mailbox = True, Mailbox(program, branches)
    for cluster in range(blocks // size if jobs else 0):
        members = blocks_of_cluster(program, cluster)
        for rank, warp, code, only_stores in jobs:
            block = members[rank]
            if only_stores and not listing and tiles[block] is not NO_TILE:
                continue
            scout = _Scout(program, block, rank, warp, branches)
            scout.tilings, scout.streams = tilings, []
            scout.mailbox, scout.cluster = mailbox, cluster
            scout.stored, scout.lists_stores = [], listing
            for note, _, lanes, args in code(scout):
                note(scout, lanes.bit_count(), *args)
                if only_stores and (not listing or len(scout.stored) > MAX_STORES):
                    break
            else:
                scout.confirm_reads()
            flops[block] += scout.flops
            work[cluster] += scout.math
            loaded[cluster] += scout.loaded
            if scout.stored and tiles[block] is NO_TILE:
                tiles[block] = scout.stored[0]
            if listing:
                stores += ((block, warp, *tile) for tile in scout.stored)
                listing = len(stores) <= MAX_STORES
            for stream in scout.streams:
                streams += (cluster, *stream, scout.loaded)
        if cluster == 0 and len(stores) * len(work) > 2 * MAX_STORES:  # plainly too many
            listing = False

    table = np.array(streams, np.int64).reshape(-1, 9)
    return Survey(
        np.array(flops, np.int64),
        np.array(tiles, np.int64),
        stores if listing else [],
        np.array(work, float),
        np.array(loaded, float),
        table[:, :5],
        table[:, 6:8] / np.maximum(table[:, 8:], 1),
        int(table[:, 3] * table[:, 4] @ table[:, 5]),
    )
