"""The nodes for computations on data. What each computes is in `values/arithmetic/`."""

from collections.abc import Callable
from functools import partial

import numpy as np

from warpsight.sim.dtypes import is_float
from warpsight.sim.ir.array_operators import Array
from warpsight.sim.ir.expr import Apply, Data
from warpsight.sim.ir.operators import COMBINE
from warpsight.sim.values.arithmetic import rule_for
from warpsight.sim.values.lowering.graph import Graph, Node
from warpsight.sim.values.lowering.places import width_of

LANES = np.arange(32)


def computed(graph: Graph, e: Data, args: list[Node], into: str) -> Node | None:
    """None if there is no rule. `into` is the type of the register that gets the result."""
    if e.op == "bits":
        return graph.field(args[0], 0, width_of(e.dtype))
    if e.op == "part":
        whole, position = args[0], args[1].value or 0
        assert whole.function
        return graph.node(
            (whole.kind, position), partial(_part, whole.function, position), *whole.args
        )
    if e.op in ("ptx.add", "ptx.sub", "ptx.mul", "ptx.fma") and _is_two_floats(e):
        # Kernels pack these from single registers and unpack them at once.
        half = Data(e.op, modifiers=(*e.modifiers[:-1], "f32"))
        low, high = (
            computed(graph, half, [graph.field(arg, at, 32) for arg in args], "float32")
            for at in (0, 32)
        )
        return graph.join(low, high, 32) if low and high else None
    rule, dtype = rule_for(e.op, e.modifiers, e.dtype), e.dtype or into
    if rule is None:
        return None
    if not args:
        return graph.constant(int(rule()) % 2**64)
    bits = width_of(dtype) if is_float(dtype) else None
    return graph.node((e.op, e.modifiers, e.dtype), rule, *args, bits=bits)


def _is_two_floats(e: Data) -> bool:
    return [modifier for modifier in e.modifiers if modifier.endswith("x2")] == ["f32x2"]


def _part(function: Callable[..., Array], position: int, *args: Array) -> Array:
    return function(*args)[position]


def across_lanes(graph: Graph, e: Apply, args: list[Node], active: Node) -> Node | None:
    match e.op:
        case "shuffle":
            return graph.node("shuffle", _shuffle, *args, bits=args[0].bits)
        case "ballot":
            return graph.node("ballot", _ballot, *args, active, bits=32)
        case "reduce":
            operation = list(COMBINE)[args[1].value or 0]
            members = graph.apply("and_", active, args[2])
            return graph.node(("reduce", operation), partial(_reduce, operation), args[0], members)
    return None


def _shuffle(value: Array, source: Array) -> Array:
    value, source = np.broadcast_arrays(value, source & 31)
    return np.take_along_axis(value, source, axis=-1)


def _ballot(value: Array, active: Array) -> Array:
    return ((value != 0) << LANES).sum(axis=-1, keepdims=True) & active


def _reduce(operation: str, value: Array, members: Array) -> Array:
    functions = {"add": np.add, "min": np.minimum, "max": np.maximum}
    function = functions.get(operation) or getattr(np, f"bitwise_{operation}")
    total, started = np.zeros_like(value + members), False
    for lane in range(32):
        own, counts = value[..., lane : lane + 1], members >> lane & 1 == 1
        total = np.where(counts, np.where(started, function(total, own), own), total)
        started = started | counts
    return total
