"""The passes, in their order, that cut a decoded Program down to what its time depends on."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import NDArray

from warpsight.sim.ir.passes.abstraction import abstract
from warpsight.sim.ir.passes.costing import add_work
from warpsight.sim.ir.passes.fusing import fuse
from warpsight.sim.ir.passes.registers import estimate_registers
from warpsight.sim.ir.passes.taint import drop_data
from warpsight.sim.ir.passes.unroll import unroll
from warpsight.sim.ir.passes.wgmma_registers import note_wgmma_registers
from warpsight.sim.ir.program import Program, walk


def for_timing(decoded: Program, arrays: Mapping[str, NDArray[Any]]) -> Program:
    """`arrays` holds the values of the integer tensors that may steer the kernel."""
    program, sites = abstract(decoded, bool(arrays)), decoded.sites
    program = replace(program, body=unroll(program.body, {}))
    registers = program.registers or estimate_registers(program)
    body = note_wgmma_registers(add_work(program.body, sites), sites)
    body, read, changed = drop_data(body, sites, program.tensors, program.maps, list(arrays))
    new_variables = itertools.count(program.variable_count)
    body = fuse(body, sites, new_variables.__next__)

    used = {s.site: sites[s.site] for s in walk(body) if s.site in sites}
    files = {site.file for site in used.values()}
    return replace(
        program,
        body=body,
        registers=registers,
        variable_count=next(new_variables),
        variable_types={},
        arrays={name: arrays[name].ravel().astype(np.int64).tolist() for name in read},
        given=list(arrays),
        shared_arrays=changed,
        sites=used,
        sources={file: text for file, text in program.sources.items() if file in files},
    )
