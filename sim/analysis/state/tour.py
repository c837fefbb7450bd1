"""A tour that follows one tile of a run from HBM to the output. Every figure is the run's own."""

from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.labels import is_tmem_copy
from warpsight.sim.analysis.state.captions import capital, warp_name
from warpsight.sim.analysis.state.contents import uses
from warpsight.sim.analysis.state.parts import Part, PartAccess
from warpsight.sim.analysis.state.sm import SmState, far_end
from warpsight.sim.analysis.wording import counted
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Space, Table


class Stop(NamedTuple):
    cycle: int
    title: str
    text: str
    units: tuple[str, ...]  # to light: hbm, l2, tma, shared, core, tmem or warps
    parts: tuple[int, ...] = ()  # in SmState.parts
    barrier: str = ""


def tour(run: Run, state: SmState) -> list[Stop]:
    """It is empty if no tile passes through shared memory, or if the run has a fault."""
    use = None if run.failed else _first_use(run, state)
    if use is None:
        return []
    stops, latest = [], 0
    for stop in _Tour(run, state, *use).stops():
        latest = max(latest, stop.cycle)
        stops.append(stop._replace(cycle=latest))
    return stops


def _first_use(run: Run, state: SmState) -> tuple[Part, list[PartAccess]] | None:
    """Of a slot that is filled and then read, by an MMA if any is."""
    copies = np.append(is_tmem_copy(run.ops), False)

    def lateness(use: list[PartAccess]) -> tuple[bool, bool, int, int, int]:
        read = next(access for access in use if not access.writes)
        by_mma = read.action == Action.MMA and not copies[read.op]
        return not by_mma, use[0].action != Action.TMA_LOAD, read.start, read.operand, use[0].start

    firsts = [(p, uses(p)[0]) for p in state.parts if p.space == Space.SHARED and p.accesses]
    loaded = [
        (part, use)
        for part, use in firsts
        if use[0].writes and not use[-1].writes and (use[0].source or use[0].asked < use[0].start)
    ]
    return min(loaded, key=lambda each: lateness(each[1]), default=None)


def _middle(access: PartAccess) -> int:
    return (access.start + access.end) // 2


class _Tour:
    def __init__(self, run: Run, state: SmState, slot: Part, use: list[PartAccess]) -> None:
        self.run, self.state, self.slot, self.here = run, state, slot, (state.parts.index(slot),)
        self.writes = [access for access in use if access.writes]
        self.reads = [access for access in use if not access.writes]
        self.held = state.held[slot][0]
        self.tile = f"tile {self.held.name}" if self.held.tile else "our tile"
        self.ops = run.ops[run.ops["sm"] == state.sm]

    def stops(self) -> Iterator[Stop]:
        first = self.writes[0]
        which = f"{self.tile}, which is {self.held.detail}" if self.held.tile else "one of them"
        yield Stop(
            max(min(access.asked for access in self.writes) - 1, 0),
            "The data starts in HBM",
            "The large frame is one SM, one of the GPU's many processors. The kernel's inputs lie "
            "outside it in HBM, the main memory. They are too large for an SM, so the kernel works "
            f"on pieces called tiles. We will follow {which}.",
            ("hbm",),
        )
        yield from self._by_tma() if first.action == Action.TMA_LOAD else self._by_warps()
        if self.reads[0].action == Action.MMA:
            done = yield from self._multiplied()
        else:
            done = self.reads[-1].end
            text = "Warps read the tile from shared memory, and compute on it in their registers. "
            text += "This is much quicker than reading HBM again."
            yield Stop(self.reads[0].start, "Warps use it", text, ("warps",), self.here)
        yield from self._stored(done)

    def _who(self, span: int) -> str:
        return warp_name(self.run, self.run.spans["warp"][span], self.state.sm)

    def _cycles(self, count: int) -> str:
        return f"{count:,} {self.run.origin.kind} cycles"

    def _by_tma(self) -> Iterator[Stop]:
        run, first, landed = self.run, self.writes[0], max(access.end for access in self.writes)
        barrier = run.barrier_name(run.ops["barrier"][first.op])
        yield Stop(
            first.asked,
            "A warp asks for the tile",
            f"A warp is a group of 32 threads. {capital(self._who(first.span))} asks TMA, the SM's "
            f"copying unit, to bring {self.tile} into a slot of shared memory. The warp goes on "
            "without waiting for the copy.",
            ("tma", "warps"),
            self.here,
        )
        way = "from HBM through L2, the cache that all SMs share"
        if far_end(run, first.op) != "HBM":
            way = f"from {far_end(run, first.op)}, which has a copy of it already"
        yield Stop(
            _middle(first),
            "The tile travels",
            f"It comes {way}. That takes {self._cycles(landed - first.start)}. An mbarrier, which "
            "is a counter that warps can wait on, holds the number of bytes that are still due.",
            ("hbm", "l2", "tma"),
            self.here,
            barrier,
        )
        yield Stop(
            landed,
            "It arrives in shared memory",
            "The slot is full. When the last of the bytes that it expects has come, the mbarrier "
            "flips between 0 and 1, and the warps that wait on it go on.",
            ("shared",),
            self.here,
            barrier,
        )

    def _by_warps(self) -> Iterator[Stop]:
        asked, landed = min(a.asked for a in self.writes), max(a.end for a in self.writes)
        yield Stop(
            (asked + self.writes[0].start) // 2,
            "Warps fetch the tile",
            "A warp is a group of 32 threads. Each thread loads a few elements of the tile from "
            "global memory, through L2, the cache that all SMs share.",
            ("hbm", "l2", "warps"),
            self.here,
        )
        yield Stop(
            landed,
            "It arrives in shared memory",
            f"After {self._cycles(landed - asked)} the whole tile is in a slot of shared memory, "
            "the small and fast memory inside the SM.",
            ("shared",),
            self.here,
        )

    def _touched_by(self, op: int) -> tuple[int, ...]:
        parts = enumerate(self.state.parts)
        return tuple(number for number, part in parts if any(a.op == op for a in part.accesses))

    def _multiplied(self) -> Generator[Stop, None, int]:
        """Returns the cycle at which the sums that the tile went into are complete."""
        mma = self.run.ops[self.reads[0].op]
        parts = self._touched_by(self.reads[0].op)
        sums = next(
            (
                self.state.parts[number]
                for number in parts
                for access in self.state.parts[number].accesses
                if access.op == self.reads[0].op and access.writes
            ),
            None,
        )
        where = "TMEM, a memory beside the tensor core" if sums else "the warps' registers"
        yield Stop(
            int(mma["start"] + mma["free"]) // 2,
            "The tensor core multiplies it",
            f"{capital(self._who(self.reads[0].span))} starts an MMA, a multiplication of "
            f"{self.tile} by another tile. It takes {self._cycles(mma['free'] - mma['start'])}, "
            f"and the product goes into {where}.",
            ("core",),
            parts,
        )
        freed = max(access.end for access in self.reads)
        later = self.slot.accesses[len(self.writes) + len(self.reads) :]
        if self.state.attention:
            yield from self._softmax(sums, int(mma["end"]))
            return freed
        done = self._sums_complete(sums, int(mma["end"]))
        if later and later[0].start < done:
            yield Stop(
                _middle(later[0]),
                "The slot is used again",
                "Our tile has done its work, so its slot takes a later tile. The products of all "
                "these tiles are added to the same running sums, called the accumulator.",
                ("shared",),
                self.here,
            )
        if sums and (read := self._first_read(sums)):
            mmas = sum(a.writes and a.start < read.start for a in sums.accesses)
            yield Stop(
                read.start,
                "Warps collect the result",
                f"After {counted(mmas, 'batch', 'batches')} of MMAs the sums are complete. "
                f"{capital(self._who(read.span))} and its neighbours read them from TMEM into "
                "their registers.",
                ("warps",),
                (self.state.parts.index(sums),),
            )
        return done

    def _softmax(self, scores: Part | None, cycle: int) -> Iterator[Stop]:
        read = self._first_read(scores) if scores else None
        yield Stop(
            read.start if read else cycle,
            "Warps turn scores into weights",
            "That product holds the scores S of our queries against some keys. Warps turn them "
            "into weights P by softmax. A second MMA multiplies P by a tile of V, and adds that to "
            "the output O. This repeats for each tile of keys.",
            ("warps",),
            (self.state.parts.index(scores),) if scores else (),
        )

    def _first_read(self, sums: Part) -> PartAccess | None:
        reads = (a for a in sums.accesses if a.action == Action.TMEM_LOAD)
        return next((access for access in reads if access.start > self.reads[0].start), None)

    def _sums_complete(self, sums: Part | None, first_end: int) -> int:
        if sums and (read := self._first_read(sums)):
            return read.start
        stores = self._stores(first_end)
        return int(stores["issue"][0]) if len(stores) else first_end

    def _stores(self, after: int) -> Table:
        is_store = np.isin(self.ops["action"], (Action.TMA_STORE, Action.GLOBAL_STORE))
        stores = self.ops[is_store & (self.ops["issue"] >= after) & (self.ops["tensor"] != NONE)]
        return stores[np.argsort(stores["issue"], kind="stable")]

    def _stored(self, after: int) -> Iterator[Stop]:
        stores = self._stores(after)
        if not len(stores):
            return
        store = stores[np.argmax(stores["action"] == Action.TMA_STORE)]
        tensor = list(self.run.tensors)[store["tensor"]]
        how, units = "Warps store the result straight from their registers", "warps"
        if store["action"] == Action.TMA_STORE:
            how, units = "Warps have put the result in shared memory, and TMA copies it", "tma"
        yield Stop(
            int(store["start"] + store["free"]) // 2,
            "The result leaves the SM",
            f"{how} to the output {tensor}, through L2 to HBM. The timeline below shows the same "
            "work for the whole run, with waiting in hatched red. Point at any part to learn more.",
            ("hbm", "l2", units),
            tuple(
                number
                for number, part in enumerate(self.state.parts)
                if any(a.span == store["span"] for a in part.accesses)
            ),
        )
