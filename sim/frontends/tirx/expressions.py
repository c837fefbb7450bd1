"""Reading TIRx expressions and buffer accesses into a Program's."""

from dataclasses import dataclass
from typing import Any

from warpsight.sim.dtypes import bits_of, is_float, lanes_of
from warpsight.sim.errors import InputError
from warpsight.sim.ir.casts import cast, data, wrap
from warpsight.sim.ir.operators import COMBINE, UNCHANGING, apply
from warpsight.sim.ir.program import DATA, Apply, Assign, Expr, Missing, Op, Ref, Site, Statement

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
class Registers:
    """Where a local buffer lives: a Program variable with elements of `dtype`."""

    var: int
    size: int
    dtype: str


@dataclass(frozen=True)
class Memory:
    """Where a shared or global buffer lives."""

    space: str
    base: Expr


class ExpressionReader:
    """Turns expressions into values, and appends the statements that they need to `out`."""

    def __init__(self, sites: dict[int, Site], has_arrays: bool) -> None:
        self.sites, self.has_arrays = sites, has_arrays
        self.site = -1
        self.out: list[Statement] = []
        self.values: dict[Any, Expr] = {}  # of IR variables
        self.buffers: dict[Any, Registers | Memory] = {}
        self.variable_count = 0
        self.vector_lane = 0  # vector statements are read once for each element

    def refuse(self, what: str) -> InputError:
        place = self.sites.get(self.site, Site("", 0))
        return InputError(f"Cannot trace {what} at {place}: Warpsight does not model it.")

    def new_variable(self) -> int:
        self.variable_count += 1
        return self.variable_count - 1

    def op(self, name: str, *args: Expr, needs: tuple[Expr, ...] = (), space: str = "") -> None:
        self.out.append(Op(self.site, name, args, needs, space))

    def keep(self, value: Expr) -> Expr:
        """`value` as it is now, whatever is assigned later."""
        if isinstance(value, int) or (isinstance(value, Apply) and value.op in UNCHANGING):
            return value
        copy = Ref(self.new_variable())
        self.out.append(Assign(self.site, copy, value))
        return copy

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
                return data(what=node.value)
            case "Var":
                unknown = Missing(f"the value of {node.name!r}. Give it as {node.name}=VALUE")
                return self.values.get(node, DATA if is_float(dtype_of(node)) else unknown)
            case "TensorLoad":
                return self._load(node)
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
                return self._element(node)
        raise self.refuse(f"a {kind} expression")

    def _element(self, node: Any) -> Expr:
        """An element picked from some vectors, which are laid end to end."""
        elements = [(v, lane) for v in node.vectors for lane in range(lanes_of(dtype_of(v)))]
        outer = self.vector_lane
        vector, self.vector_lane = elements[int(node.indices[outer % len(node.indices)])]
        value, self.vector_lane = self.expr(vector), outer
        return value

    def _binary(self, op: str, node: Any) -> Expr:
        a, b = self.expr(node.a), self.expr(node.b)
        if op in ("add", "sub"):  # a product that feeds a sum is fused into it
            if type(node.a).__name__ == "Mul":
                a = _free(a)
            elif type(node.b).__name__ == "Mul":
                b = _free(b)
        dtype = dtype_of(node.a)
        if is_float(dtype):
            return data(a, b, unit=_FLOAT_UNITS.get(op, "alu"), what=op)
        value = apply(op, a, b, unit="alu")
        # Signed overflow is undefined in CUDA, so only unsigned results need to wrap.
        wraps = dtype.startswith("uint") and op in ("add", "sub", "mul", "lshift")
        return wrap(value, dtype) if wraps else value

    def address(self, buffer: Any, index: Any) -> Expr:
        place = self.buffers[buffer]
        if isinstance(place, Registers):
            return Missing("the address of a register")
        bits = bits_of(str(buffer.dtype)) * lanes_of(str(buffer.dtype))
        element = self.expr(index)
        scaled = ("mul", bits // 8) if bits >= 8 else ("floordiv", 8 // bits)
        return apply("add", place.base, apply(scaled[0], element, scaled[1]))

    def _register(self, buffer: Any, index: Any) -> tuple[Ref, bool]:
        """The register that holds an element, and whether it holds it as that very type."""
        place = self.buffers[buffer]
        assert isinstance(place, Registers)
        dtype = str(buffer.dtype)
        element = self.expr(index)
        if dtype != place.dtype:
            in_bits = apply("mul", element, bits_of(dtype) * lanes_of(dtype))
            element = apply("floordiv", in_bits, bits_of(place.dtype) * lanes_of(place.dtype))
        exact = dtype == place.dtype and not is_float(dtype) and lanes_of(dtype) == 1
        return Ref(place.var, element if place.size > 1 else None), exact

    def _load(self, node: Any) -> Expr:
        buffer, index = node.source, node.indices[0]
        place = self.buffers[buffer]
        if isinstance(place, Registers):
            register, exact = self._register(buffer, index)
            return register if exact else _reinterpreted(register, str(buffer.dtype))
        address = self.address(buffer, index)
        self._access("load", address, buffer, index)
        return self.keep(loaded(place.space, address, str(buffer.dtype)))

    def store(self, buffer: Any, index: Any, value: Expr) -> None:
        place = self.buffers[buffer]
        if isinstance(place, Registers):
            register, exact = self._register(buffer, index)
            held = value if exact else _reinterpreted(value, str(buffer.dtype))
            self.out.append(Assign(self.site, register, held))
            return
        address = self.address(buffer, index)
        self._access("store", address, buffer, index, value)
        self.poke(place.space, address, value, str(buffer.dtype))

    def poke(self, space: str, address: Expr, value: Expr, dtype: str, size: int = 0) -> None:
        """The value of a store, in case some warp reads it back to steer by."""
        if not is_float(dtype) and (space == "shared" or self.has_arrays):
            self.op("poke", address, value, size or _bytes_of(dtype))

    def atomic(self, space: str, how: str, dtype: str, address: Expr, *operands: Expr) -> Expr:
        """Returns what the memory held. The operands are a value and, for "cas", the old one."""
        size, address = _bytes_of(dtype), self.keep(address)
        self.op("atomic", size, address, needs=operands, space=space)
        if is_float(dtype):
            return data(unit=space)
        value, expected, *_ = *(wrap(operand, dtype) for operand in operands), 0
        kind = list(COMBINE).index(how), int(dtype.startswith("int"))
        self.op("update", address, value, size, expected, *kind)
        return self.keep(wrap(Apply("replaced", (address, value, expected), space), dtype))

    def assign(self, element: Any, value: Expr) -> None:
        """Store to an element that an instruction names as its result."""
        if type(element).__name__ == "Call":  # its address, as the descriptor encoders take it
            return self.assign(element.args[0], value)
        if isinstance(place := self.buffers.get(element), Registers):  # a whole buffer: its first
            first = Ref(place.var, 0 if place.size > 1 else None)
            return self.out.append(Assign(self.site, first, value))
        return self.store(element.source, element.indices[0], value)

    def _access(self, name: str, address: Expr, buffer: Any, index: Any, *needs: Expr) -> None:
        dtype, place = str(buffer.dtype), self.buffers[buffer]
        assert isinstance(place, Memory)
        elements = lanes_of(dtype_of(index)) if type(index).__name__ == "Ramp" else 1
        if self.vector_lane % elements == 0:  # one instruction moves the whole vector
            width = max(1, bits_of(dtype) * lanes_of(dtype) * elements // 8)
            self.op(name, width, address, needs=needs, space=place.space)


def _bytes_of(dtype: str) -> int:
    return max(bits_of(dtype) // 8, 1)


def loaded(space: str, address: Expr, dtype: str, size: int = 0, signed: bool = False) -> Expr:
    """What a load of `size` bytes returns: the integer at the address, if the model knows it."""
    if is_float(dtype) or lanes_of(dtype) > 1:
        return data(unit=space)
    value: Expr = Apply("peek", (address, size or _bytes_of(dtype)), space)
    if signed and size < _bytes_of(dtype):
        value = apply("signed", value, 8 * size)
    return wrap(value, dtype)


def _free(value: Expr) -> Expr:
    return Apply(value.op, value.args) if isinstance(value, Apply) else value


def _reinterpreted(value: Expr, dtype: str) -> Expr:
    return data(value) if is_float(dtype) else Missing("a register read as another type", (value,))
