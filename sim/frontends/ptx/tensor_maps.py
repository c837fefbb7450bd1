"""The tensor maps that a kernel makes for itself with `tensormap.replace`.

Each becomes one of the Program's maps. Where the CTAs start theirs at different places in a tensor,
the map gets one more dimension, and the place becomes a coordinate along it.
"""

import math
from collections import defaultdict

from msgspec.structs import replace

from warpsight.sim.dtypes import bits_of
from warpsight.sim.errors import InputError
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
    operations,
    walk,
    with_blocks,
)
from warpsight.sim.launch import MAP_DTYPES, TensorMap

ALIGNMENT, MAX_RANK = 16, 5  # of a map's address in bytes, and of its dimensions
# The instruction numbers three of the element types otherwise than the driver does.
DEVICE_DTYPES = (*MAP_DTYPES[:8], "float32", "float64", "bfloat16", *MAP_DTYPES[11:])
Fields = dict[str, dict[Expr, Expr]]  # by name, and then by dimension


def read_tensor_maps(program: Program) -> Program:
    if not any(map(_is_edit, operations(program.body, ops.Hint))):
        return program
    reader = _MapReader(program)
    body = reader.block(program.body)
    body = (*reader.at_start, *reader.with_numbers(body))
    return replace(program, body=body, maps=reader.maps, variable_count=reader.variable_count)


def _is_edit(s: Statement) -> bool:
    return isinstance(s, ops.Hint) and s.has("tensormap")


class _MapReader(Builder):
    def __init__(self, program: Program) -> None:
        super().__init__(program.sites, program.variable_count)
        self.program, self.maps = program, list(program.maps)
        self.definitions = Definitions(program.body)
        self.fields: Fields = defaultdict(dict)
        # By where the first CTA keeps it: a map's number, and its extra coordinate if it has one.
        self.made: dict[Expr | None, tuple[int, tuple[Expr, ...]]] = {}
        self.at_start: list[Statement] = []  # so that every warp knows those coordinates

    def unknown(self, what: str) -> InputError:
        return InputError(
            f"The tensor descriptor at {self.sites.get(self.site)} {what}, and Warpsight must know "
            "it from the launch. Describe the whole tensor once, or load through pointers."
        )

    def block(self, block: Block) -> Block:
        with self.nested() as statements:
            for s in block:
                self.site = s.site
                # One thread edits the map under a predicate, and all need to know its place.
                inside = [s, *getattr(s, "then", ())]
                for edit in (each for each in inside if isinstance(each, ops.Hint)):
                    self.note(edit)
                if all(isinstance(each, ops.Op) for each in inside[1:]) and inside[1:]:
                    self.emit(s)
                else:
                    self.emit(with_blocks(s, [self.block(inner) for inner in blocks_of(s)]))
        return tuple(statements)

    def note(self, edit: ops.Hint) -> None:
        if _is_edit(edit) and edit.has("replace"):
            _, *dimension, value = edit.extras
            self.fields[edit.spelling.split(".")[3]][dimension[0] if dimension else 0] = value
        elif _is_edit(edit):
            place = self.in_first_block(edit.extras[0])
            if place is None or place in self.made:
                raise self.unknown("is made anew in a pipelined loop")
            self.made[place] = len(self.maps), self.add_map()
            self.fields.clear()

    def constants(self, name: str) -> tuple[int, ...]:
        values = [self.fields[name][at] for at in range(len(self.fields[name]))]
        if not all(isinstance(value, int) for value in values):
            raise self.unknown("has a shape or a stride that the kernel computes or loads")
        return tuple(value for value in values if isinstance(value, int))

    def add_map(self) -> tuple[Expr, ...]:
        address, tensors = self.fields["global_address"][0], list(self.program.tensors.items())
        numbers = {leaf >> TENSOR_SHIFT for leaf in self.definitions.leaves(address)}
        if len(numbers := {n for n in numbers if 0 < n <= len(tensors)}) != 1:
            raise self.unknown("points into a tensor that the kernel chooses")
        (name, tensor), base = tensors[min(numbers) - 1], min(numbers) << TENSOR_SHIFT
        (dtype,), (swizzle,) = self.constants("elemtype"), self.constants("swizzle_mode")
        sizes = map(self.constants, ("global_dim", "global_stride", "box_dim"))
        dims, strides, box = sizes
        described = TensorMap(name, DEVICE_DTYPES[dtype], dims, strides, box, swizzle)
        if isinstance(address, int):
            self.maps.append(replace(described, offset=address - base))
            return ()
        if len(dims) == MAX_RANK:
            raise self.unknown("has five dimensions and an address that the kernel computes")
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
            raise self.unknown("has an address that other warps work out as they run")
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
                self.site, place = s.site, self.in_first_block(s.tensor_map)
                if place in self.made:
                    number, extra = self.made[place]
                    s = replace(s, tensor_map=number)
                    if not isinstance(s, ops.PrefetchTensorMap):
                        s = replace(s, coordinates=(*s.coordinates, *extra))
                elif s.tensor_map not in range(len(self.program.maps)):
                    raise self.unknown("is one of several that the kernel chooses from")
            elif _is_edit(s):
                s = ops.Hint(s.site)
            out.append(with_blocks(s, [self.with_numbers(inner) for inner in blocks_of(s)]))
        return tuple(out)
