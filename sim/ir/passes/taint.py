"""Separating what derives from tensor data from the integers that steer the kernel."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from warpsight.sim.dtypes import is_float
from warpsight.sim.errors import InputError, SteeredByData
from warpsight.sim.ir.expr import DATA, Apply, Data, Expr, Missing, Ref, parts
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import IntegerWrite, Op
from warpsight.sim.ir.ops.op import Role, names_of
from warpsight.sim.ir.passes.pointers import READS, Pointers
from warpsight.sim.ir.program import (
    Assign,
    Block,
    If,
    Jump,
    Program,
    Site,
    Statement,
    While,
    Work,
    blocks_of,
    contains,
    inputs_of,
    jumps,
    operations,
    walk,
    with_blocks,
)
from warpsight.sim.ir.slicing import gather, slice_block
from warpsight.sim.launch import Tensor, TensorMap

_STEERING = ("int32", "int64", "bool")  # the types of lengths, indices and masks


def needs_array(place: object, tensors: Sequence[str]) -> SteeredByData:
    """The error for a place that depends on data. `tensors` are those that could steer it."""
    if not tensors:
        return SteeredByData(
            f"An address or a count at {place} depends on tensor data that the kernel computes. "
            "Warpsight follows only integers that are given as arrays."
        )
    return SteeredByData(
        f"The kernel at {place} is steered by the values of {', '.join(tensors)}. "
        f"Give them as {tensors[0]}=FILE.npy, or as a NumPy array in Python."
    )


def _could_steer(tensors: Mapping[str, Tensor], known: Collection[str]) -> list[str]:
    return [name for name, t in tensors.items() if t.dtype in _STEERING and name not in known]


def without_values(program: Program) -> list[str]:
    """The integer tensors that a Program only reads, and has no array for."""
    pointers = Pointers(program.body, list(program.tensors))
    outputs = pointers.names_of(pointers.written(program.maps))
    return _could_steer(program.tensors, [*program.given, *outputs])


class Slice(NamedTuple):
    body: Block
    read: list[str]  # the arrays that it needs
    changed: list[str]  # those of them that it also writes


class _Origins:
    """What keeps a value unknown, as a mask: tensors with no array, and two bits above them."""

    def __init__(self, pointers: Pointers, known: int) -> None:
        self.pointers, self.known = pointers, known
        self.computed, self.missing = 1 << len(pointers.tensors), 2 << len(pointers.tensors)
        self._of_variable = gather(pointers.body, lambda s: self._sources(*inputs_of(s)))

    def _sources(self, *exprs: Expr) -> tuple[int, set[int]]:
        mask, read = 0, set()
        for part in parts(*exprs):
            if isinstance(part, Ref):
                read.add(part.var)
            elif isinstance(part, Missing):
                mask |= self.missing
            elif isinstance(part, Data):
                mask |= self.computed
            elif part.op in READS:
                mask |= self.pointers.into(part.args[0]) & ~self.known
        return mask, read

    def of(self, *exprs: Expr) -> int:
        mask, read = self._sources(*exprs)
        for var in read:
            mask |= self._of_variable[var]
        return mask

    def data_in(self, *exprs: Expr) -> int:
        return self.of(*exprs) & ~self.missing


def drop_data(
    body: Block,
    sites: dict[int, Site],
    tensors: Mapping[str, Tensor],
    maps: Sequence[TensorMap],
    arrays: Sequence[str],
) -> Slice:
    """Keep the operations, the Work, and the integer assignments that they depend on."""
    body = _without_observed_data(body)
    pointers = Pointers(body, list(tensors))
    known = pointers.mask_of(arrays) & ~pointers.written(maps, by_threads=False)
    writes = list(operations(body, IntegerWrite))
    while True:  # an array that data is stored into is no longer known
        origins = _Origins(pointers, known)
        spoilt = pointers.into(*(s.address for s in writes if origins.of(*inputs_of(s))))
        if not spoilt & known:
            break
        known &= ~spoilt
    wanted = pointers.mask_of(_could_steer(tensors, arrays))
    cleaned = _Cleaner(origins, wanted, sites).block(body, False)

    # A write matters only if its memory is read to steer by. The top bit stands for shared memory.
    def memory(address: Expr) -> int:
        return pointers.into(address) or origins.computed

    def matters(s: Op | Work) -> bool:
        return not isinstance(s, IntegerWrite) or bool(memory(s.address) & read)

    read = 0
    while True:
        kept, before = slice_block(cleaned, matters, keep_whiles=True), read
        for part in parts(*(expr for s in walk(kept) for expr in inputs_of(s))):
            if isinstance(part, Apply) and part.op in READS:
                read |= memory(part.args[0])
        if not (read & ~before) or not any(memory(s.address) & read & ~before for s in writes):
            break
    integers = pointers.mask_of([name for name, t in tensors.items() if not is_float(t.dtype)])
    _refuse_unknowns(kept, origins, integers & ~spoilt, sites)
    changed = pointers.into(*(s.address for s in writes))
    return Slice(kept, pointers.names_of(read & known), pointers.names_of(read & known & changed))


def _without_observed_data(block: Block) -> Block:
    """An integer that was observed is known, whatever it was computed from."""
    return tuple(
        replace(s, value=Apply("observed", s.value.args[:1]))
        if isinstance(s, Assign) and isinstance(s.value, Apply) and s.value.op == "observed"
        else with_blocks(s, [_without_observed_data(inner) for inner in blocks_of(s)])
        for s in block
    )


class _Cleaner:
    """Marks the conditions on data, and drops the writes of it."""

    def __init__(self, origins: _Origins, wanted: int, sites: dict[int, Site]) -> None:
        self.origins, self.wanted, self.sites = origins, wanted, sites

    def block(self, block: Block, endless: bool) -> Block:
        """`endless` says that only a `break` can leave the loop around it."""
        out: list[Statement] = []
        for s in block:
            if endless and isinstance(s, If) and jumps(s.then, "break"):
                # A condition that is not known counts as false, so put the way out on that side.
                s = If(s.site, apply("eq", s.condition, 0), s.otherwise, s.then)
            if isinstance(s, If | While) and (unknown := self.origins.data_in(s.condition)):
                if not unknown & ~self.wanted and _does_work(s):
                    names = self.origins.pointers.names_of(unknown)
                    raise needs_array(self.sites.get(s.site), names)
                s = replace(s, condition=DATA)
            elif isinstance(s, Op):
                s = s.without(*names_of(type(s), Role.SOURCE))
                if isinstance(s, IntegerWrite) and self.origins.of(*inputs_of(s)):
                    continue  # shared memory holds tensor data wherever no integer is noted
            inside = endless if isinstance(s, If) else isinstance(s, While) and s.condition == 1
            out.append(with_blocks(s, [self.block(inner, inside) for inner in blocks_of(s)]))
        return tuple(out)


def _does_work(s: If | While) -> bool:
    """A loop that only waits for a flag, and a branch that only computes, can be passed over."""
    return contains((s,), Jump) or not all(
        op.spins if isinstance(s, While) else isinstance(op, IntegerWrite)
        for op in operations((s,), Op)
    )


def _refuse_unknowns(kept: Block, origins: _Origins, givable: int, sites: dict[int, Site]) -> None:
    statements = list(walk(kept))
    # Blame an operation if there is one, and not the assignment that leads to it.
    for s in sorted(statements, key=lambda s: not isinstance(s, Op)):
        if not isinstance(s, If | While) and (unknown := origins.data_in(*inputs_of(s))):
            names = [] if unknown & ~givable else origins.pointers.names_of(unknown)
            raise needs_array(sites.get(s.site), names)
    for s in statements:
        for part in parts(*inputs_of(s)):
            if isinstance(part, Missing):
                place = f"The statement at {sites[s.site]}" if s.site in sites else "The kernel"
                raise InputError(f"{place} needs {part.why}.")
