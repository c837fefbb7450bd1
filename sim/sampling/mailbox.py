"""What a cluster's warps tell each other through shared memory, for a prepass that never waits.

The usual case is one warp that writes tile after tile into a ring, and others that read each.
Then a warp's n-th read of an address gets the n-th value written there. A warp that reads what it
wrote itself gets the last value.
"""

from collections import Counter, defaultdict
from functools import cached_property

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
    posted: dict[Place, Value] | None = None  # by itself, if it runs its own stores

    def post(self, address: Value, value: Value, size: int) -> dict[Place, Value]:
        lanes, values = active(self.lanes), value % (1 << 8 * size)
        written = {(in_lane(address, lane), size): in_lane(values, lane) for lane in lanes}
        self.posted = self.posted or {}
        self.posted |= written
        return written

    def shared_integer(self, address: int, size: int) -> Value:
        if size == ANSWER_BYTES:
            return UNTOLD  # CLC's answer, which is no warp's message
        if self.posted and (address, size) in self.posted:
            return self.posted[address, size]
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


POSTS = Handlers()
POSTS.of(ops.StoreInteger)(Listener.post)


class _Sender(Listener):
    """Only what a warp works out by itself gets through."""

    read_back: set[Place]

    def shared_integer(self, address: int, size: int) -> Value:
        if not self.posted or (address, size) not in self.posted:
            return UNTOLD
        self.read_back.add((address, size))
        return self.posted[address, size]


class Mailbox:
    """With `leaders_only`, a warp that must itself be told what to do is taken to send nothing."""

    def __init__(self, program: Program, branches: Branches, leaders_only: bool = False) -> None:
        self.program, self.branches, self.leaders_only = program, branches, leaders_only
        self._cluster = NONE
        self._messages: dict[Place, list[Value]] = {}
        self._leaders: set[tuple[int, int]] = set()

    @cached_property
    def _senders(self) -> DryRun:
        if self.program.shared_arrays or contains(self.program.body, ops.AtomicInteger):
            raise NeedsData(NONE)  # what an atomic finds depends on timing
        return DryRun(self.program, POSTS)

    def leaders(self) -> set[tuple[int, int]]:
        """The rank and the index of each warp that sends something, in the first cluster."""
        self.messages(0)
        return self._leaders

    def messages(self, cluster: int) -> dict[Place, list[Value]]:
        if cluster != self._cluster:
            self._cluster, self._messages, self._leaders = cluster, defaultdict(list), set()
            blocks = blocks_of_cluster(self.program, cluster)
            authors, read_back = Counter[Place](), set[Place]()
            for rank, index in self._senders.busy_warps:
                sender = _Sender(self.program, blocks[rank], rank, index, self.branches)
                sender.read_back = read_back
                self._collect(sender)
                authors.update(list(sender.posted or ()))
            if any(authors[place] > 1 for place in read_back):  # another's may have come between
                raise NeedsData(NONE)
        return self._messages

    def _collect(self, sender: _Sender) -> None:
        try:
            sent = list(self._senders.steps(sender))
        except NeedsData:
            if not self.leaders_only:
                raise
            return
        for place, message in (each for written in sent for each in written.items()):
            self._messages[place].append(message)
            self._leaders.add((sender.rank, sender.index))
