"""The critical path: the chain of work and hand-overs that decided when an SM finished.

Every span and operation has one thing that let it go on: the warp's previous span, whoever ended
its wait, the operation that it queued behind, or the CTA whose place it took. Following those
edges back from an SM's last span gives steps that cover all of its time, with no gap or overlap.

An SM that holds several CTAs at once and keeps replacing them has such a chain for each of its
places. They take work from one queue, so all of them set the pace, and which one happens to end
last is chance. Each then counts for an equal share.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from warpsight.sim.analysis.release import follow
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause, Table


@dataclass(frozen=True)
class Paths:
    """The steps of some SMs' paths, path after path and in order of time.

    A step is an operation in flight (`op`, issued by `span`), a warp at work or waking from a wait
    (`span` alone), or the launch of a CTA (neither).
    """

    sm: Table
    start: Table
    end: Table
    span: Table
    op: Table
    path: Table  # a number. An SM's first is that of the CTA which ends last
    share: Table  # of its SM that its path stands for


def in_warp_order(run: Run) -> Table:
    """The rows of `spans`, warp after warp."""
    narrow = run.spans["warp"].astype(np.min_scalar_type(len(run.warps)))  # these sort by radix
    return np.argsort(narrow, kind="stable")


def clusters_of_ctas(run: Run) -> Table:
    """A number for each CTA's cluster, counting from 0."""
    return np.cumsum(np.append(False, run.ctas["rank"][1:] <= 0))


def sms_with_spans(run: Run) -> Table:
    """The SMs that have a path, the last to finish first."""
    ctas = run.ctas[run.warps["cta"][np.bincount(run.spans["warp"], minlength=len(run.warps)) > 0]]
    latest_first = ctas["sm"][np.argsort(-ctas["end"], kind="stable")]
    return np.array(list(dict.fromkeys(latest_first.tolist())))


def critical_paths(run: Run, sms: Table) -> Paths:
    """The paths of some of `sms_with_spans`."""
    # The graph's nodes are the spans, then the operations, then the clusters' launches.
    first_op, first_launch = len(run.spans), len(run.spans) + len(run.ops)
    order = in_warp_order(run)
    ended = order[run.spans["cause"][order] != Cause.UNKNOWN]  # a long run stops amid its waits
    last_spans = ended[np.diff(run.spans["warp"][ended], append=NONE) != 0]
    last_spans = last_spans[np.argsort(run.spans["end"][last_spans], kind="stable")]
    last_ctas = run.warps["cta"][run.spans["warp"][last_spans]]
    edges = (
        _span_edges(run, order, first_op, first_launch),
        _op_edges(run, first_op),
        _launch_edges(run, last_spans, last_ctas),
    )
    before, begins = map(np.concatenate, zip(*edges, strict=True))

    paths: list[tuple[Table, ...]] = []
    last_of_cta = dict(zip(last_ctas.tolist(), last_spans.tolist(), strict=True))
    cluster = clusters_of_ctas(run)
    makes_room = np.isin(last_spans, before[first_launch + cluster[last_ctas]])
    final = ~np.isin(cluster, cluster[last_ctas[makes_room]])  # no CTA took its place
    for sm in sorted(sms.tolist()):
        ctas = list(dict.fromkeys(last_ctas[run.ctas["sm"][last_ctas] == sm][::-1].tolist()))
        places = [ctas[0], *(cta for cta in ctas[1:] if final[cta] and not final[ctas].all())]
        last = _walk(before, last_of_cta[ctas[0]])
        last_times = _times(begins[last], run.ctas["end"][run.ctas["sm"] == sm].max())
        for cta in places:
            nodes, times = last[::-1], last_times
            if cta != ctas[0]:  # once it has ended, only the last one's path goes on
                own, end = _walk(before, last_of_cta[cta]), min(run.ctas["end"][cta], times[-1])
                later = times[1:] > end
                nodes = np.append(own[::-1], nodes[later])
                times = np.append(_times(begins[own], end), times[1:][later])
            labels = (np.full(len(nodes), label) for label in (sm, len(paths), 1 / len(places)))
            paths.append((*labels, times[:-1], times[1:], nodes))
    owners, numbers, shares, starts, stops, nodes = map(np.concatenate, zip(*paths, strict=True))
    ops = np.where((first_op <= nodes) & (nodes < first_launch), nodes - first_op, NONE)
    spans = np.where(nodes < first_op, nodes, follow(run.ops["span"], ops))
    return Paths(owners, starts, stops, spans, ops, numbers, shares)


def _times(begins: Table, end: int) -> Table:
    """The edges of the steps, from the nodes' beginnings in the order of the walk back."""
    # A node can hand over before it is through, as an MMA does to the one queued behind it.
    return np.minimum.accumulate(np.append(end, begins))[::-1]


def _walk(before: Table, node: int) -> Table:
    edges, nodes = before.data, []  # a memoryview is quicker to index than an array
    for _ in range(len(before)):  # a damaged run could loop
        nodes.append(node)
        node = edges[node]
        if node == NONE:
            break
    return np.array(nodes)


# Each of these gives, for its nodes, the node before and the cycle at which that one handed over.


def _span_edges(run: Run, order: Table, first_op: int, first_launch: int) -> tuple[Table, Table]:
    spans = run.spans
    before, begins = np.empty(len(spans), np.int64), spans["start"].copy()
    before[order[1:]] = order[:-1]
    firsts = order[np.diff(spans["warp"][order], prepend=NONE) != 0]
    before[firsts] = first_launch + clusters_of_ctas(run)[run.warps["cta"][spans["warp"][firsts]]]

    waits = np.flatnonzero(spans["cause"] != Cause.BUSY)
    signal, op = spans["signal"][waits], spans["op"][waits]
    sender = follow(run.signals["span"], signal)
    by_op, by_warp = op != NONE, (op == NONE) & (sender != NONE)
    before[waits[by_op]] = first_op + op[by_op]
    begins[waits[by_op]] = run.ops["end"][op[by_op]]
    before[waits[by_warp]] = sender[by_warp]
    sent = run.signals["time"][signal[by_warp]]  # for another CTA's barrier, when it got there
    begins[waits[by_warp]] = np.minimum(sent, spans["end"][sender[by_warp]])

    starved = waits[spans["action"][waits] == Action.TMEM_ALLOC]
    freed = _last_tmem_free(run, starved)
    starved, freed = starved[freed != NONE], freed[freed != NONE]
    before[starved], begins[starved] = freed, spans["end"][freed]
    return before, begins


def _last_tmem_free(run: Run, waits: Table) -> Table:
    """The span that ended each wait for TMEM columns, by giving some back at that very cycle."""

    def moments(rows: Table) -> Iterator[tuple[int, int]]:
        sms = run.ctas["sm"][run.warps["cta"][run.spans["warp"][rows]]]
        return zip(sms.tolist(), run.spans["end"][rows].tolist(), strict=True)

    frees = np.flatnonzero(run.spans["action"] == Action.TMEM_FREE)
    free_at = dict(zip(moments(frees), frees.tolist(), strict=True))
    return np.array([free_at.get(moment, NONE) for moment in moments(waits)], np.int64)


def _op_edges(run: Run, first_op: int) -> tuple[Table, Table]:
    ops = run.ops
    # A commit names the last MMA even if that ended long ago.
    stale = (ops["action"] == Action.MMA_COMMIT) & (follow(ops["end"], ops["after"]) < ops["end"])
    queued = (ops["after"] != NONE) & ~stale
    before = np.where(queued, first_op + ops["after"], ops["span"])
    return before, np.where(queued, ops["start"], ops["issue"])


def _launch_edges(run: Run, last_spans: Table, last_ctas: Table) -> tuple[Table, Table]:
    """After the first wave, the nth cluster to start on an SM replaces the nth to leave it."""
    cluster = clusters_of_ctas(run)
    leaders = run.ctas[np.diff(cluster, prepend=NONE) != 0]
    ends, last_span = np.zeros(len(leaders), np.int64), np.full(len(leaders), NONE)
    np.maximum.at(ends, cluster, run.ctas["end"])
    last_span[cluster[last_ctas]] = last_spans  # of repeated rows, the latest stays

    before, begins = np.full(len(leaders), NONE), np.zeros(len(leaders), np.int64)
    for sm in np.unique(leaders["sm"]):
        here = np.flatnonzero(leaders["sm"] == sm)
        leaving = deque(here[np.argsort(ends[here], kind="stable")].tolist())
        for each, start in zip(here.tolist(), leaders["start"][here].tolist(), strict=True):
            if leaving and 0 < ends[leaving[0]] <= start:  # the first wave starts late too
                replaced = leaving.popleft()
                before[each], begins[each] = last_span[replaced], ends[replaced]
    return before, begins
