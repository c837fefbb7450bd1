"""Barriers that are set up wrongly, or get other arrivals or bytes than they expect."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice

import numpy as np

from warpsight.sim.analysis.deadlock import wait_graph
from warpsight.sim.analysis.wording import (
    barrier_name,
    counted,
    finding_at,
    line_of,
    listed,
    who,
    who_at,
)
from warpsight.sim.check.names import called
from warpsight.sim.check.order import Agent, Order
from warpsight.sim.check.phases import Phase, SignalRow
from warpsight.sim.rules import Severity
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action, BarrierKind, Signal

MAX_SET_UP_FAULTS = 32  # of one barrier: every use of one that has no init would be another
Fault = tuple[int, Finding]  # with the row of its barrier


def set_up_faults(run: Run, order: Order) -> Iterator[Fault]:
    """Each mbarrier needs one init, ordered before every use."""
    spans: dict[int, set[int]] = defaultdict(set)
    for barrier, span in run.signals[["barrier", "span"]].tolist():
        spans[barrier].add(span)
    for span, barrier in enumerate(run.spans["barrier"].tolist()):
        spans[barrier].add(span)
    for barrier in np.flatnonzero(run.barriers["kind"] == BarrierKind.MBARRIER).tolist():
        faults = _set_up_faults(run, order, barrier, sorted(spans[barrier]))
        yield from ((barrier, found) for found in islice(faults, MAX_SET_UP_FAULTS))


def _set_up_faults(run: Run, order: Order, barrier: int, spans: list[int]) -> Iterator[Finding]:
    name = barrier_name(run, barrier)
    inits: list[int] = []  # those since it was last invalid
    last_uses: dict[int, int] = {}  # by warp
    sure: set[tuple[int, int, int]] = set()  # so many inits are known to a warp's lanes
    is_fenced = False
    for span in spans:
        if order.action[span] == Action.MBARRIER_INVALIDATE:
            inits, sure = [], set()
        elif order.action[span] != Action.MBARRIER_INIT:
            user = len(inits), order.warp[span], order.lanes[span]
            if user not in sure and (
                found := _unseen_init(run, order, barrier, span, inits, spans)
            ):
                yield found
            else:
                sure.add(user)
                if order.op[span].proxy == "async" and not is_fenced:
                    is_fenced = True  # later copies follow this one, or would only say the same
                    yield from _unfenced(run, order, barrier, inits[-1], span)
            last_uses[order.warp[span]] = span
        elif len(inits := [*inits, span]) > 1:
            message = f"{name} is initialised twice: by {who_at(run, inits[0], span)}."
            if unordered := [use for use in last_uses.values() if not order.before(use, span)]:
                message += f" That can erase its use by {who_at(run, *unordered)}."
            yield finding_at(
                run, "barrier-init", span, message, "error" if unordered else "warning"
            )


def _unseen_init(
    run: Run, order: Order, barrier: int, use: int, inits: list[int], spans: list[int]
) -> Finding | None:
    if not inits or not all(order.before(init, use) for init in inits):
        return _early_use(run, barrier, use, inits, spans)
    if any(
        order.knows(use, order.stamp(inits[-1], by)) for by in (Agent.MEMORY, Agent.INIT_FENCED)
    ):
        return None
    message = (
        f"{barrier_name(run, barrier)} is used by {who_at(run, use)}, and the barrier after its "
        f"init by {who_at(run, inits[-1])} is .relaxed. Put fence.mbarrier_init after the init."
    )
    return finding_at(run, "init-fence", inits[-1], message, "warning")


def _unfenced(run: Run, order: Order, barrier: int, init: int, use: int) -> Iterator[Finding]:
    fences = (order.stamp(init, agent) for agent in (Agent.INIT_FENCED, Agent.PROXY_MEMORY))
    if not any(order.knows(use, stamp) for stamp in fences):
        message = (
            f"The {called(run, order.op[use], use)} reports to {barrier_name(run, barrier)} "
            f"through the async proxy, with no fence since its init by {who_at(run, init)}. "
            "Put fence.mbarrier_init or fence.proxy.async after the init."
        )
        yield finding_at(run, "init-fence", init, message, "warning")


def _early_use(run: Run, barrier: int, use: int, inits: list[int], spans: list[int]) -> Finding:
    name, user = barrier_name(run, barrier), who_at(run, use)
    if len(inits) > 1:
        message = (
            f"{name} is initialised twice: by {who_at(run, *inits)}. "
            f"No sync keeps its use by {user} after both."
        )
        return finding_at(run, "barrier-init", inits[-1], message)
    later = (s for s in spans if s > use and run.spans["action"][s] == Action.MBARRIER_INIT)
    init = inits[0] if inits else next(later, NONE)
    if init == NONE:
        return finding_at(run, "barrier-init", use, f"{name} is used by {user}, uninitialised.")
    # A cluster's CTAs start together, and pairs that only sync each CTA are known to work.
    is_peer = run.warps["cta"][run.spans["warp"][use]] != run.barriers["cta"][barrier]
    message = (
        f"{name} is used by {user} with no {'cluster' if is_peer else 'CTA'} sync after its init "
        f"by {who_at(run, init)}."
    )
    return finding_at(run, "barrier-init", use, message, "warning" if is_peer else "error")


def arrivals_in(run: Run, signals: list[SignalRow]) -> str:
    """Such as "1 from MMA (warp 5) at ring.py:90 (1 lane)"."""
    by_line: dict[str, list[SignalRow]] = defaultdict(list)
    for signal in signals:
        by_line[line_of(run, signal.span)].append(signal)
    parts = []
    for group in by_line.values():
        spans = {signal.span for signal in group}
        lanes = max(int(run.spans["lanes"][span]).bit_count() for span in spans)
        each = counted(lanes, "lane") + (" each" if len(spans) > 1 else "")
        parts.append(f"{sum(s.amount for s in group)} from {who_at(run, *spans)} with {each}")
    return listed(parts)


def _stuck_on(run: Run) -> dict[int, int]:
    """The barrier that each warp waits for, in the cluster whose deadlock is explained."""
    return {warp: wait.barrier for wait in wait_graph(run).waits for warp in wait.warps}


def arrival_faults(run: Run, order: Order) -> Iterator[Fault]:
    """One instruction that arrives past the end of a phase, or a count that is never reached."""
    stuck, seen = _stuck_on(run), set()
    for phase in order.phases:
        arrivals = phase.of_kind(Signal.ARRIVE)
        if not (phase.is_mbarrier and phase.count and arrivals) or phase.barrier in seen:
            continue
        first = arrivals[0].span
        spills = phase.previous is not None and phase.previous.signals[-1].span == first
        if spills:
            sent = (run.signals["span"] == first) & (run.signals["barrier"] == phase.barrier)
            total = run.signals["amount"][sent & (run.signals["kind"] == Signal.ARRIVE)].sum()
            arrivals = [arrivals[0]._replace(amount=int(total))]
        came = sum(signal.amount for signal in arrivals)
        never_ends = phase.end == NONE and not phase.number and phase.barrier in stuck.values()
        too_few = never_ends and came < phase.count and _all_came(run, order, phase, stuck)
        if spills or arrivals[0].amount > phase.count or too_few:
            seen.add(phase.barrier)
            message = (
                f"{barrier_name(run, phase.barrier)} expects {counted(phase.count, 'arrival')} in "
                f"each phase, and gets {arrivals_in(run, arrivals)}. Every active lane counts."
            )
            yield phase.barrier, finding_at(run, "arrival-count", arrivals[-1].span, message)


def _all_came(run: Run, order: Order, phase: Phase, stuck: dict[int, int]) -> bool:
    """Whether a phase lacks only arrivals that no other stuck warp is still to make."""
    came, cluster = {order.warp[signal.span] for signal in phase.signals}, order.threads.cluster
    if {cluster[warp] for warp in came} != {cluster[warp] for warp in stuck}:
        return False  # what the warps of other clusters still owe is not known
    owing = set(run.owed["warp"][run.owed["barrier"] == phase.barrier].tolist())
    return all(stuck.get(warp) == phase.barrier for warp in owing - came)


def named_barrier_faults(run: Run, order: Order) -> Iterator[Fault]:
    """A size that the threads who come do not match, and a CTA sync in one role's branch."""
    stuck, seen = _stuck_on(run), set()
    kinds, numbers = run.barriers["kind"].tolist(), run.barriers["address"].tolist()
    sites = run.spans["site"]
    named = [p for p in order.phases if kinds[p.barrier] == BarrierKind.NAMED and p.signals]
    visits = Counter((p.barrier, order.warp[s.span]) for p in named for s in p.signals)
    for phase in named:
        spans = [signal.span for signal in phase.signals]
        if phase.barrier in seen:
            continue
        hangs = phase.end == NONE and phase.barrier in stuck.values()
        # A warp that is stuck elsewhere may only be late, and the hang then tells why.
        cta = run.barriers["cta"][phase.barrier]
        elsewhere = (at for warp, at in stuck.items() if run.warps["cta"][warp] == cta)
        is_alone = all(at != NONE and kinds[at] != BarrierKind.MBARRIER for at in elsewhere)
        is_too_large = phase.count > (run.threads or 0) + 31
        is_short = is_too_large or (is_alone and _all_came(run, order, phase, stuck))
        declared = {order.op[span].threads: span for span in spans if order.op[span].threads}
        if len(declared) > 1:
            sizes = listed(f"{size} by {who_at(run, span)}" for size, span in declared.items())
            message = f"{barrier_name(run, phase.barrier)} is declared in several sizes: {sizes}."
            seen.add(phase.barrier)
            yield phase.barrier, finding_at(run, "barrier-size", declared[max(declared)], message)
        elif (hangs and is_short) or phase.count % 32:
            message = (
                f"{barrier_name(run, phase.barrier)} is declared for {phase.count} threads, and "
                f"{32 * len(spans)} come: {who_at(run, *spans)}."
            )
            seen.add(phase.barrier)
            yield phase.barrier, finding_at(run, "barrier-size", spans[-1], message)
        elif numbers[phase.barrier] == 0 and not stuck:
            times = {span: visits[phase.barrier, order.warp[span]] for span in spans}
            extra = [span for span in spans if times[span] > min(times.values())]
            others = [span for span in spans if span not in extra]
            if extra and not set(sites[extra]) & set(sites[others]):
                message = (
                    f"{who(run, *(order.warp[span] for span in others))} never get to the CTA sync "
                    f"of {who_at(run, *extra)}. It only opens because they come to another, at "
                    f"{line_of(run, others[0])}. Give the role a named barrier."
                )
                seen.add(phase.barrier)
                yield phase.barrier, finding_at(run, "role-sync", extra[0], message, "warning")


def byte_faults(run: Run, order: Order, finished: bool) -> Iterator[Fault]:
    """The bytes that each phase expects, against those of the copies issued while it was open."""
    by_barrier: dict[int, list[Phase]] = defaultdict(list)
    for phase in order.phases:
        if phase.is_mbarrier and phase.count:
            by_barrier[phase.barrier].append(phase)
    issued_at, began = run.ops["issue"].tolist(), run.spans["start"]
    stuck = _stuck_on(run)
    for barrier, phases in by_barrier.items():
        if any(phase.previous is None for phase in phases[1:]):
            phases = phases[max(i for i, p in enumerate(phases) if p.previous is None) :]
        ends = [phase.signals[-1].time for phase in phases[:-1]]
        copies: list[list[SignalRow]] = [[] for _ in phases]
        for number, phase in enumerate(phases):
            for copy in phase.of_kind(Signal.BYTES):
                # st.async and complete_tx have no row in `ops`.
                issued = began[copy.span] if copy.op == NONE else issued_at[copy.op]
                copies[min(bisect_right(ends, issued), number)].append(copy)

        for phase, issued in zip(phases, copies, strict=True):
            expects = phase.of_kind(Signal.EXPECT_BYTES)
            expected, sent = (sum(s.amount for s in signals) for signals in (expects, issued))
            if expected == sent:
                continue
            if phase.end == NONE and not finished:
                # A copy or an expect_tx may only be late, held up by a fault elsewhere.
                arrived = sum(signal.amount for signal in phase.of_kind(Signal.ARRIVE))
                if not (stuck and arrived >= phase.count and _all_came(run, order, phase, stuck)):
                    break
            by = (
                f" ({who_at(run, *(s.span for s in expects))})"
                if expects
                else ", with no expect_tx"
            )
            message = (
                f"Phase {phase.number} of {barrier_name(run, barrier)} expects {expected:,} bytes"
                f"{by}, and its copies bring {sent:,}{_copies(run, issued)}. "
                + ("It can never end." if expected > sent else "It ends early, or never.")
            )
            # With no copy on its way and nobody left to wait, an open phase does no harm.
            severity: Severity = "warning" if finished and not issued else "error"
            yield (
                barrier,
                finding_at(run, "expect-tx", (expects or issued)[0].span, message, severity),
            )
            break


def _copies(run: Run, copies: list[SignalRow]) -> str:
    totals: Counter[str] = Counter()
    for copy in copies:
        totals[who_at(run, copy.span)] += copy.amount
    return f": {listed(f'{size:,} from {by}' for by, size in totals.items())}" if copies else ""
