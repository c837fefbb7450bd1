"""What to say about two accesses that break a rule, and whether that is an error."""

from collections import defaultdict
from functools import cached_property
from itertools import islice, pairwise

import numpy as np

from warpsight.sim.analysis.deadlock import repeated_phase
from warpsight.sim.analysis.wording import barrier_name, finding, line_of, memory_name, who, who_at
from warpsight.sim.check.accesses import Access
from warpsight.sim.check.names import called, lanes_named, lax_wait, name_of
from warpsight.sim.check.order import Order
from warpsight.sim.ir import ops
from warpsight.sim.rules import Severity
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action, Signal

# What tells that each kind of asynchronous work is over.
_ENDS = {
    "bulk": "its commit_group and wait_group",
    "cp.async": "its commit_group and wait_group, and then a barrier",
    "wgmma": "its commit_group and wait_group, and then a barrier",
    "tcgen05": "a wait on its tcgen05.commit",
    "tcgen05.ld": "tcgen05.wait::ld and then a barrier",
    "tcgen05.st": "tcgen05.wait::st and then a barrier",
}
_WAITS = (Action.MBARRIER_WAIT, Action.BARRIER_WAIT)
Said = tuple[int, str, Severity]  # the span whose line is blamed, the message, and how bad it is


def describe_race(run: Run, order: Order, code: str, earlier: Access, later: Access) -> Finding:
    pair = _Pair(run, order, earlier, later)
    if code == "race" and pair.stand_in != NONE:
        code = "other-thread"
    span, message, severity = getattr(pair, code.replace("-", "_"))()
    spans = earlier.span, later.span
    return finding(run, code, run.spans["site"][span], message, severity, spans, pair.place)


class _Pair:
    """It has a method for each code."""

    def __init__(self, run: Run, order: Order, earlier: Access, later: Access) -> None:
        self.run, self.order, self.earlier, self.later = run, order, earlier, later
        self.first, self.second = order.op[earlier.span], order.op[later.span]
        self.the_first = called(run, self.first, earlier.span)
        self.the_second = called(run, self.second, later.span)
        extent = earlier.piece.shared_with(later.piece)
        assert extent
        self.place = memory_name(run, later.piece.rank, later.piece.space, *extent)
        self.verb = "writes" if later.piece.writes else "reads"
        if isinstance(self.second, ops.Tcgen05Dealloc):
            self.verb = "frees"
        # The reader is the one that gets the wrong numbers.
        self.victim = later.span if earlier.piece.writes else earlier.span
        self.overlap = (
            f"The {self.the_second} {self.verb} {self.place} while the {self.the_first} may still "
            f"be {'writing' if earlier.piece.writes else 'reading'} there."
        )

    def race(self) -> Said:
        sentences = [self.overlap, "Nothing orders them.", *self._what_is_missing()]
        doubts = filter(None, map(self._doubtful_wait, (self.later, self.earlier)))
        sentences += list(islice(doubts, 1)) or self._unheard(" ".join(sentences))
        return self.victim, " ".join(sentences), "error"

    def _unheard(self, said: str) -> list[str]:
        """A barrier that goes through its phases with nobody to wait for them."""
        run, waited = self.run, {ring for _, ring in self._waited}
        flips = run.signals[["barrier", "span"]][run.signals["flips"].astype(bool)].tolist()
        by_ring = defaultdict(list)
        for barrier, span in flips:
            by_ring[run.barrier_name(barrier, with_slot=False)].append(span)
        return [
            f"No warp ever waits on {ring}, which {who_at(run, spans[0])} signals."
            for ring, spans in by_ring.items()
            if len(spans) > 1 and ring not in waited and ring not in said
        ][:1]

    @cached_property
    def _waited(self) -> set[tuple[int, str]]:
        """Each warp, with each ring of barriers that it waits on."""
        run = self.run
        waits = set(run.spans[["warp", "barrier"]][np.isin(run.spans["action"], _WAITS)].tolist())
        return {(warp, run.barrier_name(at, with_slot=False)) for warp, at in waits if at != NONE}

    def _doubtful_wait(self, access: Access) -> str | None:
        run, wait = self.run, self._last_wait(access.span)
        if wait == NONE or self.order.action[wait] != Action.MBARRIER_WAIT:
            return None
        writer = self.order.warp[(self.earlier if access is self.later else self.later).span]
        signals = run.signals[run.signals["barrier"] == run.spans["barrier"][wait]]
        signallers = run.spans["warp"][signals["span"][signals["kind"] != Signal.INIT]]
        is_for_it = not access.piece.writes and writer in signallers
        if is_for_it and run.spans["signal"][wait] == NONE:
            return (
                f"The wait on {barrier_name(run, run.spans['barrier'][wait])} at "
                f"{line_of(run, wait)} passed at once, as one for parity 1 of a new barrier does. "
                "A reader's first wait must be for parity 0."
            )
        return repeated_phase(run, wait)

    def _what_is_missing(self) -> list[str]:
        run, span, first = self.run, self.earlier.span, self.first
        over = f"That {name_of(first)} is only known to be over after"
        if first.signals:
            name = barrier_name(run, run.spans["barrier"][span])
            if self.second.signals and self._last_wait(self.later.span) < span:
                return [f"It fills the stage of {name} again, with no wait for it to be emptied."]
            return [f"{over} a wait on {name}, which counts its bytes."]
        sentences = [f"{over} {_ENDS[first.tracks.work] if first.tracks else 'a barrier'}."]
        signal = self._next_signal()
        until = signal if span < signal < self.later.span else self.later.span
        sentences += lax_wait(run, self.order, span, until)
        if signal != NONE:
            name, line = barrier_name(run, run.spans["barrier"][signal]), line_of(run, signal)
            if self.order.before(signal, self.later.span):
                sentences.append(f"Its warp signals {name} at {line} without waiting for that.")
            else:
                sentences.append(
                    f"Its warp signals {name} at {line}, and the {name_of(self.second)} does not "
                    "wait for that signal."
                )
        elif first.tracks and (wait := self._own_wait()) != NONE:
            sentences.append(
                f"Its own warp waits for it at {line_of(run, wait)}, and no barrier after that "
                f"tells {who(run, self.order.warp[self.later.span])}."
            )
        return sentences

    def _own_wait(self) -> int:
        """The span with which the warp of the earlier access sees it end."""
        spans = pairwise(self.order.from_on(self.earlier.span))
        return next((a for a, b in spans if self.order.knows(b, self.earlier.done)), NONE)

    def _next_signal(self) -> int:
        """The last arrival that the later access follows, or else the first meant for it."""
        run, order, later = self.run, self.order, self.later.span
        arrivals = set(run.signals["span"][run.signals["kind"] == Signal.ARRIVE].tolist())
        own = [span for span in order.from_on(self.earlier.span)[1:] if span in arrivals]
        if order.warp[self.earlier.span] == order.warp[later]:
            own = [span for span in own if span < later]
        heard = [span for span in own if span < later and order.before(span, later)]
        if heard and order.warp[self.earlier.span] != order.warp[later]:
            return heard[-1]
        others = {ring for _, ring in self._waited if (order.warp[later], ring) not in self._waited}
        rings = (run.barrier_name(run.spans["barrier"][span], False) for span in own)
        return next(
            (span for span, ring in zip(own, rings, strict=True) if ring not in others), NONE
        )

    @cached_property
    def stand_in(self) -> int:
        """A commit or a wait that was meant for the earlier access, but ran in other lanes."""
        order, span = self.order, self.earlier.span
        if not self.first.tracks or self.first.aligned:
            return NONE
        others: dict[str, int] = {}
        own = set()
        for each in range(span + 1, self.later.span):
            tracks = order.op[each] and order.op[each].tracks
            if tracks and tracks.work == self.first.tracks.work and tracks.part != "starts":
                if order.warp[each] == order.warp[span] and order.lanes[each] & order.lanes[span]:
                    own.add(tracks.part)
                elif order.warp[each] == order.warp[span] or not self._starts_any(each):
                    others.setdefault(tracks.part, each)
        return next((each for part, each in others.items() if part not in own), NONE)

    def _starts_any(self, span: int) -> bool:
        """Whether the warp of a span has work of its own of the same kind."""
        issued = self.order.trace.of(type(self.first))
        return any(each.warp == self.order.warp[span] for each in issued)

    def other_thread(self) -> Said:
        lanes, stand_in = self.order.lanes, self.stand_in
        message = (
            f"{self.overlap} That {name_of(self.first)} was issued by "
            f"{lanes_named(lanes[self.earlier.span])}, and its "
            f"{'wait' if self.order.op[stand_in].tracks.part == 'waits' else 'commit'} by "
            f"{lanes_named(lanes[stand_in])} of {who_at(self.run, stand_in)}. A commit or a wait "
            "covers only what its own thread has issued: run both in one thread."
        )
        return stand_in, message, "error"

    def lane_race(self) -> Said:
        order = self.order
        if order.warp[self.earlier.span] == order.warp[self.later.span] and self.second.per_lane:
            message = (
                f"The {self.the_first} and the {self.the_second} touch {self.place} from different "
                "lanes of one warp, and one of them writes. Lanes need not run in step, and the "
                "compiler may swap the two. Put a warp_sync between them."
            )
            is_kept_in_order = self.first.is_strong or self.second.is_strong
            return self.victim, message, "warning" if is_kept_in_order else "error"
        message = (
            f"{self.overlap} They are only in order if the lanes of a warp run in step, because "
            "one lane signals, waits or issues for the others. Put a warp_sync there."
        )
        return self.victim, message, "warning"

    def relaxed(self) -> Said:
        order, span = self.order, self.earlier.span
        between = (
            s for s in range(span, self.later.span) if order.op[s] and order.op[s].has("relaxed")
        )
        warps = order.warp[span], order.warp[self.later.span]
        syncs = (s for s in between if order.warp[s] in warps and not order.op[s].per_lane)
        sync = next(syncs, self.victim)
        message = (
            f"{self.overlap} The barrier between them is .relaxed at {line_of(self.run, sync)}, so "
            "it orders no memory. Leave out .relaxed, or add a fence."
        )
        # A load whose value has been used is over, whatever the ISA promises.
        return sync, message, "error" if self.earlier.piece.writes else "warning"

    def proxy_fence(self) -> Said:
        signal = self._next_signal()
        is_own = signal == NONE or signal > self.later.span
        before = "this" if is_own else f"the barrier at {line_of(self.run, signal)}"
        message = (
            f"The {self.the_second} reads {self.place} through the async proxy, with no "
            f"fence.proxy.async since the {self.the_first}. Each thread that writes needs one, "
            f"after its writes and before {before}."
        )
        # Kernels that feed an MMA without the fence are known to work.
        is_mma = self.order.action[self.later.span] == Action.MMA
        return self.later.span, message, "warning" if is_mma else "error"

    def reuse_fence(self) -> Said:
        message = (
            f"The {self.the_second} overwrites {self.place} through the async proxy, with no "
            f"fence.proxy.async since the {self.the_first}. Put one before the arrival that frees "
            "that memory, or after the wait for it."
        )
        return self.later.span, message, "warning"

    def tmem_wait(self) -> Said:
        is_load = isinstance(self.first, ops.Tcgen05Ld)
        message = (
            f"No tcgen05.wait::{'ld' if is_load else 'st'} follows the {self.the_first} before the "
            f"{self.the_second} {self.verb} {self.place}."
        )
        same_warp = self.order.warp[self.earlier.span] == self.order.warp[self.later.span]
        if is_load and self._registers_were_used():
            ending = "Only the use of the loaded registers ends it."
            return self.earlier.span, f"{message} {ending}", "warning"
        if same_warp and isinstance(self.second, ops.Tcgen05St):
            return self.earlier.span, message, "warning"
        return self.earlier.span, " ".join([message, *self._what_is_missing()[1:]]), "error"

    def _registers_were_used(self) -> bool:
        spans, start = self.run.spans, self.earlier.span
        part = spans[start : self.later.span]
        computes = (part["warp"] == self.order.warp[start]) & (part["action"] == Action.COMPUTE)
        uses = (
            computes
            & (part["op"] != NONE)
            & (self.run.ops["action"][part["op"]] == Action.TMEM_LOAD)
        )
        return any(
            self.order.before(start + n, self.later.span) for n in np.flatnonzero(uses)[:1].tolist()
        )

    def cta_pair(self) -> Said:
        frees_first = isinstance(self.first, ops.Tcgen05Dealloc)
        free, use = (self.the_first, self.the_second)[:: 1 if frees_first else -1]
        message = (
            f"The {free} frees the TMEM of both CTAs of the pair, and nothing keeps it after the "
            f"{use} in {self.place}. Let the two CTAs sync before they free it."
        )
        return (self.earlier if frees_first else self.later).span, message, "warning"

    def mma_order(self) -> Said:
        message = (
            f"The {self.the_second} {self.verb} {self.place} after the {self.the_first}, with no "
            "wait for a tcgen05.commit between them. The ISA keeps in order only MMAs of one shape "
            "and accumulator, and a tcgen05.cp before an MMA."
        )
        return self.later.span, message, "warning"

    def fence_before_sync(self) -> Said:
        if (signal := self._next_signal()) == NONE:  # a flag in memory hands it on
            message = f"No tcgen05.fence::before_thread_sync follows the {self.the_first}."
            return self.earlier.span, message, "warning"
        name = barrier_name(self.run, self.run.spans["barrier"][signal])
        message = (
            f"No tcgen05.fence::before_thread_sync stands between the {self.the_first} and the "
            f"arrival on {name} at {line_of(self.run, signal)}, which hands {self.place} to the "
            f"{self.the_second}."
        )
        return signal, message, "warning"

    def fence_after_sync(self) -> Said:
        wait = self._last_wait(self.later.span)
        name = barrier_name(self.run, self.run.spans["barrier"][wait])
        message = (
            f"No tcgen05.fence::after_thread_sync stands between the wait on {name} at "
            f"{line_of(self.run, wait)} and the {self.the_second}, which must follow the "
            f"{self.the_first} in {self.place}."
        )
        return self.later.span, message, "warning"

    def _last_wait(self, span: int) -> int:
        earlier = self.run.spans[:span]
        waits = (earlier["warp"] == self.order.warp[span]) & np.isin(earlier["action"], _WAITS)
        return int(np.flatnonzero(waits).max(initial=NONE))
