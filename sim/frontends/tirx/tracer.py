"""From a Launch to a Program: number the statements, lower them, and read them."""

import linecache
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.arrays import checked_arrays
from warpsight.sim.frontends.ptx.kernel import PtxKernel, decode_ptx
from warpsight.sim.frontends.tirx.lower import has_unbound_ids, lower, required_arch
from warpsight.sim.frontends.tirx.names import pool_regions
from warpsight.sim.frontends.tirx.read import MAX_REGISTERS, MIN_CTAS, Reader
from warpsight.sim.frontends.tirx.sites import number_sites
from warpsight.sim.frontends.tirx.target import notes_of
from warpsight.sim.ir.passes.map_copies import follow_map_copies
from warpsight.sim.ir.passes.pointers import Pointers
from warpsight.sim.ir.passes.timing import for_timing
from warpsight.sim.ir.program import Program
from warpsight.sim.launch import Launch


def trace(launch: Launch, arch: str, buffer_names: Mapping[Any, str] | None = None) -> Program:
    """The Program to time. `arch` is for a PrimFunc that runs on any."""
    programs: list[Program] = []
    overwritten: list[Any] = []  # the arrays that a launch so far writes
    for each in (launch, *launch.then):
        fresh = {
            name: array
            for name, array in each.arrays.items()
            if not any(np.may_share_memory(array, stale) for stale in overwritten)
        }
        decoded = decode(replace(each, arrays=fresh), arch, buffer_names)
        program = for_timing(decoded, checked_arrays(fresh, decoded.tensors))
        if launch.then:
            pointers = Pointers(program.body, list(program.tensors))
            written = pointers.names_of(pointers.written(program.maps))
            overwritten += (each.arrays[name] for name in written if name in each.arrays)
        program.allocations = dict(each.allocations)
        programs.append(program)
    first, *later = programs
    first.then, first.arch = later, next((p.arch for p in programs if p.arch), None)
    return first


def _lowered(launch: Launch, arch: str, buffer_names: dict[Any, str]) -> tuple[Any, ...]:
    required = required_arch(launch.kernel)
    numbered, sites = number_sites(launch.kernel)
    lowered = lower(numbered, required or arch)
    return lowered, required, sites, *pool_regions(launch.kernel, buffer_names)


def decode(launch: Launch, arch: str, buffer_names: Mapping[Any, str] | None = None) -> Program:
    """The Program of one launch, with all that its kernel says."""
    if isinstance(launch.kernel, PtxKernel):
        return decode_ptx(launch)
    lowered, required, sites, regions, pool_bytes = _lowered(launch, arch, dict(buffer_names or {}))
    if has_unbound_ids(lowered):
        raise InputError("Call T.device_entry() before T.cta_id, T.thread_id and their kin.")
    reader = Reader(launch, sites, pool_bytes)
    body = reader.read(lowered)
    if "threadIdx.x" not in reader.extents:
        raise InputError("The function launches no GPU threads. Is T.device_entry() missing?")
    if min(grid := reader.dims("blockIdx")) <= 0:
        raise InputError(f"The kernel's grid is {grid}: this shape leaves it no work.")
    files = sorted({site.file for site in sites.values() if site.file})
    program = Program(
        body=body,
        grid=grid,
        cluster=reader.dims("clusterCtaIdx"),
        threads=math.prod(reader.dims("threadIdx")),
        shared_bytes=reader.shared_bytes,
        registers=launch.registers or 0,
        max_registers=reader.limits.get(MAX_REGISTERS, 255),
        min_ctas=reader.limits.get(MIN_CTAS, 1),
        arch=required,
        variable_count=reader.variable_count,
        variable_types=reader.variable_types,
        array_sizes=reader.array_sizes,
        tensors=reader.tensors,
        maps=reader.maps,
        maps_in_memory=reader.maps_in_memory(),
        roles={name: [int(warp) for warp in warps] for name, warps in launch.roles.items()},
        regions=regions + reader.static_regions,
        sites=sites,
        sources={file: "".join(linecache.getlines(file)) for file in files},
        useful_flops=launch.useful_flops,
        outputs=tuple(launch.outputs),
        notes=notes_of(launch),
        name=str(launch.kernel.attrs.get("global_symbol", "kernel")),
    )
    return follow_map_copies(program)
