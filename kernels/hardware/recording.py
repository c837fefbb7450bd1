"""Deciding what to record of a kernel, and writing down what the records will mean."""

import linecache
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from warpsight.kernels.hardware.probes import Probes
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.lower import HOPPER, lower
from warpsight.sim.frontends.tirx.sites import number_sites
from warpsight.sim.frontends.tirx.tracer import trace
from warpsight.sim.gpu import REFERENCE_GPU, load_gpu
from warpsight.sim.ir.ops import ClcTryCancel, TmaStore
from warpsight.sim.ir.program import Program, contains, operations
from warpsight.sim.launch import Launch
from warpsight.sim.simulation import simulate_program
from warpsight.sim.tables import NONE


@dataclass(frozen=True)
class ProbeBuilds:
    builds: dict[str, Any]  # PrimFuncs
    probes: dict[str, Any]  # for the manifest, where `runner/timeline.py` finds it


def plan_recording(
    launch: Launch, arch: str, grid: list[int], cluster: list[int], threads: int, names: Any = None
) -> ProbeBuilds:
    notes = []
    try:
        program = trace(launch, arch, names)
    except InputError as error:  # the hardware runs more than the tracer can follow
        program = Program(body=())
        notes.append(f"Branches on tensor data are not recorded: {error}")
    numbered, sites = number_sites(launch.kernel)
    marked = lower(numbered, arch)
    # Under cluster launch control, only the first wave of clusters ever starts.
    recorded = _recorded_blocks(grid, cluster, contains(program.body, ClcTryCancel))
    probes, rehearsal = (
        Probes(marked, sites, threads, recorded, program.data_branches, rehearse)
        for rehearse in (False, True)
    )
    maps = {op.site: op.tensor_map for op in operations(program.body, TmaStore)}
    events = [
        event._asdict() | {"map": maps[event.site] if type(maps.get(event.site)) is int else NONE}
        for event in probes.events
    ]
    used = {e.site: probes.sites[e.site] for e in probes.events if e.site != NONE} | program.sites
    files = sorted({site.file for site in used.values() if site.file})
    roles, role_of_warp = _roles(launch, program, math.prod(cluster), math.ceil(threads / 32))
    return ProbeBuilds(
        {"probed": probes.func, "rehearsed": rehearsal.func},
        {
            "events": events,
            "recorded": recorded,
            "role_of_warp": role_of_warp,
            "notes_tiles": probes.notes_tiles,
            "run": {
                "roles": roles,
                "sites": used,
                "sources": {file: "".join(linecache.getlines(file)) for file in files},
                "maps": program.maps,
                "regions": program.regions,
            },
            "notes": notes,
        },
    )


def _recorded_blocks(grid: list[int], cluster: list[int], first_wave: bool) -> list[int]:
    """The first cluster and one from the middle, in rank order. More would only add bulk."""
    counts = [blocks // size for blocks, size in zip(grid, cluster, strict=True)]
    last = math.prod(counts) - 1
    blocks = []
    for chosen in sorted({0, min(1, last) if first_wave else (last + 1) // 2}):
        corner = np.multiply(np.unravel_index(chosen, counts[::-1]), cluster[::-1])
        for inside in np.ndindex(*cluster[::-1]):
            blocks.append(int(np.ravel_multi_index(tuple(corner + inside), grid[::-1])))
    return blocks


def _roles(
    launch: Launch, program: Program, cluster_size: int, warps: int
) -> tuple[list[str], list[list[int]]]:
    """The roles, and each warp's by cluster rank. A simulation names them, so the two agree."""
    given = {int(warp): name for name, group in launch.roles.items() for warp in group}
    names = [[given.get(warp, "compute") for warp in range(warps)] for _ in range(cluster_size)]
    if program.body:
        with suppress(InputError):
            run = simulate_program(program, load_gpu(REFERENCE_GPU[program.arch or HOPPER]))
            for warp in run.warps[run.warps["cta"] < cluster_size]:
                names[run.ctas["rank"][warp["cta"]]][warp["index"]] = run.roles[warp["role"]]
    roles = list(dict.fromkeys(name for of_rank in names for name in of_rank))
    return roles, [[roles.index(name) for name in of_rank] for of_rank in names]
