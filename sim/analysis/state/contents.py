"""What each slot holds, and whether a part is queued for, filling, full, being read or free."""

from typing import Literal, NamedTuple

from warpsight.sim.analysis.state.parts import Part, PartAccess
from warpsight.sim.analysis.state.track import Track, steps
from warpsight.sim.analysis.tiles import Tile, joined, tile_names
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Space

State = Literal["free", "queued", "filling", "full", "reading"]
_BY_WARPS = (Action.SHARED_LOAD, Action.SHARED_STORE, Action.GLOBAL_LOAD)  # the last is cp.async
MAX_LISTED = 4  # of the tiles in one slot


class HeldData(NamedTuple):
    name: str  # short enough for a slot: "A 3,12", "S0"
    detail: str
    tiles: tuple[Tile, ...] = ()

    @property
    def tile(self) -> Tile | None:
        return self.tiles[0] if self.tiles else None


class Content(NamedTuple):
    state: State
    held: HeldData
    site: int  # of the access in flight, or else of the last one


NOTHING = HeldData("", "")
Held = dict[Part, list[HeldData]]  # for each of a part's accesses


def uses(part: Part) -> list[list[PartAccess]]:
    """One use of a slot is some writes, and then some reads, unless TMA writes over it first."""
    found: list[list[PartAccess]] = []
    for access in part.accesses:
        use = found[-1] if found else []
        again = access.action == Action.TMA_LOAD and access.footprint in (a.footprint for a in use)
        if not use or again or (access.writes and not use[-1].writes):
            found.append([])
        found[-1].append(access)
    return found


def tiles_held(slots: list[Part]) -> Held:
    every = [(slot, use, _tiles(use)) for slot in slots for use in uses(slot)]
    names = tile_names(tile for *_, tiles in every for tile in tiles)
    held: Held = {slot: [] for slot in slots}
    for slot, use, tiles in every:
        if tiles:
            more = f" +{len(tiles) - 1}" * (len(tiles) > 1)
            listed = ", ".join([*map(str, tiles[:MAX_LISTED]), *["…"] * (len(tiles) > MAX_LISTED)])
            data = HeldData(names[tiles[0]] + more, listed, tiles)
        else:
            data = _untiled(use)
        held[slot] += [data] * len(use)
    return held


def _tiles(use: list[PartAccess]) -> tuple[Tile, ...]:
    """Those that were loaded, or if warps wrote the slot, those that it is stored to."""
    loaded = [access.tile for access in use if access.tile and access.writes]
    return tuple(joined(loaded or [access.tile for access in use if access.tile]))


def _untiled(use: list[PartAccess]) -> HeldData:
    if not use[0].writes:
        return HeldData("?", "data that nothing here was seen to write")
    if use[0].action == Action.TMA_LOAD:
        return HeldData(use[0].source or "data", f"data from {use[0].source or 'another CTA'}")
    sources = {access.source for access in use if access.writes}
    if len(sources) == 1 and (source := sources.pop()):
        return HeldData(source, f"a piece of {source} that warps copied here")
    return HeldData("data", "data that warps wrote")


def contents(run: Run, part: Part, held: list[HeldData]) -> Track[Content]:
    """Between accesses a part is full if it is unread or will be read again, and else free."""
    accesses, held = _in_bursts(part.accesses, held)
    events = [(a.start, 2, i) for i, a in enumerate(accesses)]
    events += [(max(a.end, a.start + 1), 0, i) for i, a in enumerate(accesses)]
    events += [(a.asked, 1, i) for i, a in enumerate(accesses) if a.asked < a.start]
    changes = [(0, Content("free", NOTHING, NONE))]
    writes: list[int] = []
    reads: list[int] = []
    begun, last = 0, NONE
    for time, kind, i in sorted(events):
        in_flight = writes if accesses[i].writes else reads
        if kind == 2:
            in_flight.append(i)
            begun = i + 1
        elif kind == 0:
            in_flight.remove(i)
            last = i
        coming = accesses[begun] if begun < len(accesses) else None
        state: State
        if writes or reads:
            state, i = ("filling", writes[-1]) if writes else ("reading", reads[-1])
        elif last != NONE and (accesses[last].writes or (coming and _keeps(run, part, coming))):
            state, i = "full", last
        elif coming and coming.writes and coming.asked <= time and part.space == Space.SHARED:
            state, i = "queued" if coming.action == Action.TMA_LOAD else "filling", begun
        else:
            state, i = "free", last
        site = accesses[i].site if i != NONE else NONE
        changes.append((time, Content(state, NOTHING if state == "free" else held[i], site)))
    return steps(changes)


def _in_bursts(
    accesses: list[PartAccess], held: list[HeldData]
) -> tuple[list[PartAccess], list[HeldData]]:
    """Warps fill or read a slot bit by bit, and it is not full, or free, until the last has."""
    bursts: list[PartAccess] = []
    data = []
    for access, what in zip(accesses, held, strict=True):
        if bursts and access.action in _BY_WARPS and access.action == (before := bursts[-1]).action:
            end, asked = max(before.end, access.end), min(before.asked, access.asked)
            bursts[-1] = before._replace(end=end, asked=asked)
        else:
            bursts.append(access)
            data.append(what)
    return bursts, data


def _keeps(run: Run, part: Part, access: PartAccess) -> bool:
    """Whether an access needs what the part holds: a read, a sum, or a warp's update of TMEM."""
    if not access.writes or part.space == Space.SHARED:
        return not access.writes
    if access.action != Action.MMA:
        return any(each.action == Action.MMA and each.writes for each in part.accesses[:8])
    return bool(run.ops["accumulates"][access.op])
