"""Reading TIRx expressions and buffer accesses into a Program's."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from warpsight.sim.dtypes import bits_of, is_float, lanes_of
from warpsight.sim.ir import ops
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.casts import cast, constant, wrap
from warpsight.sim.ir.expr import Apply, Data, Expr, Missing, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import Site

_BINARY = {
    "Add": "add", "Sub": "sub", "Mul": "mul", "Div": "div", "Mod": "rem",
    "FloorDiv": "floordiv", "FloorMod": "mod", "Min": "min", "Max": "max",
    "LShift": "lshift", "RShift": "rshift",
    "BitwiseAnd": "and_", "BitwiseOr": "or_", "BitwiseXor": "xor", "And": "and_", "Or": "or_",
    "EQ": "eq", "NE": "ne", "LT": "lt", "LE": "le", "GT": "gt", "GE": "ge",
}  # fmt: skip
_FLOAT_UNITS = {"add": "fma", "sub": "fma", "mul": "fma", "div": "special", "rem": "special"}


def dtype_of(node: Any) -> str:
    return str(getattr(node.ty, "dtype", "handle"))


@dataclass(frozen=True)
class InRegisters:
    """Where a local buffer lives: a Program variable with elements of `dtype`."""

    var: int
    dtype: str


@dataclass(frozen=True)
class InMemory:
    """Where a shared or global buffer lives."""

    space: str
    base: Expr


def made_by(node: Any, kind: str) -> bool:
    """Whether it is a node of this kind, or a cast of one."""
    name = type(node).__name__
    return made_by(node.value, kind) if name == "Cast" else name == kind


def reinterpreted(value: Expr, source: str, target: str) -> Expr:
    return Data("reinterpret", (value,), "", target, (source,))


class ExpressionReader(Builder):
    """Turns expressions into values, and emits the statements that they need."""

    def __init__(self, sites: dict[int, Site]) -> None:
        super().__init__(sites)
        self.values: dict[Any, Expr] = {}  # of IR variables
        self.buffers: dict[Any, InRegisters | InMemory] = {}
        self.vector_lane = 0  # vector statements are read once for each element
        self._vector_loads: dict[Any, tuple[Ref, ...]] = {}  # of the statement in hand

    def call(self, node: Any) -> Expr:
        raise NotImplementedError

    def expr(self, node: Any) -> Expr:
        kind = type(node).__name__
        if kind in _BINARY:
            return self._binary(_BINARY[kind], node)
        match kind:
            case "IntImm":
                return int(node.value)
            case "FloatImm":
                return constant(node.value, dtype_of(node))
            case "Var":
                unknown = Missing(f"the value of {node.name!r}. Give it as {node.name}=VALUE")
                if is_float(dtype := dtype_of(node)):  # timing can do without it
                    return self.values.get(node, Data("scalar", (), "", dtype, (str(node.name),)))
                return self.values.get(node, unknown)
            case "TensorLoad":
                return self.element(node)
            case "Call":
                return self.call(node)
            case "Cast":
                return cast(self.expr(node.value), dtype_of(node.value), dtype_of(node))
            case "Not":
                return apply("eq", self.expr(node.a), 0)
            case "BitwiseNot":
                return wrap(apply("xor", self.expr(node.a), -1), dtype_of(node))
            case "Select":
                choice = (node.condition, node.true_value, node.false_value)
                return apply("select", *map(self.expr, choice), unit="alu")
            case "Let":
                self.values[node.var] = self.keep(self.expr(node.value))
                return self.expr(node.body)
            case "Ramp":
                step = apply("mul", self.expr(node.stride), self.vector_lane)
                return apply("add", self.expr(node.base), step)
            case "Broadcast":
                return self.expr(node.value)
            case "Shuffle":
                return self._picked(node)
        raise self.refuse(f"a {kind} expression")

    def _picked(self, node: Any) -> Expr:
        """An element picked from some vectors, which are laid end to end."""
        elements = [(v, lane) for v in node.vectors for lane in range(lanes_of(dtype_of(v)))]
        outer = self.vector_lane
        vector, self.vector_lane = elements[int(node.indices[outer % len(node.indices)])]
        value, lane, self.vector_lane = self.expr(vector), self.vector_lane, outer
        dtype = dtype_of(vector)
        if not (is_float(dtype) and lanes_of(dtype) > 1 and made_by(vector, "Call")):
            return value
        # A call gives a vector of floats in one register, with its first element lowest.
        bits, element = bits_of(dtype), dtype.rpartition("x")[0]
        whole = reinterpreted(value, dtype, f"uint{bits * lanes_of(dtype)}")
        return reinterpreted(apply("rshift", whole, lane * bits), f"uint{bits}", element)

    def _binary(self, op: str, node: Any) -> Expr:
        a, b = self.expr(node.a), self.expr(node.b)
        if op in ("add", "sub"):  # a product that feeds a sum is fused into it
            if type(node.a).__name__ == "Mul":
                a = _free(a)
            elif type(node.b).__name__ == "Mul":
                b = _free(b)
        dtype = dtype_of(node.a)
        if is_float(dtype):
            return Data(op, (a, b), _FLOAT_UNITS.get(op, "alu"), dtype_of(node), (dtype,))
        value = apply(op, a, b, unit="alu")
        # Signed overflow is undefined in CUDA, so only unsigned results need to wrap.
        wraps = dtype.startswith("uint") and op in ("add", "sub", "mul", "lshift")
        return wrap(value, dtype) if wraps else value

    def address(self, buffer: Any, index: Any) -> Expr:
        place = self.buffers[buffer]
        if isinstance(place, InRegisters):
            return Missing("the address of a register")
        bits = bits_of(str(buffer.dtype)) * lanes_of(str(buffer.dtype))
        element = self.expr(index)
        scaled = ("mul", bits // 8) if bits >= 8 else ("floordiv", 8 // bits)
        return apply("add", place.base, apply(scaled[0], element, scaled[1]))

    def register(self, buffer: Any, index: Any, dtype: str = "") -> Ref:
        """An element of a local buffer, or what is there if it is read as a `dtype`."""
        place, own = self.buffers[buffer], str(buffer.dtype)
        assert isinstance(place, InRegisters)
        return Ref(place.var, apply("mul", self.expr(index), lanes_of(own)), dtype or own)

    def load(self, space: str, address: Expr, dtype: str, count: int = 1) -> tuple[Ref, ...]:
        """One instruction, which loads `count` adjacent elements."""
        results = tuple(self.temporary(dtype) for _ in range(count))
        self.emit(ops.Load(self.site, bytes_of(dtype, count), (address,), space, results))
        return results

    def element(self, node: Any, dtype: str = "") -> Expr:
        """What a TensorLoad reads."""
        buffer, index = node.source, node.indices[0]
        place, dtype = self.buffers[buffer], dtype or str(buffer.dtype)
        if isinstance(place, InRegisters):
            return self.register(buffer, index, dtype)
        count = _adjacent(index)
        if self.vector_lane % count == 0:
            loaded = self.load(place.space, self.address(buffer, index), dtype, count)
            self._vector_loads[node] = loaded
        return self._vector_loads[node][self.vector_lane % count]

    def store(self, buffer: Any, index: Any, value_of: Callable[[], Expr], dtype: str = "") -> None:
        """`value_of` is asked once for each element of a vector."""
        place, dtype, count = self.buffers[buffer], dtype or str(buffer.dtype), _adjacent(index)
        values: list[Expr] = []
        for self.vector_lane in range(lanes_of(dtype_of(index))):
            value = value_of()
            if isinstance(place, InRegisters):
                self.assign(self.register(buffer, index, dtype), value)
                continue
            if not values:
                address = self.address(buffer, index)
            values.append(value)
            if len(values) == count:
                width = bytes_of(dtype, count)
                self.emit(ops.Store(self.site, width, (address,), place.space, tuple(values)))
                values.clear()
        self.vector_lane = 0

    @contextmanager
    def destination(self, element: Any, dtype: str = "") -> Iterator[Ref]:
        """A register for an element that an instruction names as its result."""
        if type(element).__name__ == "Call":  # its address, as the descriptor encoders take it
            element = element.args[0]
        if isinstance(place := self.buffers.get(element), InRegisters):  # a whole buffer
            yield Ref(place.var, 0, dtype or place.dtype)
        elif isinstance(self.buffers[element.source], InRegisters):
            yield self.register(element.source, element.indices[0], dtype)
        else:
            result = self.temporary(dtype or dtype_of(element))
            yield result
            self.store(element.source, element.indices[0], lambda: result, dtype)

    def write(self, element: Any, value: Expr, dtype: str = "") -> None:
        with self.destination(element, dtype) as result:
            self.assign(result, value)


def bytes_of(dtype: str, count: int = 1) -> int:
    return max(bits_of(dtype) * lanes_of(dtype) * count // 8, 1)


def _adjacent(index: Any) -> int:
    """The elements that one instruction moves."""
    is_ramp = type(index).__name__ == "Ramp" and getattr(index.stride, "value", 0) == 1
    return lanes_of(dtype_of(index)) if is_ramp else 1


def _free(value: Expr) -> Expr:
    return replace(value, unit="") if isinstance(value, Apply | Data) else value
