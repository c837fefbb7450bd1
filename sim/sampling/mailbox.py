"""What a cluster's warps tell each other through shared memory, for a survey that never waits.

The usual case is one warp that writes tile after tile into a ring, and others that read each.
Then a warp's n-th read of an address gets the n-th value written there.
"""

import math
from collections import Counter, defaultdict
from functools import cached_property

from warpsight.sim.engine.codegen import WarpCode, compile_block
from warpsight.sim.engine.context import Branches, Context, blocks_of_cluster
from warpsight.sim.engine.faults import NeedsData
from warpsight.sim.engine.lanes import Opaque, Value, active, in_lane
from warpsight.sim.ir.passes.unroll import unroll
from warpsight.sim.ir.program import Op, Program, walk
from warpsight.sim.ir.slicing import slice_block
from warpsight.sim.tables import NONE

UNTOLD = Opaque()
Place = tuple[int, int]  # an address and a size


def hand_over_site(program: Program) -> int:
    """Where a warp leaves work for another: by an atomic, a flag, or else in shared memory."""
    ops = [s for s in walk(program.body) if isinstance(s, Op)]
    kinds = "update", "poll", "poke"
    return next((op.site for kind in kinds for op in reversed(ops) if op.name == kind), NONE)


class Listener(Context):
    """A warp that runs by itself, as if every wait passed and no CLC query found work."""

    mailbox: "Mailbox"
    cluster: int
    reads: Counter[Place] | None = None

    def shared_integer(self, address: int, size: int) -> Value:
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


class _Sender(Listener):
    def shared_integer(self, address: int, size: int) -> Value:
        return UNTOLD  # so only what a warp works out by itself gets through


class Mailbox:
    def __init__(self, program: Program, branches: Branches) -> None:
        self.program, self.branches = program, branches
        self._cluster = NONE
        self._messages: dict[Place, list[Value]] = {}

    @cached_property
    def _senders(self) -> tuple[WarpCode, list[tuple[int, int]]]:
        program = self.program
        if program.shared_arrays or any(
            isinstance(s, Op) and s.name == "update" for s in walk(program.body)
        ):
            raise NeedsData(NONE)  # what an atomic finds depends on timing
        body = slice_block(program.body, lambda s: isinstance(s, Op) and s.name == "poke", False)
        warps = [
            (rank, warp)
            for rank in range(math.prod(program.cluster))
            for warp in range(math.ceil(program.threads / 32))
            if any(isinstance(s, Op) for s in walk(unroll(body, {"rank": rank, "warp": warp})))
        ]
        return compile_block(body, program.array_sizes, {"poke": self._post}), warps

    def messages(self, cluster: int) -> dict[Place, list[Value]]:
        if cluster != self._cluster:
            self._cluster, self._messages = cluster, defaultdict(list)
            blocks, (code, warps) = blocks_of_cluster(self.program, cluster), self._senders
            for rank, warp in warps:
                sender = _Sender(self.program, blocks[rank], rank, warp, self.branches)
                for post, _, lanes, args in code(sender):
                    post(lanes, *args)
        return self._messages

    def _post(self, lanes: int, address: Value, value: Value, size: int = 4) -> None:
        written = {in_lane(address, lane): in_lane(value, lane) for lane in active(lanes)}
        for own, message in written.items():
            self._messages[own, size].append(message % (1 << 8 * size))
