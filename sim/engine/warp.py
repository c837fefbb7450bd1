"""A warp in time: 32 lanes that run a Program's operations one after another."""

import struct
from collections.abc import Callable, Iterator

from warpsight.sim.engine.codegen import Request, WarpCode
from warpsight.sim.engine.context import Branches, Context
from warpsight.sim.engine.events import EventQueue
from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.engine.recorder import Recorder
from warpsight.sim.errors import InputError
from warpsight.sim.ir.program import Program
from warpsight.sim.tables import NONE, Action, Cause

MAX_SPANS = 10_000_000  # about 2 GB and a minute
Completion = tuple[int, int]  # the cycle at which an operation takes effect, and its row of `ops`
NOTHING: Completion = (0, NONE)


def too_many_operations() -> InputError:
    return InputError(
        f"This run passes the limit of {MAX_SPANS:,} operations. "
        "Use a smaller shape, or leave out --full."
    )


class Warp(Context):
    """Each warp has its own clock, `now`, and runs until another event is due before it.

    This is all of a warp that a hardware unit sees. The unit moves the clock with `spend` and
    `stall`. If it cannot know when the warp will go on, it calls `block`, and later `wake`.
    """

    # Every operation uses these, and Python is slower to find them among over 30 attributes.
    __slots__ = (
        "_held", "_queue", "_recorded_to", "_spans", "blocked_on", "lanes", "now", "operations",
        "row", "site",
    )  # fmt: skip

    def __init__(
        self,
        program: Program,
        place: tuple[int, int, int],  # block, rank and index
        branches: Branches,
        queue: EventQueue,
        record: Recorder,
        cta_row: int,
        start: int,
    ) -> None:
        super().__init__(program, *place, branches)
        self._queue, self._spans = queue, record.spans
        self.row = record.warps.add(cta_row, self.index, NONE, start, start)
        self.now = start
        self._recorded_to = start  # time since then is added to the next span
        self.blocked_on: tuple[Action, int] | None = None  # and the barrier's row
        self.finished = False
        self._held: Request | None = None

    def launch(self, code: WarpCode, on_exit: Callable[..., None]) -> None:
        self.operations: Iterator[Request] = code(self)
        self._on_exit = on_exit
        self._queue.at(self.now, self._resume)

    def _resume(self) -> None:
        queue, operations = self._queue, self.operations
        heap = queue.heap
        try:
            request, self._held = self._held or next(operations, None), None
            while request is not None:
                if self.now > heap[0][0]:
                    self._held = request
                    queue.at(self.now, self._resume)
                    return
                handler, self.site, self.lanes, args = request
                handler(self, *args)
                if self.blocked_on:
                    return
                request = next(operations, None)
        except KernelFault as fault:
            fault.site = self.site if fault.site == NONE else fault.site
            raise
        except struct.error as error:
            message = "A coordinate, count or size is too large for 32 bits."
            raise KernelFault("out-of-bounds", message, self.site) from error
        self.finished = True
        queue.at(self.now, self._on_exit, self)

    def spend(
        self,
        action: Action,
        cycles: int,
        barrier: int = NONE,
        signal: int = NONE,
        op: int = NONE,
        footprint: int = NONE,
        cause: Cause = Cause.BUSY,
    ) -> None:
        """Record the next `cycles` as a span."""
        spans = self._spans
        self.now = end = self.now + cycles
        spans.data += spans.pack(
            self.row, self.site, action, cause, self._recorded_to, end,
            self.lanes, barrier, signal, op, footprint,
        )  # fmt: skip
        self._recorded_to = end
        spans.count += 1
        if spans.count > MAX_SPANS:
            raise too_many_operations()

    def stall(self, action: Action, cause: Cause, until: int, op: int = NONE) -> None:
        """Wait for a cycle that is already known, if it is still to come."""
        if until > self.now:
            self.spend(action, until - self.now, NONE, NONE, op, NONE, cause)

    def block(self, action: Action, barrier: int = NONE) -> None:
        self.blocked_on = action, barrier

    def wake(self, cycle: int, cause: Cause, signal: int = NONE, op: int = NONE) -> None:
        assert self.blocked_on
        (action, barrier), self.blocked_on = self.blocked_on, None
        cycles = cycle - self.now if cycle > self.now else 0
        self.spend(action, cycles, barrier, signal, op, NONE, cause)
        self._queue.at(self.now, self._resume)
