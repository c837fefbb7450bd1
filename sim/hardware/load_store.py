"""The load/store unit and L1: threads' own accesses to shared and global memory."""

from __future__ import annotations

import math
from functools import lru_cache
from typing import TYPE_CHECKING

from warpsight.sim.engine.lanes import Pattern, Value, active, first_lane, from_lanes, parts_of
from warpsight.sim.engine.recorder import Range
from warpsight.sim.engine.warp import Completion, Warp
from warpsight.sim.hardware.shared_memory import ROW_BYTES, atomic_wavefronts, wavefronts
from warpsight.sim.hardware.tma import NO_TILE
from warpsight.sim.ir.expr import OFFSET_MASK, RANK_SHIFT, TENSOR_SHIFT
from warpsight.sim.tables import NONE, Action, Cause, Space

if TYPE_CHECKING:
    from warpsight.sim.hardware.machine import Machine
    from warpsight.sim.hardware.tensor_core import TensorCore

SECTOR_BYTES, LINE_BYTES = 32, 128
Access = tuple[int, Pattern]  # lane 0's address, and the others' offsets from it


@lru_cache(1 << 14)
def coalesce(
    start: int, pattern: Pattern, lanes: int, width: int
) -> tuple[tuple[tuple[int, int], ...], int, int, int]:
    """What one instruction touches, given lane 0's place in its line.

    Returns each line's offset with a mask of its sectors; the number of sectors; the number that
    adjacent bytes would take; and the passes through L1, whose banks are shared memory's.
    """
    addresses = {start + pattern.offsets[lane] for lane in active(lanes)}
    lines: dict[int, int] = {}
    for address in addresses:
        for byte in (address, address + width - 1):
            line = byte - byte % LINE_BYTES
            lines[line] = lines.get(line, 0) | 1 << byte % LINE_BYTES // SECTOR_BYTES
    sectors = sum(mask.bit_count() for mask in lines.values())
    passes = max(wavefronts(start, pattern, lanes, width)[0], math.ceil(len(lines) / 4))
    return tuple(lines.items()), sectors, math.ceil(len(addresses) * width / SECTOR_BYTES), passes


@lru_cache(1 << 14)
def _vectorized(accesses: tuple[Access, ...], width: int) -> list[tuple[int, Pattern, int]]:
    """nvcc joins aligned neighbours in shared memory into accesses of up to 16 bytes."""
    sizes = dict.fromkeys(accesses, width)
    for size in (4, 8):
        for base, pattern in list(sizes):
            aligned = all((base + offset) % (2 * size) == 0 for offset in pattern.offsets)
            if aligned and sizes.get((base, pattern)) == sizes.get((base + size, pattern)) == size:
                sizes[base, pattern] += sizes.pop((base + size, pattern))
    return [(*access, size) for access, size in sizes.items()]


@lru_cache(1 << 10)
def fetches_a_sector(start: int, pattern: Pattern, lanes: int, width: int) -> float:
    """How often a cp.async fetches each sector, given where in shared memory it writes.

    Copies of 16 bytes pass L1 by, and a sector goes straight to one aligned 32 bytes of shared
    memory. Where padding makes two lanes' halves straddle those, it is fetched for each.
    """
    if 2 * width != SECTOR_BYTES:
        return 1
    rows = [(start + offset) // SECTOR_BYTES for offset in pattern.offsets]
    pairs = [lane for lane in active(lanes) if lane % 2 and lanes >> lane - 1 & 1]
    return 1 + sum(rows[lane - 1] != rows[lane] for lane in pairs) / max(len(pairs), 1)


def _coalesced(base: int, pattern: Pattern, lanes: int, width: int) -> Access:
    """As if the tensor were laid out so that what these lanes ask for lay side by side.

    Accesses that had the same address still have, and no others overlap, so L1 and L2 hold as much
    useful data as before.
    """
    _, sectors, needed, _ = coalesce(base % LINE_BYTES, pattern, lanes, width)
    if sectors <= needed:
        return base, pattern
    tensor, offset = divmod(base + pattern.offsets[first_lane(lanes)], 1 << TENSOR_SHIFT)
    return (tensor << TENSOR_SHIFT) + 32 * offset, _side_by_side(pattern, lanes, width)


@lru_cache(1 << 10)
def _side_by_side(pattern: Pattern, lanes: int, width: int) -> Pattern:
    distinct = sorted({pattern.offsets[lane] for lane in active(lanes)})
    places = {offset: rank * width for rank, offset in enumerate(distinct)}
    offsets = [places.get(offset, 0) for offset in pattern.offsets]
    return parts_of(from_lanes(offsets))[1]


class LoadStoreUnit:
    """One pipe for the SM, which makes one pass over the banks in a cycle."""

    def __init__(
        self, machine: Machine, sm: int, resident_ctas: int, tensor_core: TensorCore
    ) -> None:
        self.tensor_core = tensor_core
        self.machine, self.sm, self.record = machine, sm, machine.record
        gpu = machine.gpu
        self.cycles_a_pass = ROW_BYTES / gpu["shared_rate"]
        self.latency, self.slack = gpu.whole("shared_latency"), gpu.whole("load_store_queue")
        self.free_at = self.fill_free_at = 0.0
        self.fill_rate = gpu["tma_rate"]  # lines come in through the same link as tiles
        self.sooner = gpu.whole("tma_overhead")  # the latencies are those of copies
        self.sent_at = 0  # when the last store has left the SM
        self.until_slow = 0  # bytes
        l1_bytes = gpu.whole("l1_size") - resident_ctas * machine.program.shared_bytes
        self.l1_lines = max(l1_bytes // LINE_BYTES, 1)
        self.l1: dict[int, tuple[int, int]] = {}  # line: (sectors held, when the last arrives)
        self.mended = machine.program.mended
        self.recent: dict[object, int] = {}  # a shortcut for loads that several warps repeat

    def access(
        self,
        warp: Warp,
        writes: bool,
        width: int,
        addresses: tuple[Value, ...],
        repeats: float = 1,
    ) -> list[tuple[str, Completion]]:
        """Fused instructions of `width` bytes a lane. Returns when each space has answered."""
        lane = first_lane(warp.lanes)
        by_tensor: dict[int, list[Access]] = {}
        for base, pattern in map(parts_of, addresses):
            tensor = base + pattern.offsets[lane] >> TENSOR_SHIFT
            by_tensor.setdefault(tensor, []).append((base, pattern))
        return [
            ("global", self._global(warp, writes, width, tensor, accesses, repeats))
            if tensor
            else ("shared", self._shared(warp, writes, width, accesses))
            for tensor, accesses in by_tensor.items()
        ]

    def copy(
        self, warp: Warp, width: int, addresses: tuple[Value, ...], to: tuple[Value, ...]
    ) -> list[tuple[str, Completion]]:
        """cp.async. Its first span has what it writes, also where it only writes zeros."""
        span, written = self.record.next_span, [*map(parts_of, to)]
        place = self.record.footprint(self._ranges, Space.SHARED, True, width, warp.lanes, *written)
        if not addresses:
            warp.spend(Action.GLOBAL_LOAD, 0)
        fetches = (fetches_a_sector(at % SECTOR_BYTES, p, warp.lanes, width) for at, p in written)
        repeats = max(fetches, default=1)
        # Besides its pass through L1, it takes the banks as a store would.
        stores = (wavefronts(at % ROW_BYTES, each, warp.lanes, width)[0] for at, each in written)
        self._occupy(sum(stores), warp.now)
        completions = self.access(warp, False, width, addresses, repeats)
        self.record.spans.set(span, "footprint", place)
        return completions

    def atomic(
        self, warp: Warp, width: int, addresses: tuple[Value, ...]
    ) -> tuple[str, Completion]:
        """In global memory it goes to L2 as a store does, and the old value comes back.

        In shared memory, lanes that want the same word take turns, unlike those of a load.
        """
        accesses = list(map(parts_of, addresses))
        base, pattern = accesses[0]
        if tensor := base + pattern.offsets[first_lane(warp.lanes)] >> TENSOR_SHIFT:
            return "global", self._global(warp, True, width, tensor, accesses)
        passes = sum(atomic_wavefronts(pattern, warp.lanes) for _, pattern in accesses)
        done = self._occupy(passes, warp.now)
        touched = Space.SHARED, True, width, warp.lanes, *accesses
        place = self.record.footprint(self._ranges, *touched)
        warp.spend(Action.SHARED_STORE, self.machine.issue * len(accesses), footprint=place)
        warp.stall(Action.SHARED_STORE, Cause.MEMORY, done - self.slack)
        return "shared", (done + self.latency, NONE)

    def _shared(self, warp: Warp, writes: bool, width: int, accesses: list[Access]) -> Completion:
        counts, passes = self.record.accesses[warp.site], 0
        instructions = _vectorized(tuple(accesses), width)
        for base, pattern, size in instructions:
            taken, needed = wavefronts(base % ROW_BYTES, pattern, warp.lanes, size)
            passes += needed if warp.site in self.mended else taken
            counts.wavefronts_needed += needed
        counts.wavefronts += passes
        done = self._occupy(passes, warp.now)
        place = self.record.footprint(
            self._ranges, Space.SHARED, writes, width, warp.lanes, *accesses
        )
        action = Action.SHARED_STORE if writes else Action.SHARED_LOAD
        warp.spend(action, self.machine.issue * len(instructions), footprint=place)
        warp.stall(action, Cause.MEMORY, done - self.slack)
        return done + self.latency, NONE

    def _global(
        self,
        warp: Warp,
        writes: bool,
        width: int,
        tensor: int,
        accesses: list[Access],
        repeats: float = 1,
    ) -> Completion:
        counts, memory, now = self.record.accesses[warp.site], self.machine.memory, warp.now
        if warp.site in self.mended:
            accesses = [_coalesced(*access, warp.lanes, width) for access in accesses]
        start = max(now, int(self.free_at))
        passes = sectors = requests = missed = end = 0
        for base, pattern in accesses:
            lines, touched, needed, taken = coalesce(base % LINE_BYTES, pattern, warp.lanes, width)
            passes, sectors, requests = passes + taken, sectors + touched, requests + len(lines)
            counts.sectors_needed += needed
            if writes:
                continue
            key = base, pattern, warp.lanes, width
            if key not in self.recent:
                first = base - base % LINE_BYTES
                arrivals = [self._read_line(first + at, part, start, repeats) for at, part in lines]
                missed += sum(from_hbm for _, from_hbm in arrivals)
                self.recent[key] = max(arrivals)[0]
            end = max(end, self.recent[key])
        counts.sectors += sectors
        if writes:  # L1 passes them on: a cycle for each line's address, and one for each sector
            leaves = max(start, self.sent_at)
            self.sent_at = leaves + requests + sectors
            end = memory.write(accesses[0][0], sectors * SECTOR_BYTES, leaves, requests)
            end = max(end, self.sent_at + memory.l2_latency)
        done = self._occupy(passes, now)
        # A warp cannot run far ahead of stores that L2 has not taken yet.
        taken_at = max(done, end - memory.l2_latency) if writes else done
        end = max(end, done + self.latency)

        origin = accesses[0][0]
        relative = [(base - origin, pattern) for base, pattern in accesses]
        place = self.record.footprint(
            self._ranges, Space.GLOBAL, writes, width, warp.lanes, *relative
        )
        action = Action.GLOBAL_STORE if writes else Action.GLOBAL_LOAD
        op = self.record.ops.add(
            self.record.next_span, action, self.sm, now, start, done, end, NONE, place, NONE,
            sectors * SECTOR_BYTES, missed, 0, 0, tensor - 1, origin - (tensor << TENSOR_SHIFT),
            *NO_TILE,
        )  # fmt: skip
        warp.spend(action, self.machine.issue * len(accesses), op=op)
        warp.stall(action, Cause.MEMORY, taken_at - self.slack, op)
        return end, op

    def _read_line(self, line: int, wanted: int, now: int, repeats: float) -> tuple[int, int]:
        """When some sectors of a line are in L1, and how many bytes of them came from HBM."""
        held, arrival = self.l1.get(line, (0, 0))
        absent = wanted & ~held
        if not absent:
            return arrival, 0
        size = absent.bit_count() * SECTOR_BYTES
        first = line + first_lane(absent) * SECTOR_BYTES
        start = max(self.fill_free_at, now)
        self.fill_free_at = start + size * repeats / self.fill_rate
        memory = self.machine.memory
        # One line in so many is as late as a large tile's slowest, so a wait for many meets one.
        self.until_slow -= LINE_BYTES
        together = LINE_BYTES
        if self.until_slow < 0:
            together = memory.spread_bytes
            self.until_slow += together
        arrival, missed = memory.read(self.sm, first, size, int(start), together)
        arrival -= self.sooner
        memory.line_bytes += size * repeats
        if repeats > 1:
            memory.read_again(size * (repeats - 1), int(start))
        self.l1[line] = held | wanted, arrival
        if len(self.l1) > self.l1_lines:
            # An eighth at a time, oldest first, so that `recent` is good for a while.
            self.l1 = dict(list(self.l1.items())[self.l1_lines // 8 + 1 :])
            self.recent.clear()
        return arrival, size * missed

    def _occupy(self, passes: int, now: int) -> int:
        start, cycles = max(self.free_at, now), passes * self.cycles_a_pass
        self.free_at = start + cycles + self.tensor_core.bank_contention(cycles, start)
        return math.ceil(self.free_at)

    def _ranges(
        self, space: Space, writes: bool, width: int, lanes: int, *accesses: Access
    ) -> list[Range]:
        ranges = []
        for base, pattern in accesses:
            offsets = {lane: pattern.offsets[lane] for lane in active(lanes)}
            lowest = min(offsets.values())
            offsets = {lane: offset - lowest for lane, offset in offsets.items()}
            rank, low = NONE, base + lowest
            if space == Space.SHARED:
                rank, low = low >> RANK_SHIFT, low & OFFSET_MASK
            number = self.record.pattern(pattern, offsets, lanes)
            high = low + max(offsets.values()) + width
            ranges.append(Range(rank, space, writes, low, high, NONE, NONE, number, width))
        return ranges
