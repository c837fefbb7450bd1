"""From a Launch to a Program: number, lower, read, unroll, count, slice and fuse."""

import linecache
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from warpsight.sim.dtypes import is_float
from warpsight.sim.errors import InputError, unknown
from warpsight.sim.frontends.arrays import read_array
from warpsight.sim.frontends.tirx.lower import lower, required_arch
from warpsight.sim.frontends.tirx.names import pool_regions
from warpsight.sim.frontends.tirx.read import Reader
from warpsight.sim.frontends.tirx.sites import number_sites
from warpsight.sim.frontends.tirx.target import describe, notes_of
from warpsight.sim.ir.passes.costing import add_work
from warpsight.sim.ir.passes.fusing import fuse
from warpsight.sim.ir.passes.pointers import Pointers
from warpsight.sim.ir.passes.registers import estimate_registers
from warpsight.sim.ir.passes.taint import drop_data
from warpsight.sim.ir.passes.unroll import unroll
from warpsight.sim.ir.program import Program, walk
from warpsight.sim.launch import Launch, Tensor


def trace(launch: Launch, arch: str, buffer_names: Mapping[Any, str] | None = None) -> Program:
    """Trace a Launch whose kernel is a PrimFunc. `arch` is for a kernel that would run on any."""
    programs: list[Program] = []
    overwritten: list[Any] = []  # the arrays that a launch so far writes
    for each in (launch, *launch.then):
        fresh = {
            name: array
            for name, array in each.arrays.items()
            if not any(np.may_share_memory(array, stale) for stale in overwritten)
        }
        program = _trace_one(replace(each, arrays=fresh), arch, dict(buffer_names or {}))
        if launch.then:
            pointers = Pointers(program.body, list(program.tensors))
            written = pointers.names_of(pointers.written(program.maps))
            overwritten += (each.arrays[name] for name in written if name in each.arrays)
        programs.append(program)
    first, *later = programs
    first.then, first.arch = later, next((p.arch for p in programs if p.arch), None)
    return first


def _lowered(launch: Launch, arch: str, buffer_names: dict[Any, str]) -> tuple[Any, ...]:
    required = required_arch(launch.kernel)
    numbered, sites = number_sites(launch.kernel)
    try:
        lowered = lower(numbered, required or arch)
    except Exception as error:
        raise InputError(f"TVM cannot lower the kernel: {describe(error)}") from error
    return lowered, required, sites, *pool_regions(launch.kernel, buffer_names)


def _trace_one(launch: Launch, arch: str, buffer_names: dict[Any, str]) -> Program:
    lowered, required, sites, regions, pool_bytes = _lowered(launch, arch, buffer_names)
    reader = Reader(launch, sites, pool_bytes)
    body = reader.read(lowered)
    if "threadIdx.x" not in reader.extents:
        raise InputError("The function launches no GPU threads. Is T.device_entry() missing?")
    grid, threads = reader.dims("blockIdx"), math.prod(reader.dims("threadIdx"))
    if min(grid) <= 0:
        raise InputError(f"The kernel's grid is {grid}: this shape leaves it no work.")
    arrays = _checked_arrays(launch, reader.tensors)
    body = unroll(body, {})
    registers = launch.registers or estimate_registers(
        body, reader.array_sizes, threads, reader.limits
    )
    body = add_work(body, sites)
    body, read, changed = drop_data(body, sites, reader.tensors, reader.maps, list(arrays))
    body = fuse(body, sites, reader.new_variable)

    used = {s.site: sites[s.site] for s in walk(body) if s.site in sites}
    files = sorted({site.file for site in used.values() if site.file})
    return Program(
        body=body,
        grid=grid,
        cluster=reader.dims("clusterCtaIdx"),
        threads=threads,
        shared_bytes=reader.shared_bytes,
        registers=registers,
        arch=required,
        array_sizes=reader.array_sizes,
        tensors=reader.tensors,
        maps=reader.maps,
        arrays={name: arrays[name].ravel().astype(np.int64).tolist() for name in read},
        given=list(arrays),
        shared_arrays=changed,
        roles={name: [int(warp) for warp in warps] for name, warps in launch.roles.items()},
        regions=regions + reader.static_regions,
        sites=used,
        sources={file: "".join(linecache.getlines(file)) for file in files},
        useful_flops=launch.useful_flops,
        outputs=tuple(launch.outputs),
        notes=notes_of(launch),
        name=str(launch.kernel.attrs.get("global_symbol", "kernel")),
    )


def _checked_arrays(launch: Launch, tensors: dict[str, Tensor]) -> dict[str, Any]:
    arrays = {name: read_array(name, array) for name, array in launch.arrays.items()}
    for name, array in arrays.items():
        if name not in tensors:
            raise unknown("tensor in Launch.arrays:", name, tensors)
        shape, dtype = tensors[name].shape, tensors[name].dtype
        if is_float(dtype):
            raise InputError(f"{name} is a tensor of {dtype}, and only integers steer a kernel.")
        if shape and math.prod(shape) != array.size:
            raise InputError(f"{name} has the shape {shape}, and its array has {array.shape}.")
    return arrays
