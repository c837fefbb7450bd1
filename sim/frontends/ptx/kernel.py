"""A compiled kernel with all that its launch says, and the steps that make its Program."""

import linecache
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from msgspec.structs import replace

from warpsight.sim.frontends.ptx.flow import structure
from warpsight.sim.frontends.ptx.folding import fold
from warpsight.sim.frontends.ptx.guards import join_guards
from warpsight.sim.frontends.ptx.loops import count_loops
from warpsight.sim.frontends.ptx.parser import Entry, parse
from warpsight.sim.frontends.ptx.reader import Reader, special_registers
from warpsight.sim.frontends.ptx.tensor_maps import fold_tensor_maps
from warpsight.sim.ir.expr import PARAMETER_MAPS, RANK_SHIFT, TENSOR_SHIFT, Apply, Expr
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import Program, Region
from warpsight.sim.launch import Launch

SCRATCH = 1 << 32  # an address that is in no tensor, for memory that only holds tensor maps


class Argument(NamedTuple):
    """What one of the kernel's parameters is given."""

    kind: Literal["bits", "tensor", "map", "scratch"]
    name: str = ""  # of the tensor or the map, in the Launch
    value: int = 0  # a scalar's bits, or the bytes of scratch memory


class Cubin(NamedTuple):
    """What ptxas made. The figures are for one thread."""

    code: bytes
    registers: int
    spill_bytes: int


@dataclass(frozen=True)
class PtxKernel:
    """It stands in a Launch where a PrimFunc would. Its threads lie along x."""

    name: str
    ptx: str
    arguments: tuple[Argument, ...]
    grid: tuple[int, int, int]
    cluster: tuple[int, int, int]
    threads: int
    shared_bytes: int  # the dynamic ones
    files: tuple[str, ...] = ()  # the user's, in which the PTX's line numbers lie
    regions: tuple[Region, ...] = ()
    language: str = "PTX"  # that its author wrote
    # Rewrites what only one compiler does, once the constants are folded.
    adapt: Callable[[Program], Program] = lambda program: program
    # These three are for running it on a card.
    compiler: str = ""
    cubin: Cubin | None = None
    assemble: Callable[[str], Cubin] | None = None


def decode_ptx(launch: Launch) -> Program:
    kernel: PtxKernel = launch.kernel
    entry = parse(kernel.ptx)
    program = Program(
        body=(),
        grid=kernel.grid,
        cluster=kernel.cluster,
        threads=kernel.threads,
        registers=launch.registers or 0,
        language=kernel.language,
        tensors=dict(launch.tensors),
        maps=list(launch.tensor_maps.values()),
        roles={name: list(warps) for name, warps in launch.roles.items()},
        regions=list(kernel.regions),
        sources={file: "".join(linecache.getlines(file)) for file in kernel.files},
        useful_flops=launch.useful_flops,
        outputs=tuple(launch.outputs),
        notes=list(launch.notes),
        name=kernel.name,
    )
    shared, static_bytes = _shared_addresses(entry)
    symbols = special_registers(program) | shared | _arguments(entry, launch)
    reader = Reader(entry, symbols, list(kernel.files))
    program = replace(
        program,
        body=structure(reader.read(), reader),
        shared_bytes=static_bytes + kernel.shared_bytes,
        variable_count=reader.variable_count,
        variable_types=reader.variable_types,
        array_sizes=reader.array_sizes,
        sites=reader.sites,
    )
    program = fold(count_loops(kernel.adapt(fold(program))))
    program = fold_tensor_maps(program)
    return replace(program, body=join_guards(program.body))


def _shared_addresses(entry: Entry) -> tuple[dict[str, Expr], int]:
    """Those of its arrays, and where the dynamic memory starts, which is after all of them."""
    own, addresses, end = apply("lshift", Apply("rank"), RANK_SHIFT), {}, 0
    for name, array in sorted(entry.variables.items(), key=lambda pair: not pair[1].size):
        if array.space == "shared":
            end += -end % array.alignment
            addresses[name] = apply("add", own, end)
            end += array.size
    return addresses, end


def _arguments(entry: Entry, launch: Launch) -> dict[str, Expr]:
    tensors = {name: number << TENSOR_SHIFT for number, name in enumerate(launch.tensors, 1)}
    values: dict[str, Expr] = {}
    for name, (kind, given, value) in zip(entry.parameters, launch.kernel.arguments, strict=True):
        if kind == "map":
            values[name] = PARAMETER_MAPS[list(launch.tensor_maps).index(given)]
        else:
            values[name] = tensors[given] if given else SCRATCH if kind == "scratch" else value
    return values
