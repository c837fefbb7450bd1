"""Turning a Program into a Python generator that yields one warp's operations.

The text is made of integers and of names from fixed tables, so a Program cannot carry code.
`m` is the mask of the active lanes, and `w` the warp's Context.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from msgspec.structs import replace

from warpsight.sim.engine.context import Context
from warpsight.sim.engine.divergence import Divergence
from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.integers import TENSOR_DATA
from warpsight.sim.engine.lanes import lanewise
from warpsight.sim.errors import InputError
from warpsight.sim.ir.expr import Apply, Data, Expr, Ref, parts, variables
from warpsight.sim.ir.operators import CONTEXT, FUNCTIONS, INFIX
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.ops.op import INPUTS, Role, names_of
from warpsight.sim.ir.program import (
    Assign,
    Block,
    For,
    If,
    Jump,
    Statement,
    While,
    Work,
    blocks_of,
    inputs_of,
    jumps,
    operations,
    walk,
    written,
)

Request = tuple[Callable[..., Any], int, int, tuple[Any, ...]]  # handler, site, lanes, arguments
# A Work's argument for its handler, or cycles to just add. It is told if the Work fills a loop.
Price = Callable[[Work, bool], object]
WarpCode = Callable[[Context], Iterator[Request]]


def compile_block(
    body: Block,
    array_sizes: Mapping[int, int],
    handlers: Handlers,
    price: Price | None = None,
) -> WarpCode:
    """Without a `price`, arithmetic takes no time."""
    writer = _Writer(body, handlers, price)
    with writer.under("def run(w):"):
        writer.line("thread, warp, rank, block = w.thread, w.index, w.rank, w.block_index")
        writer.line("m, returned = w.all_lanes, 0")
        used = written(body) | {v for s in walk(body) for v in variables(*inputs_of(s))}
        for var in sorted(used):
            writer.line(f"v{var} = " + (f"[0] * {array_sizes[var]}" if var in array_sizes else "0"))
        with writer.under("try:"):
            writer.block(body, ["returned"] if jumps(body, "return") else [])
        with writer.under("except (ArithmeticError, IndexError, ValueError) as error:"):
            writer.line("raise fault(error) from error")
        writer.line("yield from ()")
    writer.lines[1] += "".join(f"; {name} = 0" for name in writer.once.values())

    def fault(error: Exception) -> Exception:
        if isinstance(error, InputError):  # such as a limit that a handler met
            return error
        assert error.__traceback__
        site = writer.sites[error.__traceback__.tb_lineno - 1]
        return KernelFault(
            "out-of-bounds", f"The kernel's integer arithmetic fails: {error}.", site
        )

    writer.names["fault"] = fault
    exec("\n".join(writer.lines), writer.names)
    return writer.names["run"]


def _is_regular(loop: For) -> bool:
    """Whether each trip does the same, and depends on the others by its index alone."""
    changed, fresh = written((loop,)), {loop.var}
    for s in walk(loop.body):
        read = variables(*inputs_of(s))
        if any(
            isinstance(part, Apply) and part.op == "read" and part.unit == "shared"
            for part in parts(*inputs_of(s))
        ):
            return False  # each trip may be told something else
        if isinstance(s, Jump | While) or read & changed - (set() if blocks_of(s) else fresh):
            return False
        if isinstance(s, Assign | For):
            fresh.add(s.var if isinstance(s, For) else s.target.var)
    return True


def _is_plain_loop(loop: For | While) -> bool:
    return all(op.per_lane for op in operations(loop.body, Op))


class _Writer:
    def __init__(
        self,
        body: Block,
        handlers: Handlers,
        price: Price | None,
    ) -> None:
        self.lines: list[str] = []
        self.sites: list[int] = []  # of each line
        self.site = -1
        self.previous: type | None = None  # the last Op in this stretch of straight code
        self.depth = self.loops = 0
        self.in_plain_loop = False  # one with only arithmetic, loads and stores
        self.once: dict[Expr, str] = {}
        self.names: dict[str, Any] = {"data": TENSOR_DATA}
        self.handlers, self.price = handlers, price
        self.facts = Divergence(body)

    def line(self, text: str) -> None:
        self.lines.append(" " * self.depth + text)
        self.sites.append(self.site)

    @contextmanager
    def under(self, header: str) -> Iterator[None]:
        self.line(header)
        self.depth += 1
        self.line("pass")
        self.previous = None
        yield
        self.previous = None
        self.depth -= 1

    def name(self, value: object) -> str:
        """A global name for a value."""
        name = f"g{len(self.names)}"
        self.names[name] = value
        return name

    def is_plain(self, expr: Expr) -> bool:
        return not self.facts.varies(expr) and not self.facts.may_be_unknown(expr)

    def expr(self, e: Expr) -> str:
        if isinstance(e, int):
            return f"({e:d})" if e < 0 else f"{e:d}"
        if isinstance(e, Ref):
            return f"v{e.var:d}" if e.index is None else f"v{e.var:d}[{self.one(e.index)}]"
        if isinstance(e, Data):
            return "data"
        assert isinstance(e, Apply)
        if self.loops and e.args and self.facts.is_fixed(e):  # so work it out only once
            loops, self.loops = self.loops, 0
            text, self.loops = self.expr(e), loops
            name = self.once.setdefault(e, f"once{len(self.once)}")
            return f"({name} or ({name} := {text}))"
        args = [self.expr(arg) for arg in e.args]
        if e.op in INFIX:
            return f"({args[0]} {INFIX[e.op]} {args[1]})"
        if e.op == "select" and self.is_plain(e.args[0]):
            return f"({args[1]} if {args[0]} else {args[2]})"
        if e.op in FUNCTIONS:
            function = FUNCTIONS[e.op] if self.is_plain(e) else partial(lanewise, FUNCTIONS[e.op])
            return f"{self.name(function)}({', '.join(args)})"
        if e.op in ("thread", "warp", "rank"):
            return e.op
        assert e.op in CONTEXT
        return f"block[{args[0]}]" if e.op == "block" else f"w.{e.op}({', '.join(['m', *args])})"

    def one(self, e: Expr) -> str:
        text = self.expr(e)
        return text if self.is_plain(e) else f"w.one({self.site}, m, {text})"

    def block(self, block: Block, gone: list[str]) -> None:
        """`gone` names the masks of lanes that have jumped out of what encloses the block."""
        may_be_empty = False
        for s in block:
            if may_be_empty:
                with self.under("if m:"):
                    self.statement(s, gone)
            else:
                self.statement(s, gone)
            may_be_empty |= bool(gone) and jumps((s,), "break", "continue", "return")

    def statement(self, s: Statement, gone: list[str]) -> None:
        self.site = s.site
        match s:
            case Assign():
                target, value = self.expr(s.target), self.expr(s.value)
                blended = id(s) in self.facts.blended
                self.line(f"{target} = " + (f"w.blend(m, {value}, {target})" if blended else value))
            case Op():
                self.op(s)
            case Work() if self.price:
                self.work(s, self.price)
            case If():
                self.branch(s, gone)
            case For(body=(Work() as work,)) if self.price and self.can_repeat(s, work):
                self.repeated_work(s, work, self.price(replace(work, branches=1), True))
            case For() | While():
                self.loop(s, gone)
            case Jump():
                mask = {"return": 0, "break": -2, "continue": -1}[s.kind]
                self.line(f"{gone[mask]} |= m")
                self.line("m = 0")

    def work(self, work: Work, price: Price) -> None:
        handler = self.name(self.handlers[Work].function)
        costs = [price(work, self.in_plain_loop and not work.branches)]
        if "global" in work.needs and work.depth:
            # That wait is long, so other warps must get their turns before this one computes.
            rest = replace(work, needs=tuple(space for space in work.needs if space != "global"))
            costs = [price(Work(work.site, needs=("global",)), True), price(rest, True)]
        for cost in costs:
            if isinstance(cost, int):
                self.line(f"w.now += {cost}")
            else:
                self.line(f"yield {handler}, {work.site}, m, {self.name((cost, 1))}")

    def can_repeat(self, loop: For, work: Work) -> bool:
        return not work.needs and all(map(self.is_plain, inputs_of(loop)))

    def repeated_work(self, loop: For, work: Work, cost: object) -> None:
        """A loop of arithmetic alone is one operation, as it would be if it were unrolled."""
        handler, bounds = self.name(self.handlers[Work].function), map(self.expr, inputs_of(loop))
        with self.under(f"if trips := len(range({', '.join(bounds)})):"):
            self.line(f"yield {handler}, {work.site}, m, ({self.name(cost)}, trips)")

    def op(self, op: Op) -> None:
        function, names = self.handlers[type(op)]
        handler = self.name(function)
        if not op.per_lane and any(map(self.facts.varies, inputs_of(op))):
            values = {e: f"a{i}" for i, e in enumerate(dict.fromkeys(inputs_of(op)))}
            groups = f"w.groups({op.site}, m, {', '.join(map(self.expr, values))})"
            with self.under(f"for lanes, ({', '.join(values.values())},) in {groups}:"):
                listed = self.arguments(op, names, lambda e, _: values[e])
                self.line(f"yield {handler}, {op.site}, lanes, ({listed})")
            return
        listed = self.arguments(op, names, self.operand)
        request = f"yield {handler}, {op.site}, m, ({listed})"
        if self.price and (op.private or (op.bursts and type(op) is self.previous)):
            # A warp that is blocked runs only to look ahead, and must carry nothing out.
            self.line(f"if w.blocked_on: {request}")
            self.line(f"else: w.site, w.lanes = {op.site}, m; {handler}(w, {listed})")
        else:
            self.line(request)
        self.previous = type(op)

    def arguments(self, op: Op, names: tuple[str, ...], text: Callable[[Expr, bool], str]) -> str:
        """The operands that a handler names. `text` is told if one may be unknown."""
        listed = ""
        for name in names:
            value = getattr(op, name)
            if name not in names_of(type(op), *INPUTS):
                listed += f"{value:d}, " if isinstance(value, int) else f"{self.name(value)}, "
            elif isinstance(value, tuple):
                listed += f"({''.join(f'{text(e, False)}, ' for e in value)}), "
            else:
                listed += f"{text(value, name in names_of(type(op), Role.STORED))}, "
        return listed

    def operand(self, e: Expr, may_be_data: bool) -> str:
        if may_be_data or not self.facts.may_be_unknown(e):
            return self.expr(e)
        return f"w.known({self.site}, {self.expr(e)})"

    def test(self, s: If | While) -> str:
        condition = self.expr(s.condition)
        if s.condition == Apply("elect"):
            return "m & -m"
        unknown = self.facts.may_be_unknown(s.condition)
        if unknown and isinstance(s, If) and not self.facts.can_be_guessed(s):
            condition = f"w.known({s.site}, {condition})"
        if self.facts.varies(s.condition):
            return f"w.split({s.site}, m, {condition})"
        return condition if self.is_plain(s.condition) else f"w.decide({s.site}, {condition})"

    def branch(self, s: If, gone: list[str]) -> None:
        if not self.facts.varies(s.condition):
            with self.under(f"if {self.test(s)}:"):
                self.block(s.then, gone)
            if s.otherwise:
                with self.under("else:"):
                    self.block(s.otherwise, gone)
            return
        before, taken = f"before{self.depth}", f"taken{self.depth}"
        self.line(f"{before}, {taken} = m, {self.test(s)}")
        for lanes, side in ((taken, s.then), (f"{before} & ~{taken}", s.otherwise)):
            if side:
                with self.under(f"if m := {lanes}:"):
                    self.block(side, gone)
        self.line(f"m = {before}" + "".join(f" & ~{mask}" for mask in gone))

    def loop(self, s: For | While, gone: list[str]) -> None:
        before, broke, skipped = (f"{name}{self.depth}" for name in ("before", "broke", "skipped"))
        leaves = jumps(s.body, "break", "continue", "return")
        self.line(f"{before}, {broke}, {skipped} = m, 0, 0")
        with self.under(self.loop_header(s)):
            if isinstance(s, While):
                self.block(s.head, [])
                assign = "m := " if self.facts.varies(s.condition) else ""
                with self.under(f"if not ({assign}{self.test(s)}):"):
                    self.line("break")
            elif any(map(self.facts.varies, inputs_of(s))):
                with self.under("if not (m := m & lanes):"):
                    self.line("break")
            if self.price:
                self.work(Work(s.site, branches=1), self.price)
            outer, self.in_plain_loop = self.in_plain_loop, _is_plain_loop(s)
            self.loops += 1
            self.block(s.body, ["returned", broke, skipped] if leaves else [])
            self.loops -= 1
            self.in_plain_loop = outer
            if leaves:
                self.line(f"m, {skipped} = m | {skipped}, 0")
                with self.under("if not m:"):
                    self.line("break")
        self.line(f"m = {before} & ~returned")

    def loop_header(self, s: For | While) -> str:
        if isinstance(s, While):
            return f"for _ in w.forever({s.site}):"
        if any(map(self.facts.varies, inputs_of(s))):
            bounds = ", ".join(self.expr(e) for e in inputs_of(s))
            return f"for lanes, v{s.var} in w.trips({s.site}, m, {bounds}):"
        trips = f"range({', '.join(self.one(e) for e in inputs_of(s))})"
        return f"for v{s.var} in " + (
            f"w.regular_trips({trips}):" if _is_regular(s) else f"{trips}:"
        )
