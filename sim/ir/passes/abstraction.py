"""The first pass for timing: it forgets which values operations move, and keeps when they come.

Each result of an operation becomes an assignment: of the integer in memory where the model may
know it, and else of unnamed data. Operands that change only values are dropped.
"""

import re

from msgspec.structs import replace

from warpsight.sim.dtypes import bits_of, is_float, lanes_of
from warpsight.sim.ir import ops
from warpsight.sim.ir.builder import Rewriter
from warpsight.sim.ir.casts import wrap
from warpsight.sim.ir.expr import Apply, Data, Expr, Missing, Ref, dtype_of, variables
from warpsight.sim.ir.operators import SCALE_IDS, apply
from warpsight.sim.ir.ops.op import TIMED, Fusable, Op, Role, names_of
from warpsight.sim.ir.program import Assign, For, If, Program, Statement, While


def abstract(program: Program, has_arrays: bool) -> Program:
    """`has_arrays` says that some of global memory holds known integers."""
    rewriter = _Abstraction(program, has_arrays)
    body = rewriter.block(program.body)
    return replace(program, body=body, variable_count=rewriter.variable_count)


class _Abstraction(Rewriter):
    def __init__(self, program: Program, has_arrays: bool) -> None:
        super().__init__(program.sites, program.variable_count)
        self.program, self.has_arrays = program, has_arrays
        self.polled: set[int] = set()  # the variables that the innermost `while` tests

    def statement(self, s: Statement) -> None:
        match s:
            case Assign(value=Apply("with_scale_ids")):
                pass  # see `_without_scale_ids`
            case Assign():
                self.write(s.target, self.expr(s.value))
            case Op():
                self.operation(s)
            case If():
                sides = self.block(s.then), self.block(s.otherwise)
                self.emit(If(s.site, self.expr(s.condition), *sides))
            case For():
                start, stop, step = map(self.expr, (s.start, s.stop, s.step))
                self.emit(replace(s, start=start, stop=stop, step=step, body=self.block(s.body)))
            case While():
                head = self.block(s.head)
                outer, self.polled = self.polled, variables(s.condition)
                self.emit(While(s.site, head, self.expr(s.condition), self.block(s.body)))
                self.polled = outer
            case _:
                self.emit(s)

    # Registers

    def expr(self, e: Expr) -> Expr:
        if isinstance(e, int):
            return e
        if isinstance(e, Ref):
            return self._read(e)
        args = tuple(map(self.expr, e.args))
        if isinstance(e, Data) and e.on_integers:
            spelling = ".".join([e.op.removeprefix("ptx."), *e.modifiers])
            why = f"the result of {spelling}, which Warpsight counts but does not evaluate"
            return Missing(why, args, e.unit)
        return replace(e, args=args)

    def write(self, target: Ref | None, value: Expr) -> None:
        if target is not None:
            own = self.program.variable_types.get(target.var, "")
            is_whole = _is_view(target.dtype, own) and bits_of(target.dtype) == bits_of(own)
            value = wrap(value, own) if is_whole else self._as_type_of(target, value)
            self.assign(self._register(target), value)

    def _read(self, ref: Ref) -> Expr:
        own = self.program.variable_types.get(ref.var, "")
        if not _is_view(ref.dtype, own):
            return self._as_type_of(ref, self._register(ref))
        parts = bits_of(own) // bits_of(ref.dtype)
        part = apply("mod", self.expr(ref.index), parts) if ref.index and parts > 1 else 0
        shift = apply("mul", part, bits_of(ref.dtype))
        return wrap(apply("rshift", self._register(ref), shift), ref.dtype)

    def _register(self, ref: Ref) -> Ref:
        """The element of the variable, in the variable's own type, at which `ref` starts."""
        if ref.index is None or ref.var not in self.program.array_sizes:
            return Ref(ref.var)
        own, index = self.program.variable_types[ref.var], self.expr(ref.index)
        if bits_of(ref.dtype) != (own_bits := bits_of(own) * lanes_of(own)):
            index = apply("floordiv", apply("mul", index, bits_of(ref.dtype)), own_bits)
        return Ref(ref.var, index)

    def _as_type_of(self, ref: Ref, value: Expr) -> Expr:
        """Timing follows a register only while it is used as an integer."""
        own = self.program.variable_types.get(ref.var)
        if own and is_float(ref.dtype):
            return Data("bits", (value,))
        if own and (ref.dtype != own or lanes_of(own) > 1):
            return Missing("a register read as another type", (value,))
        return value

    # Operations

    def operation(self, op: Op) -> None:
        match op:
            case ops.Load():
                self._load(op, op.space, op.addresses[0])
            case ops.CoherentLoad():
                self._load(op, "global", op.address)
            case ops.StAsync() if op.reduction:
                self._issue(op)
                self._combine(op, op.reduction, (*op.values, 0))
            case ops.Store() | ops.StAsync():
                self._store(op)
            case ops.Atomic():
                self._atomic(op)
            case ops.CpAsync():
                self._cp_async(op)
            case ops.MbarrierTryWait():
                self._try_wait(op)
            case ops.MbarrierArrive():
                # The state stands for a phase, of which a wait needs only the parity.
                self._issue(op, Apply("arrived_in"))
            case ops.TmaStore() if op.reduction:  # L2 needs the old values to add to
                self._issue(ops.TmaPrefetch(op.site, op.tensor_map, op.coordinates))
                self._issue(op)
            case ops.Tcgen05Mma() if op.scales:
                self._issue(replace(op, instruction=_without_scale_ids(op.instruction)))
            case _:
                self._issue(op, Data("result", unit=op.results_from))

    def _issue(self, op: Op, result: Expr | None = None) -> None:
        self.emit(self._timed(op))
        if result is not None:
            for target in op.operands(Role.RESULT):
                self.write(target, result)

    def _timed(self, op: Op) -> Op:
        op = op.without(*names_of(type(op), Role.RESULT, Role.DETAIL, Role.ACCUMULATOR))
        op = op.mapped(self.expr, *TIMED, Role.SOURCE)
        if isinstance(op, Fusable):  # those that take as long must be equal, so as to be fused
            return replace(op, spelling="relaxed" if op.is_strong else "")
        return op

    def _load(self, op: ops.Load | ops.CoherentLoad, space: str, address: Expr) -> None:
        self._issue(replace(op, signed=False))
        size = max(op.width // len(op.results), 1)
        for position, result in enumerate(op.results):
            if result is None:
                continue
            value: Expr = Data("result", unit=space)
            if not is_float(result.dtype) and lanes_of(result.dtype) == 1:
                element = apply("add", self.expr(address), position * size)
                value = Apply("read", (element, size), space)
                if op.signed and 8 * size < bits_of(result.dtype):
                    value = apply("signed", value, 8 * size)
                value = wrap(value, result.dtype)
            self.write(result, value)

    def _store(self, op: ops.Store | ops.StAsync) -> None:
        self._issue(op)
        if op.space == "global" and not self.has_arrays:
            return
        size = max(op.width // len(op.values), 1)
        for position, value in enumerate(op.values):
            if not is_float(dtype_of(value)):
                element = apply("add", op.addresses[0], position * size)
                self._issue(ops.StoreInteger(op.site, element, value, size))

    def _atomic(self, op: ops.Atomic) -> None:
        self._issue(replace(op, operation="", spelling="atom"))
        old: Expr = Data("result", unit=op.space)
        if not is_float(op.dtype):
            written = self._combine(op, op.operation, (*op.values, *op.expected, 0))
            old = Apply("replaced", (op.addresses[0], written.value, written.expected), op.space)
            old = self.keep(wrap(old, op.dtype))
        for target in op.results:
            self.write(target, old)

    def _combine(
        self, op: ops.Atomic | ops.StAsync, operation: str, operands: tuple[Expr, ...]
    ) -> ops.AtomicInteger:
        value, expected = (wrap(self.expr(each), op.dtype) for each in operands[:2])
        kind = operation, op.dtype.startswith("int")
        written = ops.AtomicInteger(op.site, op.addresses[0], value, op.width, expected, *kind)
        self.emit(written)
        return written

    def _cp_async(self, op: ops.CpAsync) -> None:
        """A lane that has no source reads nothing, and writes zeros."""
        with self.nested() as copy:
            self._issue(op)
            if self.has_arrays:  # it may be indices that are copied
                copied = Apply("read", (op.addresses[0], op.width), "copy")
                self._issue(ops.StoreInteger(op.site, op.to[0], copied, op.width))
        zeros = self._timed(replace(op, addresses=(), count=0))
        self.emit(If(op.site, apply("ne", self.expr(op.source_bytes), 0), tuple(copy), (zeros,)))

    def _try_wait(self, op: ops.MbarrierTryWait) -> None:
        """In a loop that polls it, this is a wait. Anywhere else it is one only if it passes."""
        barrier, parity = self.expr(op.barrier), self.expr(op.parity)
        polled = variables(*filter(None, op.done)) & self.polled
        done = 1 if polled else self.keep(Apply("phase_done", (barrier, parity)))
        passes = ops.MbarrierWait(op.site, barrier, parity, spelling=op.spelling)
        self.emit(If(op.site, done, (passes,), (self._timed(op).without("barrier", "parity"),)))
        for target in op.done:
            self.write(target, done)


def _is_view(dtype: str, own: str) -> bool:
    """Whether it sees an integer register with the other sign, or sees a part of it."""
    plain = all(re.fullmatch(r"u?int\d+", each) for each in (dtype, own))
    return plain and dtype != own and bits_of(dtype) <= bits_of(own)


def _without_scale_ids(instruction: Expr) -> Expr:
    """Those bits are all that differs along K, and they take an MMA no longer.

    Kernels take them from a TMEM address, which only a running warp knows.
    """
    match instruction:
        case Apply("or_", (a, b)):
            return apply("or_", _without_scale_ids(a), _without_scale_ids(b))
        case Apply("and_", (a, int(mask))):
            return apply("and_", _without_scale_ids(a), mask & ~SCALE_IDS)
    return apply("and_", instruction, ~SCALE_IDS)
