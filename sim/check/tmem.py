"""TMEM's columns and lanes: asked for, used, and given back."""

from collections.abc import Iterator

import numpy as np

from warpsight.sim.analysis.wording import finding_at, line_of, listed, who_at
from warpsight.sim.check.names import called, name_of
from warpsight.sim.check.trace import Issued, Trace
from warpsight.sim.ir import ops
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import Action, Space

FEWEST_COLUMNS = 32
Columns = tuple[int, int]


def _extents(run: Run) -> dict[int, list[tuple[int, int, int]]]:
    """By footprint: rank, low and high."""
    extents: dict[int, list[tuple[int, int, int]]] = {}
    ranges = run.ranges[run.ranges["space"] == Space.TMEM]
    for footprint, rank, low, high in ranges[["footprint", "rank", "low", "high"]].tolist():
        extents.setdefault(footprint, []).append((rank, low, high))
    return extents


def column_faults(run: Run, trace: Trace) -> Iterator[Finding]:
    """Follow each CTA's allocations through the run."""
    extents, sites = _extents(run), run.spans["site"]
    own = np.flatnonzero(np.isin(run.spans["footprint"], list(extents)))
    uses = run.ops[np.isin(run.ops["footprint"], list(extents))]
    events = [*zip(own.tolist(), run.spans["footprint"][own].tolist(), strict=True)]
    events += uses[["span", "footprint"]].tolist()
    leaders = (np.arange(len(run.ctas)) - run.ctas["rank"])[run.warps["cta"]][run.spans["warp"]]
    actions, leader_of = run.spans["action"].tolist(), leaders.tolist()

    held: list[dict[Columns, int]] = [{} for _ in run.ctas]  # with the span that allocated them
    freed: list[dict[Columns, int]] = [{} for _ in run.ctas]
    blamed = set()
    for span, footprint in sorted(events):
        for rank, low, high in extents[footprint]:
            cta, action = leader_of[span] + rank, actions[span]
            if action == Action.TMEM_ALLOC:
                held[cta][low, high] = span
            elif action == Action.TMEM_FREE:
                if held[cta].pop((low, high), None) is None:
                    yield _bad_free(run, span, (low, high), held[cta], freed[cta])
                    held[cta] = {c: s for c, s in held[cta].items() if c[0] != low}
                freed[cta].setdefault((low, high), span)
            elif not _covers(held[cta], low, high) and sites[span] not in blamed:
                blamed.add(sites[span])
                message = (
                    f"{who_at(run, span)} uses TMEM columns {low}-{high - 1}, and "
                    f"{_holdings(run, held[cta], freed[cta])}."
                )
                yield finding_at(run, "tmem-alloc", span, message)
    running = {int(run.warps["cta"][w]) for w in set(range(len(run.warps))) - trace.exited}
    for cta, allocations in enumerate(held):
        for (low, high), span in allocations.items() if cta not in running else ():
            message = f"The CTA exits without freeing the {high - low} TMEM columns allocated here."
            yield finding_at(run, "tmem-alloc", span, message)


def _covers(held: dict[Columns, int], low: int, high: int) -> bool:
    return sum(max(min(high, end) - max(low, start), 0) for start, end in held) >= high - low


def _holdings(run: Run, held: dict[Columns, int], freed: dict[Columns, int]) -> str:
    facts = [f"holds {a}-{b - 1} (from {line_of(run, span)})" for (a, b), span in held.items()]
    facts += [f"has freed {a}-{b - 1} ({who_at(run, span)})" for (a, b), span in freed.items()]
    return f"the CTA {listed(facts)}" if facts else "the CTA has allocated none"


def _bad_free(
    run: Run, span: int, columns: Columns, held: dict[Columns, int], freed: dict[Columns, int]
) -> Finding:
    warp = run.spans["warp"][span]
    what = f"TMEM columns {columns[0]}-{columns[1] - 1}"
    if columns not in freed:
        message = f"{who_at(run, span)} frees {what}, and {_holdings(run, held, freed)}."
        return finding_at(run, "tmem-alloc", span, message)
    first = freed[columns]
    message = (
        f"{what} are freed twice: by {who_at(run, first)}, and by {who_at(run, span)}. "
        "By the second time they may be another CTA's. Free them once, from one warp."
    )
    # Kernels in which several warps run the one dealloc together are known to work.
    together = line_of(run, first) == line_of(run, span) and run.spans["warp"][first] != warp
    return finding_at(run, "tmem-alloc", span, message, "warning" if together else "error")


def allocation_faults(run: Run, trace: Trace) -> Iterator[Finding]:
    """What an allocation may ask for, and when."""
    ctas = run.warps["cta"].tolist()
    relinquished: dict[int, int] = {}  # by CTA
    last: dict[int, Issued] = {}
    for each in trace.of(ops.Tcgen05Alloc, ops.Tcgen05Dealloc, ops.Tcgen05Relinquish):
        op, span, cta = each.op, each.span, ctas[each.warp]
        if isinstance(op, ops.Tcgen05Relinquish):
            relinquished.setdefault(cta, span)
        elif op.columns < FEWEST_COLUMNS or op.columns.bit_count() != 1:
            message = f"{name_of(op)} takes a power of two from {FEWEST_COLUMNS} columns, "
            message += f"not {op.columns}."
            yield finding_at(run, "tmem-alloc", span, message)
        elif isinstance(op, ops.Tcgen05Alloc):
            if cta in relinquished:
                message = (
                    f"{who_at(run, span)} allocates TMEM after the CTA has given up the right to, "
                    f"with relinquish_alloc_permit at {line_of(run, relinquished[cta])}."
                )
                yield finding_at(run, "tmem-alloc", span, message)
            elif cta in last and op.columns > last[cta].op.columns:
                message = (
                    f"{who_at(run, span)} allocates {op.columns} columns, after only "
                    f"{last[cta].op.columns} at {line_of(run, last[cta].span)}. A CTA's later "
                    "allocations must not be larger than its earlier ones."
                )
                yield finding_at(run, "tmem-alloc", span, message)
            last[cta] = each


def lane_faults(run: Run, trace: Trace) -> Iterator[Finding]:
    """Compilers give every warp the lanes of warp 0, and the hardware then takes its own."""
    indices = run.warps["index"].tolist()
    for of_site in trace.at_each_site(ops.TmemAccess):
        for op, warp, _, span in of_site:
            own = indices[warp] % 4 * 32
            firsts = (address >> 16 for address in op.addresses)
            if wrong := [n for n in firsts if n - n % 32 not in (0, own) or n % 32 + op.rows > 32]:
                message = (
                    f"The {called(run, op, span)} asks for TMEM lanes {wrong[0]}-"
                    f"{wrong[0] + op.rows - 1}, and that warp can only reach {own}-{own + 31}. "
                    "The n-th warp of a warpgroup has the n-th 32 lanes."
                )
                yield finding_at(run, "tmem-lanes", span, message)
                break
