"""What a call of a lowered kernel is to the probes. The tracer's own decoders say."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import tvm

from warpsight.kernels.hardware.stamps import op_name
from warpsight.sim.errors import InputError
from warpsight.sim.frontends.decoders.barriers import IS_CANCELED
from warpsight.sim.frontends.tirx.read import Reader
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import Apply, Expr, Ref
from warpsight.sim.ir.ops.op import Fusable, Op
from warpsight.sim.ir.program import Assign, If, Statement, operations, walk
from warpsight.sim.launch import Launch
from warpsight.sim.tables import Action, BarrierKind


class _OperandsUnread(Reader):
    """Decodes one call. Each operand becomes a variable, which stands for its node of the IR."""

    def __init__(self) -> None:
        super().__init__(Launch(None), {}, 0)
        self.nodes: dict[Expr, Any] = {}

    def expr(self, node: Any) -> Expr:
        value = self.temporary()
        self.nodes[value] = node
        return value

    @contextmanager
    def destination(self, element: Any, dtype: str = "") -> Iterator[Ref]:
        yield self.temporary()


@dataclass(frozen=True)
class Call:
    """A call in the IR, as the statements that it decodes to."""

    statements: tuple[Statement, ...]
    nodes: dict[Expr, Any]
    op: Op | None  # the last of them that is an operation

    @classmethod
    def of(cls, node: Any) -> "Call":
        reader = _OperandsUnread()
        # The hardware runs more than Warpsight can decode, and some calls need their operands.
        with suppress(InputError, KeyError):
            if op_name(node):
                reader.call(node)
        *_, op = None, *operations(tuple(reader.out), Op)
        return cls(tuple(reader.out), reader.nodes, op)

    def operand(self, name: str) -> list[Any]:
        """The nodes of one of the operation's operands, if it has it."""
        values = self.op.operand(name) if self.op and hasattr(self.op, name) else ()
        return [self.nodes[value] for value in values if value in self.nodes]

    @property
    def action(self) -> Action | None:
        """What the call is, or None if no probe goes around it."""
        return self.op.probed_as if self.op else None

    @property
    def tile_corner(self) -> list[Any]:
        """The coordinates of its box. Gathered or scattered rows make none."""
        return [] if getattr(self.op, "four_rows", False) else self.operand("coordinates")

    @property
    def predicate(self) -> Any:
        guard = next((s for s in self.statements if isinstance(s, If)), None)
        return self.nodes.get(guard.condition) if guard else None

    @property
    def aligned(self) -> bool:
        """Whether PTX demands that the whole warp executes it."""
        return self.op is not None and (self.op.has("aligned") or self.op.has("bar"))

    @property
    def fuses(self) -> bool:
        return isinstance(self.op, Fusable) and self.action is not None

    @property
    def is_repeatable(self) -> bool:
        """Whether it is a wait that does no harm twice, and finds nothing to wait for then."""
        return self.op is not None and self.op.blocks and self.action != Action.BARRIER_WAIT

    @property
    def is_testable(self) -> bool:
        """Whether it is an mbarrier wait that a plain test may pass for."""
        return isinstance(self.op, ops.MbarrierWait) and not self.op.has("cluster")

    @property
    def polls(self) -> bool:
        """Whether it tests an mbarrier. In a `while` loop, that makes a wait."""
        return isinstance(self.op, ops.MbarrierTryWait)

    @property
    def mbarrier(self) -> Any:
        """The shared address of the mbarrier that it waits for or will signal, if there is one."""
        signals, found = self.op and self.op.signals, self.operand("barrier")
        if not found or (signals and signals.kind != BarrierKind.MBARRIER):
            return None
        if isinstance(found[0].ty, tvm.ir.PointerType):
            return tvm.backend.cuda.op.cuda_cvta_generic_to_shared(found[0])
        return found[0].astype("uint32")

    @property
    def clc_response(self) -> Any:
        """Its operand, if it asks whether a CLC query found work."""
        values = [s.value for s in walk(self.statements) if isinstance(s, Assign)]
        match values:
            case [Apply("cancelled", (response, field))] if field == IS_CANCELED:
                return self.nodes[response]
        return None
