"""The expressions of a Program.

Every value is an integer, and a float is its bit pattern. An Apply computes on unbounded integers,
with the wrapping of fixed-width ones spelt out. A Data computes on tensor data.
"""

from collections.abc import Iterator

import msgspec

# Pointers are integers. Shared ones look as they do on the chip: a cluster rank above an offset.
RANK_SHIFT = 24
OFFSET_MASK = (1 << RANK_SHIFT) - 1
TENSOR_SHIFT = 40  # tensor number i starts at (i + 1) << TENSOR_SHIFT
MAP_BYTES = 128  # of a tensor map
PARAMETER_MAPS = range(0xA5 << 32, (0xA5 << 32) + (MAP_BYTES << 16), MAP_BYTES)  # their addresses


def is_shared(address: int) -> bool:
    return 0 <= address < 1 << 32


def parameter_map(address: int) -> int | None:
    """The number of the tensor map that an address is in, if the kernel takes it as a parameter."""
    is_inside = PARAMETER_MAPS.start <= address < PARAMETER_MAPS.stop
    return (address - PARAMETER_MAPS.start) // MAP_BYTES if is_inside else None


class Node(msgspec.Struct, frozen=True, array_like=True, tag=True):
    pass


class Ref(Node, frozen=True):
    """A variable, or one element of an array in registers.

    `dtype` is the type that it is read or written as, which need not be the variable's own.
    `index` counts scalars of that type, and a vector type covers several from there on.
    """

    var: int
    index: "Expr | None" = None
    dtype: str = ""


class Apply(Node, frozen=True):
    """An operator of `operators.py`. `unit` is the pipe that computes it; "" costs nothing."""

    op: str
    args: "tuple[Expr, ...]" = ()
    unit: str = ""


class Data(Node, frozen=True):
    """A computation on tensor data, whose result is a `dtype`. Timing only counts it.

    `op` is a PTX mnemonic such as "ptx.ex2", or a plain name such as "add", "cast" or "constant".
    `modifiers` say the rest: PTX's own, a cast's source type, or a constant's value.
    """

    op: str
    args: "tuple[Expr, ...]" = ()
    unit: str = ""
    dtype: str = ""
    modifiers: tuple[str, ...] = ()
    on_integers: bool = False  # no float goes in or out, but there is no Apply for it


class Missing(Node, frozen=True):
    """A value that Warpsight cannot know. It is an error only if an operation depends on it."""

    why: str
    args: "tuple[Expr, ...]" = ()
    unit: str = ""


Expr = int | Ref | Apply | Data | Missing
TWO_RESULTS = "d|p"  # a last modifier: PTX spells setp and match alike with one result or two
DATA = Data("unknown")  # all that timing keeps of a condition on tensor data


def parts(*exprs: Expr) -> Iterator[Ref | Apply | Data | Missing]:
    """Every node of some expressions, but for constants."""
    for expr in exprs:
        if isinstance(expr, Ref):
            yield expr
            if expr.index is not None:
                yield from parts(expr.index)
        elif not isinstance(expr, int):
            yield expr
            yield from parts(*expr.args)


def variables(*exprs: Expr) -> set[int]:
    found, waiting = set(), list(exprs)  # every pass asks this, and `parts` is much slower
    for expr in waiting:
        if isinstance(expr, Ref):
            found.add(expr.var)
            if expr.index is not None:
                waiting.append(expr.index)
        elif not isinstance(expr, int):
            waiting += expr.args
    return found


def dtype_of(expr: Expr) -> str:
    """The type of a value, or "" for an integer of no particular width."""
    match expr:
        case Ref() | Data():
            return expr.dtype
        case Apply("select", (_, value, _)) | Apply("shuffle", (value, _)):
            return dtype_of(value)
    return ""
