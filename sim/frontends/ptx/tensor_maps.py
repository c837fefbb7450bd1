"""Constant folding for the tensor maps that a kernel builds with `tensormap.replace`.

Where all of them follow from the launch, each becomes one of the Program's maps at once. Every
warp then knows them without waiting for the one that builds them, so the grid can be sampled.
Where the CTAs start theirs at different places in a tensor, the map gets one more dimension, and
the place becomes a coordinate along it. Any other kernel is left to `engine/tensor_maps.py`.
"""

import math

from msgspec.structs import replace

from warpsight.sim.dtypes import bits_of
from warpsight.sim.engine.tensor_maps import Fields, UnknownMap, describe
from warpsight.sim.frontends.ptx.variables import Definitions
from warpsight.sim.ir import ops
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.expr import TENSOR_SHIFT, Apply, Expr, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import (
    Assign,
    Block,
    Program,
    Statement,
    blocks_of,
    contains,
    walk,
    with_blocks,
)

ALIGNMENT, MAX_RANK = 16, 5  # of a map's address in bytes, and of its dimensions
_ADDRESS = "global_address", 0


def fold_tensor_maps(program: Program) -> Program:
    if not contains(program.body, ops.TensorMapCpFenceProxy):
        return program
    folder = _MapFolder(program)
    try:
        body = folder.with_numbers(folder.block(program.body))
    except UnknownMap:
        return program
    body = (*folder.at_start, *body)
    return replace(program, body=body, maps=folder.maps, variable_count=folder.variable_count)


class _MapFolder(Builder):
    def __init__(self, program: Program) -> None:
        super().__init__(program.sites, program.variable_count)
        self.program, self.maps = program, list(program.maps)
        self.definitions = Definitions(program.body)
        self.fields: Fields = {}
        # By where the first CTA keeps it: a map's number, and its extra coordinate if it has one.
        self.made: dict[Expr | None, tuple[int, tuple[Expr, ...]]] = {}
        self.at_start: list[Statement] = []  # so that every warp knows those coordinates

    def block(self, block: Block) -> Block:
        with self.nested() as statements:
            for s in block:
                self.site = s.site
                # One thread edits the map under a predicate, and all need to know its place.
                inside = [s, *getattr(s, "then", ())]
                if all(isinstance(each, ops.Op) for each in inside[1:]) and (
                    inside[1:] or not blocks_of(s)
                ):
                    for each in inside:
                        self.note(each)
                    self.emit(s)
                else:
                    self.emit(with_blocks(s, [self.block(inner) for inner in blocks_of(s)]))
        return tuple(statements)

    def note(self, s: Statement) -> None:
        if isinstance(s, ops.TensorMapReplace):
            if s.has("global") or not isinstance(s.dimension, int):
                raise UnknownMap("is changed where it lies")
            self.fields[s.field, s.dimension] = s.value
        elif isinstance(s, ops.TensorMapCpFenceProxy):
            place = self.in_first_block(s.address)
            if place is None or place in self.made:
                raise UnknownMap("is made anew in a pipelined loop")
            self.made[place] = len(self.maps), self.add_map()
            self.fields.clear()

    def add_map(self) -> tuple[Expr, ...]:
        address = self.fields.pop(_ADDRESS, 0)
        if not all(isinstance(value, int) for value in self.fields.values()):
            raise UnknownMap("has a shape or a stride that the kernel computes or loads")
        numbers = {leaf >> TENSOR_SHIFT for leaf in self.definitions.leaves(address)}
        if len(numbers := {n for n in numbers if 0 < n <= len(self.program.tensors)}) != 1:
            raise UnknownMap("points into a tensor that the kernel chooses")
        base = address if isinstance(address, int) else min(numbers) << TENSOR_SHIFT
        described = describe(self.fields | {_ADDRESS: base}, self.program)
        if isinstance(address, int):
            self.maps.append(described)
            return ()
        dims, strides, box = described.dims, described.strides, described.box
        if len(dims) == MAX_RANK:
            raise UnknownMap("has five dimensions and an address that the kernel computes")
        tensor = self.program.tensors[described.tensor]
        places = -(-math.prod(tensor.shape) * bits_of(tensor.dtype) // 8 // ALIGNMENT)
        grown = {"dims": (*dims, places), "strides": (*strides, ALIGNMENT), "box": (*box, 1)}
        self.maps.append(replace(described, **grown))
        place = self.temporary()
        setting = Assign(
            self.site, place, apply("floordiv", apply("sub", address, base), ALIGNMENT)
        )
        if (behind := self.definitions.behind(address)) is not None:
            self.at_start += [*behind, setting]
        elif any(isinstance(s, ops.SetMaxNReg) for s in walk(self.program.body)):
            raise UnknownMap("has an address that other warps work out as they run")
        else:
            self.emit(setting)
        return (place,)

    def in_first_block(self, address: Expr) -> Expr | None:
        if (behind := self.definitions.behind(address)) is None:
            return None
        values: dict[int, Expr] = {}

        def value(e: Expr) -> Expr:
            if isinstance(e, Apply):
                return 0 if e.op in ("block", "rank") else apply(e.op, *map(value, e.args))
            return values[e.var] if isinstance(e, Ref) else e

        for s in behind:
            values[s.target.var] = value(s.value)
        return value(address)

    def with_numbers(self, block: Block) -> Block:
        out: list[Statement] = []
        for s in block:
            if isinstance(s, ops.TmaLoad | ops.TmaStore | ops.TmaPrefetch | ops.PrefetchTensorMap):
                if isinstance(s.tensor_map, Apply):
                    if (place := self.in_first_block(s.tensor_map.args[0])) not in self.made:
                        raise UnknownMap("is one of several that the kernel chooses from")
                    number, extra = self.made[place]
                    s = replace(s, tensor_map=number)
                    if not isinstance(s, ops.PrefetchTensorMap):
                        if extra and s.four_rows:
                            raise UnknownMap("has a computed address, and is for separate rows")
                        s = replace(s, coordinates=(*s.coordinates, *extra))
            elif isinstance(s, ops.Op) and s.writes_map:
                s = ops.Hint(s.site)
            out.append(with_blocks(s, [self.with_numbers(inner) for inner in blocks_of(s)]))
        return tuple(out)
