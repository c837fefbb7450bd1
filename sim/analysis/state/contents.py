"""What each slot and accumulator holds, and whether it is filling, full, being read or free."""

from functools import lru_cache
from typing import Literal, NamedTuple

from warpsight.sim.analysis.state.storage import Part, PartAccess
from warpsight.sim.analysis.state.tiles import Tile
from warpsight.sim.analysis.state.track import Track, steps
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Space

State = Literal["free", "filling", "full", "reading"]


class HeldData(NamedTuple):
    name: str  # short enough for a slot: "A 3,12", "S0"
    detail: str
    tile: Tile | None = None


class Content(NamedTuple):
    state: State
    held: HeldData
    site: int  # of the access in flight, or else of the last one


NOTHING = HeldData("", "")


def tiles_held(part: Part) -> list[HeldData]:
    """For each access to a slot, its tile. One use of a slot is some writes, then some reads."""
    uses: list[list[PartAccess]] = []
    for access in part.accesses:
        if not uses or (access.writes and not uses[-1][-1].writes):
            uses.append([])
        uses[-1].append(access)
    held = []
    for use in uses:
        tile = None
        for copied in (access.tile for access in use if access.tile):
            tile = tile.joined(copied) if tile and tile.tensor == copied.tensor else copied
        held += [_named(tile) if tile else HeldData("data", "data that warps wrote")] * len(use)
    return held


@lru_cache(1 << 12)
def _named(tile: Tile) -> HeldData:
    return HeldData(tile.name, str(tile), tile)


def sums_held(run: Run, parts: list[Part]) -> dict[Part, list[HeldData]]:
    """The same for TMEM, named by where the data goes.

    If an MMA takes an operand from TMEM, this is attention: that operand is P, which warps wrote
    over the scores S, and that MMA sums O.
    """
    fed = {a.op for p in parts for a in p.accesses if a.action == Action.MMA and not a.writes}
    kinds = {
        part: "O" if any(a.writes and a.op in fed for a in part.accesses) else "S" if fed else "acc"
        for part in parts
    }
    meanings = {"S": "scores", "P": "probabilities", "O": "output", "acc": "accumulator"}
    accumulates = run.ops["accumulates"].tolist()
    held: dict[Part, list[HeldData]] = {}
    for part, kind in kinds.items():
        alike = [other for other in parts if kinds[other] == kind]
        number = alike.index(part) if len(alike) > 1 else ""
        held[part], now, count = [], NOTHING, 0
        for access in part.accesses:
            if access.action == Action.MMA and access.writes:
                count = count + 1 if accumulates[access.op] else 1
                batches = "1 batch" if count == 1 else f"{count} batches"
                now = HeldData(f"{kind}{number}", f"{meanings[kind]}, from {batches} of MMAs")
            elif access.writes and kind == "S":
                now = HeldData(f"P{number}", f"{meanings['P']}, written over the scores")
            held[part].append(now)
    return held


def contents(run: Run, part: Part, held: list[HeldData]) -> Track[Content]:
    """Between accesses a part is full if it is unread or will be read again, and else free."""
    accesses = part.accesses
    events = [(a.start, True, i) for i, a in enumerate(accesses)]
    events += [(max(a.end, a.start + 1), False, i) for i, a in enumerate(accesses)]
    changes = [(0, Content("free", NOTHING, NONE))]
    writes: list[int] = []
    reads: list[int] = []
    begun = 0
    for time, begins, i in sorted(events):
        in_flight = writes if accesses[i].writes else reads
        if begins:
            in_flight.append(i)
            begun = i + 1
        else:
            in_flight.remove(i)
        state: State
        if writes or reads:
            state, i = ("filling", writes[-1]) if writes else ("reading", reads[-1])
        elif accesses[i].writes or (begun < len(accesses) and _keeps(run, part, accesses[begun])):
            state = "full"
        else:
            state = "free"
        changes.append(
            (time, Content(state, NOTHING if state == "free" else held[i], accesses[i].site))
        )
    return steps(changes)


def _keeps(run: Run, part: Part, access: PartAccess) -> bool:
    """Whether an access needs what the part holds: a read, a sum, or a warp's update of TMEM."""
    if not access.writes or part.space == Space.SHARED:
        return not access.writes
    return access.action != Action.MMA or bool(run.ops["accumulates"][access.op])
