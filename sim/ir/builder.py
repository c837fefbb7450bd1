"""Collecting the statements of a Program, for front ends and for passes."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from warpsight.sim.errors import InputError
from warpsight.sim.ir.expr import Apply, Expr, Ref, dtype_of
from warpsight.sim.ir.operators import UNCHANGING
from warpsight.sim.ir.program import Assign, Block, If, Site, Statement


class Builder:
    """Appends statements to `out`, at the site that is in hand."""

    def __init__(self, sites: dict[int, Site], variable_count: int = 0) -> None:
        self.sites, self.variable_count = sites, variable_count
        self.site = -1
        self.out: list[Statement] = []

    def refuse(self, what: str) -> InputError:
        place = self.sites.get(self.site, Site("", 0))
        return InputError(f"Cannot trace {what} at {place}: Warpsight does not model it.")

    def new_variable(self) -> int:
        self.variable_count += 1
        return self.variable_count - 1

    def temporary(self, dtype: str = "") -> Ref:
        return Ref(self.new_variable(), dtype=dtype)

    def emit(self, statement: Statement) -> None:
        self.out.append(statement)

    def assign(self, target: Ref | None, value: Expr) -> None:
        if target is not None:
            self.emit(Assign(self.site, target, value))

    def keep(self, value: Expr) -> Expr:
        """`value` as it is now, whatever is assigned later."""
        if isinstance(value, int) or (isinstance(value, Apply) and value.op in UNCHANGING):
            return value
        copy = self.temporary(dtype_of(value))
        self.assign(copy, value)
        return copy

    @contextmanager
    def nested(self) -> Iterator[list[Statement]]:
        """Collect the statements of an inner block."""
        outer, self.out = self.out, []
        yield self.out
        self.out = outer

    @contextmanager
    def guarded(self, condition: Expr) -> Iterator[None]:
        """Put what is emitted inside under a predicate."""
        with self.nested() as statements:
            yield
        self.emit(If(self.site, condition, tuple(statements)))


class Rewriter(Builder, ABC):
    """A pass that replaces each statement by whatever `statement` emits for it."""

    def block(self, block: Block) -> Block:
        with self.nested() as statements:
            for s in block:
                self.site = s.site
                self.statement(s)
        return tuple(statements)

    @abstractmethod
    def statement(self, s: Statement) -> None: ...
