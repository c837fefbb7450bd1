"""What a run makes of its GPU, in words: memory, the roofline, an SM's room, and the waves."""

import math

import numpy as np

from warpsight.sim.analysis.stalls.accesses import WastefulLine
from warpsight.sim.analysis.stalls.roofline import memory_use, roofline
from warpsight.sim.analysis.stalls.waves import Waves
from warpsight.sim.analysis.wording import counted, figure, listed, percent
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Space

GRID = "the size of the grid"


def memory_sentence(run: Run) -> str:
    parts = [
        f"{use.memory} moves {figure(use.gb_per_s)} GB/s, {percent(use.share)} of its bandwidth"
        for use in memory_use(run)[::-1]
    ]
    return f"Memory: {'; '.join(parts)}." if parts else ""


def roofline_sentence(run: Run) -> str:
    if (found := roofline(run)) is None:
        return ""
    intensities = " and ".join(f"{figure(roof.intensity)} of {roof.memory}" for roof in found.roofs)
    roof = found.lowest
    limit = roof.limit_tflops if roof else found.peak_tflops
    name = f"{roof.memory} roof" if roof else "peak at full clock"
    return (
        f"Roofline: {intensities.replace(' of ', ' FLOP a byte of ', 1)}; "
        f"{percent(found.tflops / limit)} of the {name}, {figure(limit)} TFLOP/s."
    ) + " The FLOPs are estimated, as two for each float instruction." * found.is_estimate


def room_for_ctas(run: Run) -> dict[str, int]:
    """How many CTAs of an SM each resource lets work at once."""
    if not (run.occupancy and run.gpu):
        return {}
    room, allocations = (
        dict(run.occupancy.room),
        run.spans[run.spans["action"] == Action.TMEM_ALLOC],
    )
    first = allocations[run.warps["cta"][allocations["warp"]] == 0]
    ranges = run.ranges[np.isin(run.ranges["footprint"], first["footprint"])]
    ranges = ranges[ranges["space"] == Space.TMEM]
    if (columns := int((ranges["high"] - ranges["low"]).sum())) > 0:
        room["TMEM"] = max(run.gpu.whole("tmem_columns") // columns, 1)
    return room


def occupancy_limits(run: Run) -> tuple[int, list[str]]:
    """The CTAs that work on an SM at once, and what allows no more."""
    room = room_for_ctas(run)
    if run.gpu and run.grid and room:
        room[GRID] = math.ceil(math.prod(run.grid) / run.gpu["sm_count"])
    ctas = min(room.values(), default=0)
    return ctas, [name for name, count in room.items() if count == ctas]


def occupancy_sentence(run: Run) -> str:
    ctas, limits = occupancy_limits(run)
    if not (ctas and run.gpu and run.threads and run.occupancy):
        return ""
    amounts = {
        "shared memory": f" ({figure((run.shared_bytes or 0) / 1024)} KB a CTA)",
        "registers": f" (about {run.occupancy.registers} a thread)",
    }
    limits = [limit for limit in limits if limit != GRID] or limits
    amount = amounts.get(limits[0], "") if len(limits) == 1 else ""
    warps, most = ctas * math.ceil(run.threads / 32), run.gpu.whole("sm_warps")
    return (
        f"Occupancy: {counted(ctas, 'CTA')} on an SM, {warps} of its {most} warps, limited by "
        f"{listed(limits)}{amount}."
    )


def waste_phrase(line: WastefulLine) -> str:
    """What one line's accesses take, such as "8.0× the sectors of coalesced ones"."""
    if line.fault == "bank conflicts":
        return f"bank conflicts make its accesses take {line.factor:.1f}× the passes"
    mostly = f", most of them in {line.tensor}" if line.tensor else ""
    return f"its accesses touch {line.factor:.1f}× the sectors of coalesced ones{mostly}"


def waves_phrase(run: Run, waves: Waves) -> str:
    size = math.prod(run.cluster or ())
    place = {1: "SMs", 2: "pairs of SMs"}.get(size, f"groups of {size} SMs")
    tiles = counted(waves.tiles, "tile" if run.flops else "CTA" if size == 1 else "cluster")
    if waves.count == 1:
        return f"the grid has {tiles} for {waves.places} {place}"
    if occupancy_limits(run)[0] > 1:  # they run side by side, and not in waves
        return (
            f"{tiles} on {waves.places} {place} give {waves.last} of them {waves.count} each, "
            f"and the others only {waves.count - 1}"
        )
    return (
        f"{tiles} on {waves.places} {place} take {waves.count} waves, "
        f"and the last has work for only {waves.last}"
    )
