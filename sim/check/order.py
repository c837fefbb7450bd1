"""Happens-before: what each warp is sure of, however the timing had fallen.

An *agent* does things in order: a warp, or the MMAs, TMA stores, TMEM loads or TMEM stores that
one warp starts. TMA loads finish in any order, so the barrier that counts them stands in for them.
A *stamp* is an agent and how far it has got. A warp's *vector clock* holds, for each agent, how
far it is known to have got. An arrival hands the clock to a phase, and a wait takes it from there.
"""

import math
from collections import Counter, defaultdict
from enum import IntEnum

import numpy as np

from warpsight.sim.check.phases import Phase, SignalRow, phases_of
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Signal, Table

Stamp = tuple[int, int]
NEVER: Stamp = (0, 2**31)


class AgentKind(IntEnum):
    """The agents that belong to each warp."""

    WARP = 0
    FENCED = 1  # its writes, as far as a proxy fence has shown them to TMA and the tensor core
    MMA = 2
    TMA_STORE = 3
    TMEM_LOAD = 4
    TMEM_STORE = 5


_AGENT_KINDS: dict[int, AgentKind] = {
    Action.MMA: AgentKind.MMA,
    Action.MMA_COMMIT: AgentKind.MMA,
    Action.TMA_STORE: AgentKind.TMA_STORE,
    Action.TMEM_LOAD: AgentKind.TMEM_LOAD,
    Action.TMEM_STORE: AgentKind.TMEM_STORE,
}
_BARRIER_WAITS = {Action.MBARRIER_WAIT, Action.BARRIER_WAIT}
_OWN_WAITS = {Action.MMA_WAIT, Action.STORE_WAIT, Action.TMEM_LOAD_WAIT, Action.TMEM_STORE_WAIT}


class Order:
    """Only spans of the same cluster can be compared. Those of two clusters share no barrier."""

    def __init__(self, run: Run) -> None:
        self.run, self.phases = run, phases_of(run)
        self.ended_by = {phase.end: phase for phase in self.phases if phase.end != NONE}
        self.warp: list[int] = run.spans["warp"].tolist()  # of each span
        self.action: list[int] = run.spans["action"].tolist()
        self._issuer: list[int] = run.ops["span"].tolist()

        # Agents are numbered within a cluster: the warps' own, kind by kind, then the barriers.
        leaders = np.arange(len(run.ctas)) - run.ctas["rank"]
        self.cluster: list[int] = leaders[run.warps["cta"]].tolist()  # of each warp
        self._warps = math.ceil((run.threads or 0) / 32) * math.prod(run.cluster or ())
        self._place = _numbered_within(self.cluster)
        barriers = _numbered_within(leaders[run.barriers["cta"]].tolist())
        self._barrier_agent = [len(AgentKind) * self._warps + number for number in barriers]

        self._op_stamps = self._stamp_operations()
        self.first_use: dict[int, int] = {}  # of a TMEM load's registers: a span for a span
        self._clocks: list[Table] = []  # as each span starts; spans share one until it changes
        self._replay()

    def stamp(self, span: int, kind: AgentKind = AgentKind.WARP) -> Stamp:
        return kind * self._warps + self._place[self.warp[span]], span

    def completion(self, span: int) -> Stamp:
        """Of what a span does or starts, unless that reports its bytes to a barrier."""
        return self._op_stamps.get(span) or self.stamp(span)

    def delivery(self, barrier: int, signal: int) -> Stamp:
        return self._barrier_agent[barrier], signal

    def knows(self, span: int, stamp: Stamp) -> bool:
        """Whether the stamp is sure to have been reached when the span starts."""
        agent, tick = stamp
        if agent == self._place[self.warp[span]]:
            return tick < span
        return self._clocks[span].item(agent) >= tick

    def before(self, earlier: int, later: int) -> bool:
        return self.knows(later, self.stamp(earlier))

    def unsure_signal(self, phase: Phase, span: int) -> SignalRow | None:
        """A signal of a completed phase that may not yet have come when the span takes effect."""
        if self.knows(span, self.delivery(phase.barrier, phase.end)):
            return None
        for signal in phase.signals:
            if signal.kind == Signal.BYTES:
                return signal
            # A warp's commits fire in the order in which it made them.
            commits = self.action[span] == self.action[signal.span] == Action.MMA_COMMIT
            in_turn = span == signal.span or (commits and self.before(signal.span, span))
            if not in_turn and not self.knows(span, self.completion(signal.span)):
                return signal
        return None

    def _stamp_operations(self) -> dict[int, Stamp]:
        stamps = {}
        is_hopper = self.run.gpu is not None and "tmem_columns" not in self.run.gpu.parameters
        started: Counter[int] = Counter()
        indices = self.run.warps["index"].tolist()
        for span in self._issuer:
            kind, warp = _AGENT_KINDS.get(self.action[span]), self.warp[span]
            if kind == AgentKind.MMA and is_hopper:
                # Four warps' n-th wgmma are one operation, which any of them can wait for.
                started[warp] += 1
                stamps[span] = self.stamp(span, kind)[0] - indices[warp] % 4, started[warp]
            elif kind:
                stamps[span] = self.stamp(span, kind)
        return stamps

    def _replay(self) -> None:
        """Rows of `spans` come after everything that they waited for, so one pass does it."""
        agents = max(self._barrier_agent, default=len(AgentKind) * self._warps) + 1
        nothing = np.full(agents, NONE, np.int32)
        clocks = [nothing] * len(self._place)
        handed: dict[int, Table] = {}  # by the signal that ended a phase
        signal_of, op_of = self.run.spans["signal"].tolist(), self.run.spans["op"].tolist()
        unused: dict[int, list[int]] = defaultdict(list)  # each warp's TMEM loads
        fenced = slice(self._warps, 2 * self._warps)

        for span, (warp, action) in enumerate(zip(self.warp, self.action, strict=True)):
            clock = clocks[warp]
            self._clocks.append(clock)
            if action in _BARRIER_WAITS and (end := signal_of[span]) != NONE:
                if end not in handed:
                    handed[end] = self._handed_to(self.ended_by[end], nothing)
                clocks[warp] = np.maximum(clock, handed[end])
            elif action in _OWN_WAITS and op_of[span] != NONE:
                agent, tick = self.completion(self._issuer[op_of[span]])
                if clock[agent] < tick:
                    clocks[warp] = clock = clock.copy()
                    clock[agent] = tick
            elif action == Action.TMEM_LOAD:
                unused[warp].append(span)
            elif action == Action.COMPUTE and op_of[span] != NONE:
                if self.action[self._issuer[op_of[span]]] == Action.TMEM_LOAD:
                    self.first_use |= dict.fromkeys(unused.pop(warp, ()), span)
            elif action == Action.FENCE_PROXY:
                clocks[warp] = clock = clock.copy()
                clock[fenced] = np.maximum(clock[fenced], clock[: self._warps])
                clock[self.stamp(span, AgentKind.FENCED)[0]] = span

    def _handed_to(self, phase: Phase, nothing: Table) -> Table:
        """All that a phase's signallers knew and did."""
        clock = nothing.copy()
        spans = dict.fromkeys(signal.span for signal in phase.signals)
        for span in spans:
            np.maximum(clock, self._clocks[span], out=clock)
        for span in spans:
            for agent, tick in (self.stamp(span), self.completion(span)):
                clock[agent] = max(clock.item(agent), tick)
        clock[self._barrier_agent[phase.barrier]] = phase.end
        return clock


def _numbered_within(groups: list[int]) -> list[int]:
    """Each item's position among those of its own group."""
    sizes: defaultdict[int, int] = defaultdict(int)
    positions = []
    for group in groups:
        positions.append(sizes[group])
        sizes[group] += 1
    return positions
