"""The data of a stretch of straight code as a graph, with its moves, packs and unpacks gone.

Registers are untyped bits, and kernels move them about more than they compute with them. Each node
knows how many bits it has, so that a value which is packed and unpacked again is the same node.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import partial

import numpy as np

from warpsight.sim.ir.array_operators import ON_ARRAYS, Array, as_int64

_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_NEED_SIGN = (*_COMPARISONS[2:], "min", "max", "div", "rem", "floordiv", "mod", "rshift")


@dataclass(eq=False)
class Node:
    kind: Hashable  # nodes of one kind have the same function, and can be computed together
    args: "tuple[Node, ...]" = ()
    bits: int | None = None  # it is from 0 to 2^bits - 1, if that is known
    function: Callable[..., Array] | None = None
    value: int | None = None  # of a constant
    slot: int | None = None  # its place in the register file, once it has one
    ready: int = 0  # the first of its line's stops at which its inputs are there


class Graph:
    def __init__(self) -> None:
        self._nodes: dict[Hashable, Node] = {}

    def node(
        self, kind: Hashable, function: Callable[..., Array], *args: Node, bits: int | None = None
    ) -> Node:
        if (kind, args) not in self._nodes:
            ready = max((arg.ready for arg in args), default=0)
            self._nodes[kind, args] = Node(kind, args, bits, function, ready=ready)
        return self._nodes[kind, args]

    def constant(self, value: int) -> Node:
        if value not in self._nodes:
            bits = min(value.bit_length(), 64) if value >= 0 else None
            self._nodes[value] = Node("constant", bits=bits, value=value)
        return self._nodes[value]

    def field(self, x: Node, low: int, width: int) -> Node:
        """`width` bits from bit `low` on."""
        if x.bits is not None:
            if low == 0 and x.bits <= width:
                return x
            width = min(width, x.bits - low)
        if x.value is not None or width <= 0:
            return self.constant((x.value or 0) >> low & (1 << max(width, 0)) - 1)
        match x.kind:
            case ("join", int(at)) if low + width <= at:
                return self.field(x.args[0], low, width)
            case ("join", int(at)) if low >= at:
                return self.field(x.args[1], low - at, width)
            case ("field", int(first), _):
                return self.field(x.args[0], first + low, width)
            case "signed" if low + width <= (x.args[1].value or 0):
                return self.field(x.args[0], low, width)
        return self.node(("field", low, width), partial(_field, low, width), x, bits=width)

    def join(self, low: Node, high: Node, at: int) -> Node:
        """`high` above the `at` bits of `low`."""
        if low.value is not None and high.value is not None:
            return self.constant(low.value | high.value << at)
        if high.value == 0:
            return low
        bits = min(at + high.bits, 64) if high.bits is not None else None
        return self.node(("join", at), partial(_join, at), low, high, bits=bits)

    def apply(self, op: str, *args: Node) -> Node:
        """An operator of a Program."""
        a, b = args[0], args[-1]
        mask = b.value if op == "and_" else None
        if mask is not None and mask >= 0 and mask & mask + 1 == 0:
            return self.field(a, 0, min(mask.bit_length(), 64))
        if op == "rshift" and b.value == 64 and a.kind == "mul":
            return self.node("mul.hi", _upper_half(*(x.bits is None for x in a.args)), *a.args)
        if op == "rshift" and b.value is not None and a.bits is not None:
            return self.field(a, b.value, 64)
        if op == "lshift" and b.value is not None and b.value < 64:
            return self.join(self.constant(0), a, b.value)
        if op == "or_":
            for low, high in ((a, b), (b, a)):
                match high.kind:
                    case ("join", int(at)) if high.args[0].value == 0 and (low.bits or 65) <= at:
                        return self.join(low, high.args[1], at)
        function, bits = ON_ARRAYS[op], _bits(op, args)
        if op in _NEED_SIGN and any(arg.bits == 64 for arg in args):
            return self.node((op, "unsigned"), partial(_unsigned, function), *args, bits=bits)
        return self.node(op, function, *args, bits=bits)


def _bits(op: str, args: tuple[Node, ...]) -> int | None:
    known = [arg.bits for arg in args[op == "select" :] if arg.bits is not None]
    if op in _COMPARISONS:
        return 1
    if op == "and_" and known:
        return min(known)
    if len(known) < len(args) - (op == "select"):
        return None
    if op == "mul":
        return min(sum(known), 64)
    return max(known) if op in ("or_", "xor", "select", *_NEED_SIGN) else None


def _field(low: int, width: int, x: Array) -> Array:
    return (x >> low if low else x) & as_int64((1 << width) - 1)


def _join(at: int, low: Array, high: Array) -> Array:
    return low | high << at


def _unsigned(function: Callable[..., Array], *args: Array) -> Array:
    return function(*(arg.view(np.uint64) for arg in args)).astype(np.int64)


def _upper_half(*signed: bool) -> Callable[..., Array]:
    """Of a product of 128 bits, which only Python's own integers hold."""

    def multiply(*args: Array) -> Array:
        a, b = (
            x.astype(object) if s else x.astype(object) % 2**64
            for x, s in zip(args, signed, strict=True)
        )
        return ((a * b >> 64) % 2**64).astype(np.uint64).view(np.int64)

    return multiply
