"""Happens-before: what each thread is sure of, however the timing had fallen.

An *agent* does things in order: a thread, or the MMAs, copies or TMEM transfers that one thread
starts. TMA loads finish in any order, so the barrier that counts them stands in for them.
A *stamp* is an agent and how far it has got. A thread's *vector clock* holds, for each agent, how
far it is known to have got. An arrival hands the clock to a phase, and a wait takes it from there.
"""

from collections import Counter, defaultdict
from enum import IntEnum
from typing import Any

import numpy as np

from warpsight.sim.check.phases import Phase, SignalRow, phases_of
from warpsight.sim.check.threads import Threads
from warpsight.sim.check.trace import Trace
from warpsight.sim.engine.lanes import first_lane, in_lane
from warpsight.sim.ir import ops
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Signal, Table

Stamp = tuple[int, int]
NEVER: Stamp = (0, 2**31)


class Agent(IntEnum):
    """Those that belong to each thread."""

    THREAD = 0  # its instructions
    MEMORY = 1  # its loads and stores. A relaxed signal passes on THREAD, but not this
    CP_ASYNC = 2
    PROXY_MEMORY = 3  # those two, as far as a proxy fence has shown them to the async proxy
    PROXY_CP_ASYNC = 4
    INIT_FENCED = 5  # its mbarrier.inits, as far as fence.mbarrier_init follows them
    TMEM_FENCED = 6  # its tcgen05 operations, as far as fence::before_thread_sync follows them
    MMA = 7
    BULK_READ = 8  # its TMA stores, as far as they have read their source
    BULK_WRITTEN = 9
    TMEM_LOAD = 10
    TMEM_STORE = 11


AGENT_OF_WORK = {
    "bulk": Agent.BULK_READ,
    "cp.async": Agent.CP_ASYNC,
    "wgmma": Agent.MMA,
    "tcgen05": Agent.MMA,
    "tcgen05.ld": Agent.TMEM_LOAD,
    "tcgen05.st": Agent.TMEM_STORE,
}
_BARRIER_WAITS = {Action.MBARRIER_WAIT, Action.BARRIER_WAIT}
Clocks = dict[int, Table]  # of a warp's threads. Neither is changed once a span has it


class Order:
    """Only spans of the same cluster can be compared. Those of two clusters share no barrier.

    In `lockstep`, a warp's threads are taken to be in step, and each knows what any of them does.
    """

    def __init__(self, run: Run, trace: Trace, threads: Threads, lockstep: bool) -> None:
        self.run, self.trace, self.threads, self.lockstep = run, trace, threads, lockstep
        self.phases = phases_of(run)
        self.ended_by = {phase.end: phase for phase in self.phases if phase.end != NONE}
        self.warp: list[int] = run.spans["warp"].tolist()  # of each span
        self.action: list[int] = run.spans["action"].tolist()
        self.lanes: list[int] = run.spans["lanes"].tolist()
        self.op, self._count = trace.of_span, threads.count

        leaders = (np.arange(len(run.ctas)) - run.ctas["rank"])[run.barriers["cta"]].tolist()
        numbered: Counter[int] = Counter()
        self._barrier_agent = []
        for leader in leaders:
            self._barrier_agent.append(len(Agent) * self._count + numbered[leader])
            numbered[leader] += 1
        self._nothing = np.full(
            max(self._barrier_agent, default=len(Agent) * self._count) + 1, NONE, np.int32
        )

        self._wgmma_stamps = self._stamp_wgmmas()
        self.waited_at: dict[Stamp, int] = {}  # the wait with which a thread saw its own work end
        self.final = [dict.fromkeys(own, self._nothing) for own in threads.of_warp]
        self._clocks: list[Clocks] = []  # as each span starts
        self._handed: dict[int, Table] = {}  # by the signal that ended a phase
        self._groups: dict[tuple[str, int, int], list[list[Stamp]]] = defaultdict(lambda: [[]])
        self._flags: dict[tuple[int, int], Table] = {}  # by cluster and address
        self._released: dict[tuple[int, int], Table] = {}  # by warp and thread, at its last fence
        self._unacquired: dict[tuple[int, int], Table] = {}  # what its relaxed waits have seen
        self._relaxed: dict[int, list[Table]] = {}  # what a relaxed signal's threads had released
        self._replay()

    # Questions

    def threads_at(self, span: int) -> tuple[int, ...]:
        return self.threads.among(self.warp[span], self.lanes[span])

    def from_on(self, span: int) -> list[int]:
        """A span, and all that its warp does after it."""
        return (span + np.flatnonzero(self.run.spans["warp"][span:] == self.warp[span])).tolist()

    def stamp(self, span: int, agent: Agent = Agent.THREAD, thread: int = NONE) -> Stamp:
        return agent * self._count + (self.threads_at(span)[0] if thread == NONE else thread), span

    def completion(self, span: int, thread: int = NONE) -> Stamp:
        """Of what a span does or starts, unless that reports its bytes to a barrier."""
        op = self.op[span]
        agent = AGENT_OF_WORK[op.tracks.work] if op.tracks else Agent.MEMORY
        return self._wgmma_stamps.get(span) or self.stamp(span, agent, thread)

    def delivery(self, barrier: int, signal: int) -> Stamp:
        return self._barrier_agent[barrier], signal

    def knows(self, span: int, stamp: Stamp, thread: int = NONE) -> bool:
        """Whether the stamp is sure to have been reached when the span starts."""
        agent, tick = stamp
        thread = self.threads_at(span)[0] if thread == NONE else thread
        if agent < 2 * self._count:
            of = agent % self._count
            if of == thread or (self.lockstep and of in self._clocks[span]):
                return tick < span
        return self._clocks[span][thread].item(agent) >= tick

    def has_heard(self, span: int, stamp: Stamp, thread: int) -> bool:
        """As `knows`, but only through a sync, since the lanes that make up a thread need one."""
        return self._clocks[span][thread].item(stamp[0]) >= stamp[1]

    def before(self, earlier: int, later: int) -> bool:
        return self.knows(later, self.stamp(earlier))

    def knows_at_exit(self, warp: int, stamp: Stamp) -> bool:
        return any(clock.item(stamp[0]) >= stamp[1] for clock in self.final[warp].values())

    def knows_of(self, span: int, warp: int) -> bool:
        """Whether that warp is sure to have started."""
        clock = self._clocks[span][self.threads_at(span)[0]]
        return any(clock.item(thread) != NONE for thread in self.threads.of_warp[warp])

    def unsure_signal(self, phase: Phase, span: int) -> SignalRow | None:
        """A signal of a completed phase that may not yet have come when the span takes effect."""
        if self.knows(span, self.delivery(phase.barrier, phase.end)):
            return None
        for signal in phase.signals:
            if signal.kind == Signal.BYTES:
                return signal
            # A thread's commits fire in the order in which it made them.
            work = self.op[span].tracks
            commits = work and work == self.op[signal.span].tracks
            in_turn = span == signal.span or (commits and self.before(signal.span, span))
            if not in_turn and not self.knows(span, self.signalled(signal.span)):
                return signal
        return None

    def signalled(self, span: int) -> Stamp:
        """Whoever knows this knows that the span's own arrival has been made."""
        return self.completion(span) if self.op[span].tracks else self.stamp(span)

    # The replay

    def _stamp_wgmmas(self) -> dict[int, Stamp]:
        """Four warps' n-th wgmma are one operation, which any of them can wait for."""
        stamps, started, indices = {}, Counter[int](), self.run.warps["index"].tolist()
        for _, warp, _, span in self.trace.of(ops.Wgmma):
            started[warp] += 1
            first = next(iter(self.threads.of_warp[warp - indices[warp] % 4]))
            stamps[span] = Agent.MMA * self._count + first, started[warp]
        return stamps

    def _replay(self) -> None:
        """Rows of `spans` come after everything that they waited for, so one pass does it."""
        begins = {
            each.span: each.lanes for each in self.trace.issued if each.op is self.op[each.span]
        }
        signal_of, final = self.run.spans["signal"].tolist(), self.final
        together: dict[int, int] = {}  # by warp: the lanes that have done nothing since they met
        for span, (warp, op) in enumerate(zip(self.warp, self.op, strict=True)):
            if span in begins and not self.lockstep:
                lanes, converges = begins[span], op.aligned or isinstance(op, ops.WarpSync)
                if converges and (op.per_lane or op.writes.smem or together.get(warp) != lanes):
                    self._converge(span, self.threads.among(warp, lanes))
                together[warp] = lanes if converges else 0
            self._clocks.append(final[warp])
            if self.action[span] in _BARRIER_WAITS:
                self._pass_barrier(span, op, signal_of[span])
            elif span not in begins:
                continue
            elif op.tracks:
                self._track(span, op)
            elif isinstance(op, ops.FenceProxy | ops.Fence | ops.Tcgen05FenceBefore):
                self._fence(span, op)
            elif op.signals and op.has("relaxed") and not op.per_lane:  # red.async releases
                released = (self._released.get((warp, t)) for t in self.threads_at(span))
                self._relaxed[span] = [clock for clock in released if clock is not None]
            elif (
                self.action[span] in (Action.SHARED_LOAD, Action.SHARED_STORE)
                and op.is_strong
                and op.per_lane
            ):
                self._flag(span, op)

    def _learn(
        self, span: int, threads: tuple[int, ...], news: Table | None, *stamps: Stamp
    ) -> None:
        """Some threads of the span's warp learn what a clock holds, and some stamps."""
        warp = self.warp[span]
        self.final[warp] = clocks = dict(self.final[warp])
        updated: dict[int, Table] = {}  # threads that shared a clock go on sharing one
        for thread in tuple(clocks) if self.lockstep else threads:
            if (new := updated.get(id(old := clocks[thread]))) is None:
                new = updated[id(old)] = old.copy() if news is None else np.maximum(old, news)
                for agent, tick in stamps:
                    if new.item(agent) < tick:
                        new[agent] = tick
            clocks[thread] = new

    def _own(self, span: int, threads: tuple[int, ...]) -> list[Stamp]:
        """The stamps of all that some threads have done themselves."""
        everyone = self.threads.of_warp[self.warp[span]] if self.lockstep else threads
        return [(first + thread, span) for thread in everyone for first in (0, self._count)]

    def _known(self, span: int, clocks: Clocks, threads: tuple[int, ...]) -> Table:
        """All that some threads know and did, as a new clock."""
        clock = clocks[threads[0]].copy()
        for thread in threads[1:]:
            if clocks[thread] is not clocks[threads[0]]:
                np.maximum(clock, clocks[thread], out=clock)
        for agent, tick in self._own(span, threads):
            clock[agent] = tick
        return clock

    def _converge(self, span: int, threads: tuple[int, ...]) -> None:
        clocks = self.final[warp := self.warp[span]]
        self.final[warp] = clocks | dict.fromkeys(threads, self._known(span, clocks, threads))

    def _pass_barrier(self, span: int, op: Any, end: int) -> None:
        if end == NONE:
            return
        if end not in self._handed:
            self._handed[end] = self._handed_to(self.ended_by[end])
        news, threads = self._handed[end], self.threads_at(span)
        if op.has("relaxed"):
            for key in ((self.warp[span], thread) for thread in threads):
                self._unacquired[key] = np.maximum(self._unacquired.get(key, news), news)
            news = news.copy()
            news[self._count : 2 * self._count] = NONE
        self._learn(span, threads, news)

    def _handed_to(self, phase: Phase) -> Table:
        """All that a phase's signallers knew and did."""
        clock, memory = self._nothing.copy(), slice(self._count, 2 * self._count)
        for span in dict.fromkeys(signal.span for signal in phase.signals):
            threads = self.threads_at(span)
            known = self._known(span, self._clocks[span], threads)
            if span in self._relaxed:
                known[memory] = np.maximum.reduce([self._nothing, *self._relaxed[span]])[memory]
            if self.op[span].tracks:
                for thread in threads:
                    known[self.completion(span, thread)[0]] = span
            np.maximum(clock, known, out=clock)
        clock[self._barrier_agent[phase.barrier]] = phase.end
        return clock

    def _track(self, span: int, op: Any) -> None:
        """Each thread has its own groups, and its waits see only those."""
        (work, part), warp, threads = op.tracks, self.warp[span], self.threads_at(span)
        for thread in threads[:1] if op.aligned else threads:
            groups = self._groups[work, warp, thread]  # the last is still open
            if part == "starts" and work != "tcgen05":
                groups[-1].append(self.completion(span, thread))
            elif part == "commits":
                groups.append([])
            elif part == "waits":
                if not hasattr(op, "pending"):  # tcgen05.wait needs no commit
                    groups.append([])
                count = max(len(groups) - 1 - getattr(op, "pending", 0), 0)
                over = [stamp for group in groups[:count] for stamp in group]
                only_read = getattr(op, "only_read", True)
                self.waited_at |= dict.fromkeys(over, span) if work == "cp.async" else {}
                if work == "bulk":  # a later wait may ask for more of the same stores
                    groups[:count] = [over[-1:]] * bool(count)
                    over += (
                        [(over[-1][0] + self._count, over[-1][1])] if over and not only_read else []
                    )
                else:
                    del groups[:count]
                if over:
                    self._learn(span, threads if op.aligned else (thread,), None, *over[-2:])

    def _fence(self, span: int, op: Any) -> None:
        warp, count, threads = self.warp[span], self._count, self.threads_at(span)
        if isinstance(op, ops.Tcgen05FenceBefore) or op.has("mbarrier_init"):
            agent = Agent.INIT_FENCED if op.has("mbarrier_init") else Agent.TMEM_FENCED
            for thread in threads:
                self._learn(span, (thread,), None, self.stamp(span, agent, thread))
            return
        for thread in threads:
            known = self._known(span, self.final[warp], (thread,))
            if isinstance(op, ops.FenceProxy):
                if not (op.has("alias") or op.has("global")):
                    news = self._nothing.copy()
                    news[3 * count : 5 * count] = known[count : 3 * count]
                    self._learn(span, (thread,), news)
            elif not op.has("proxy"):
                if not op.has("acquire"):
                    self._released[warp, thread] = known
                if not op.has("release") and (warp, thread) in self._unacquired:
                    self._learn(span, (thread,), self._unacquired.pop((warp, thread)))

    def _flag(self, span: int, op: Any) -> None:
        """An atomic or a volatile access in shared memory hands on the clock, as a flag does."""
        warp, threads = self.warp[span], self.threads_at(span)
        key = self.threads.cluster[warp], in_lane(op.addresses[0], first_lane(self.lanes[span]))
        if any(op.reads) and key in self._flags:
            self._learn(span, threads, self._flags[key])
        if any(op.writes):
            known = self._known(span, self.final[warp], threads)
            self._flags[key] = np.maximum(self._flags.get(key, known), known)
