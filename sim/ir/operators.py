"""The integer operators of a Program. The tracer folds constants with them, and warps run them.

Beside these, an Apply can name something that only a running warp knows (`CONTEXT`).
"""

import operator
from collections.abc import Callable

from warpsight.sim.ir.expr import Apply, Expr, parameter_map

INFIX = {
    "add": "+", "sub": "-", "mul": "*", "floordiv": "//", "mod": "%",
    "lshift": "<<", "rshift": ">>", "and_": "&", "or_": "|", "xor": "^",
    "eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">=",
}  # fmt: skip

# The bits of a block-scaled MMA's instruction descriptor that say which byte holds the scales.
SCALE_IDS = 3 << 4 | 3 << 29


def _divide(a: int, b: int) -> int:
    """C's division, which rounds towards zero."""
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _nth_set(mask: int, base: int, offset: int) -> int:
    """PTX's fns: the place of a set bit, counted from `base` in the direction of `offset`."""
    places = range(base, 32) if offset > 0 else range(base, -1, -1) if offset else [base]
    found = [at for at in places if mask >> at & 1] if base < 32 else []
    return found[n] if (n := max(abs(offset) - 1, 0)) < len(found) else 0xFFFFFFFF


FUNCTIONS: dict[str, Callable[..., int]] = {
    "min": min,
    "max": max,
    "abs": abs,
    "div": _divide,
    "rem": lambda a, b: a - _divide(a, b) * b,
    "select": lambda condition, a, b: a if condition else b,
    "signed": lambda a, bits: (a + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1),
    "popcount": lambda a: (a % 2**64).bit_count(),
    "first_set": lambda a: (a & -a).bit_length(),
    "nth_set": _nth_set,
    "bit_length": lambda a: int(a).bit_length(),
    "with_scale_ids": lambda descriptor, byte: descriptor & ~SCALE_IDS | byte << 29 | byte << 4,
}

# How an atomic or a reduction combines two integers.
COMBINE: dict[str, Callable[[int, int], int]] = {
    "add": operator.add, "min": min, "max": max,
    "and": operator.and_, "or": operator.or_, "xor": operator.xor,
    "exch": lambda old, new: new, "cas": lambda old, new: new,
    "inc": lambda old, top: 0 if old >= top else old + 1,
    "dec": lambda old, top: top if old == 0 or old > top else old - 1,
}  # fmt: skip

# Each is a method of the running warp's Context. The value says if its lanes can disagree.
CONTEXT = {
    "thread": True,  # the linear index in the CTA
    "elect": True,
    "warp": False,
    "block": False,  # blockIdx along an axis
    "rank": False,  # in the cluster
    "shuffle": False,
    "ballot": False,
    "active": False,
    "reduce": False,  # with an entry of COMBINE, over the active lanes that are in a mask
    "read": False,  # the integer of some bytes at an address
    "map_at": False,  # the number, among the Program's maps, of the tensor map at an address
    "replaced": True,  # the one that the warp's last atomic found there
    "observed": True,  # the next that computing the values noted at a point
    "arrived_in": False,  # the parity of the phase of its last arrival at an mbarrier
    "phase_done": False,
    "cancelled": False,  # the fields of a CLC answer
    # Only where values are computed:
    "register": True,  # the data in a slot of the register file
    "decided": True,  # a condition on data, whose outcome is noted for timing
}
UNCHANGING = ("thread", "warp", "rank", "block")

ELECT = Apply("elect")
_KEEP_A_FLAG = [
    ("ne", 0),
    ("eq", 1),
    ("gt", 0),
    ("select", 1, 0),
    ("signed", 32),
    ("and_", 2**32 - 1),
]
_NEUTRAL_ON_RIGHT = {"add": 0, "sub": 0, "or_": 0, "xor": 0, "lshift": 0, "rshift": 0}
_NEUTRAL_ON_RIGHT |= {"mul": 1, "floordiv": 1}


def apply(op: str, *args: Expr, unit: str = "") -> Expr:
    """Build an Apply, folded as far as its constant arguments allow."""
    constants = [arg for arg in args if isinstance(arg, int)]
    if len(constants) == len(args) and (op in INFIX or op in FUNCTIONS):
        try:
            return int((FUNCTIONS.get(op) or getattr(operator, op))(*constants))
        except (ZeroDivisionError, ValueError):
            pass  # a fault only if a warp gets there
    if op == "map_at" and isinstance(args[0], int):
        number = parameter_map(args[0])
        return Apply(op, args) if number is None else number
    if op == "select" and isinstance(args[0], int):
        return args[1] if args[0] else args[2]
    if op in ("add", "mul", "or_", "xor", "and_") and isinstance(args[0], int):
        args = args[::-1]
    if op in _NEUTRAL_ON_RIGHT and args[1] == _NEUTRAL_ON_RIGHT[op]:
        return args[0]
    if op in ("mul", "and_") and args[1] == 0:
        return 0
    if args[:1] == (Apply("thread"),) and isinstance(by := args[-1], int):
        if op == "floordiv" and by % 32 == 0:
            return apply(op, Apply("warp"), by // 32, unit=unit)
        if op == "rshift" and by >= 5:
            return apply(op, Apply("warp"), by - 5, unit=unit)
    if op == "and_" and isinstance(args[1], int) and _factor(args[0]) > args[1] >= 0:
        return 0  # the swizzle of a tile's first row
    if args[:1] == (ELECT,) and (op, *args[1:]) in _KEEP_A_FLAG:
        return ELECT
    if op == "add" or (op == "mul" and isinstance(args[1], int)):
        return _with_offset_outside(op, args[0], args[1], unit)
    return Apply(op, args, unit)


def _with_offset_outside(op: str, a: Expr, b: Expr, unit: str) -> Expr:
    """A constant that is added last costs nothing: it becomes an instruction's immediate offset."""
    (first, x), (second, y) = _base_and_offset(a), _base_and_offset(b)
    if op == "mul":
        base: Expr = Apply(op, (first, b), unit)
        offset = x * y
    else:
        base, offset = Apply(op, (first, second), unit) if second != 0 else first, x + y
    return Apply("add", (base, offset)) if offset else base


def _base_and_offset(expr: Expr) -> tuple[Expr, int]:
    match expr:
        case int():
            return 0, expr
        case Apply("add", (base, int(offset))):
            return base, offset
    return expr, 0


def _factor(expr: Expr) -> int:
    """A power of two that divides a value."""
    if isinstance(expr, Apply) and expr.op == "mul" and isinstance(by := expr.args[1], int):
        return by & -by
    return 1
