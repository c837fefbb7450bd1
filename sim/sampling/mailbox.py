"""What a cluster's warps tell each other through shared memory, for a prepass that never waits.

The usual case is one warp that writes tile after tile into a ring, and others that read each.
Then a warp's n-th read of an address gets the n-th value written there.
"""

from collections import Counter, defaultdict
from functools import cached_property
from itertools import chain

from warpsight.sim.engine.context import Branches, Context, blocks_of_cluster
from warpsight.sim.engine.dry_run import DryRun
from warpsight.sim.engine.faults import NeedsData
from warpsight.sim.engine.handlers import Handlers
from warpsight.sim.engine.lanes import Opaque, Value, active, in_lane
from warpsight.sim.hardware.cta_scheduler import ANSWER_BYTES
from warpsight.sim.ir import ops
from warpsight.sim.ir.program import Program, contains, operations
from warpsight.sim.tables import NONE

UNTOLD = Opaque()
Place = tuple[int, int]  # an address and a size


def hand_over_site(program: Program) -> int:
    """Where a warp leaves work for another: by an atomic, a flag, or else in shared memory."""
    kinds = ops.AtomicInteger, ops.CoherentLoad, ops.StoreInteger
    found = (op for kind in kinds for op in reversed(list(operations(program.body, kind))))
    return next((op.site for op in found), NONE)


class Listener(Context):
    """A warp that runs by itself, as if every wait passed and no CLC query found work."""

    mailbox: "Mailbox"
    cluster: int
    reads: Counter[Place] | None = None

    def shared_integer(self, address: int, size: int) -> Value:
        if size == ANSWER_BYTES:
            return UNTOLD  # CLC's answer, which is no warp's message
        told = self.mailbox.messages(self.cluster).get((address, size), [UNTOLD])
        if len(told) == 1:
            return told[0]
        self.reads = self.reads or Counter()
        self.reads[address, size] += 1
        return told[n] if (n := self.reads[address, size] - 1) < len(told) else UNTOLD

    def confirm_reads(self) -> None:
        """A warp that has not read each message once does not follow the rule."""
        for place, count in (self.reads or {}).items():
            if count != len(self.mailbox.messages(self.cluster)[place]):
                raise NeedsData(NONE)

    def phase_done(self, mask: int, address: Value, parity: Value) -> bool:
        return True

    def cancelled(self, mask: int, answer: Value, field: int) -> int:
        return 0

    def decide(self, site: int, condition: Value) -> bool:
        if condition is UNTOLD:
            raise NeedsData(site)
        return super().decide(site, condition)


_HANDLERS = Handlers()


class _Sender(Listener):
    def shared_integer(self, address: int, size: int) -> Value:
        return UNTOLD  # so only what a warp works out by itself gets through

    @_HANDLERS.of(ops.StoreInteger)
    def post(self, address: Value, value: Value, size: int) -> list[tuple[Place, Value]]:
        written = {in_lane(address, lane): in_lane(value, lane) for lane in active(self.lanes)}
        return [((own, size), message % (1 << 8 * size)) for own, message in written.items()]


class Mailbox:
    def __init__(self, program: Program, branches: Branches) -> None:
        self.program, self.branches = program, branches
        self._cluster = NONE
        self._messages: dict[Place, list[Value]] = {}

    @cached_property
    def _senders(self) -> DryRun:
        if self.program.shared_arrays or contains(self.program.body, ops.AtomicInteger):
            raise NeedsData(NONE)  # what an atomic finds depends on timing
        return DryRun(self.program, _HANDLERS)

    def messages(self, cluster: int) -> dict[Place, list[Value]]:
        if cluster != self._cluster:
            self._cluster, self._messages = cluster, defaultdict(list)
            blocks = blocks_of_cluster(self.program, cluster)
            for rank, index in self._senders.busy_warps:
                sender = _Sender(self.program, blocks[rank], rank, index, self.branches)
                for place, message in chain.from_iterable(self._senders.steps(sender)):
                    self._messages[place].append(message)
        return self._messages
