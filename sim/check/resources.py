"""Shared memory, registers and TMEM columns: asked for, given back, and available."""

import re
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from warpsight.sim.analysis.wording import counted, finding, line_of, listed, who, who_at
from warpsight.sim.engine.lanes import ALL_LANES
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import NONE, Action, Space

FEWEST_COLUMNS = 32
LARGEST_BUFFERS = 4  # in one message
_INSTRUCTIONS = {Action.TMEM_ALLOC: "tcgen05.alloc", Action.TMEM_FREE: "tcgen05.dealloc"}
Columns = tuple[int, int]


def with_largest_buffers(run: Run, fault: Finding) -> Finding:
    """Give a launch that fails for its shared memory the buffers to blame, and their line."""
    if fault.kind != "resource" or "shared memory" not in fault.message or not run.regions:
        return fault
    largest = sorted(run.regions, key=lambda region: -region.size)[:LARGEST_BUFFERS]
    sizes = listed(f"{r.name} ({r.size:,})" for r in largest if r.size * 100 > largest[0].size)
    fault = replace(fault, message=f"{fault.message} Most of it is {sizes}.")
    # The IR has lost its line. Of the assignments to its name, take the nearest to the kernel.
    assigns = re.compile(rf"\s*{re.escape(largest[0].name.partition('.')[0])}\s*=[^=]").match
    places = [
        (abs(site.line - number), file, number)
        for file, text in run.sources.items()
        for number, line in enumerate(text.split("\n"), start=1)
        if assigns(line)
        for site in run.sites.values()
        if site.file == file
    ]
    return replace(fault, file=min(places)[1], line=min(places)[2]) if places else fault


def _extents(run: Run, space: Space) -> dict[int, list[tuple[int, int, int]]]:
    """By footprint: rank, low and high."""
    extents: dict[int, list[tuple[int, int, int]]] = {}
    ranges = run.ranges[run.ranges["space"] == space]
    for footprint, rank, low, high in ranges[["footprint", "rank", "low", "high"]].tolist():
        extents.setdefault(footprint, []).append((rank, low, high))
    return extents


def register_faults(run: Run) -> Iterator[Finding]:
    """setmaxnreg only shares out the registers that the CTA was launched with."""
    assert run.gpu and run.threads
    extents = _extents(run, Space.REGISTERS)
    spans = np.flatnonzero(np.isin(run.spans["footprint"], list(extents)))
    at_launch = run.gpu.whole("registers") // run.threads // 8 * 8
    ctas = run.warps["cta"][run.spans["warp"][spans]]
    for cta in np.unique(ctas):
        last = {int(run.spans["warp"][span]): span for span in spans[ctas == cta].tolist()}
        asks: dict[int, list[int]] = {}
        for span in last.values():
            asks.setdefault(extents[run.spans["footprint"][span]][0][2], []).append(span)
        available = at_launch * run.threads
        asked = available + sum(32 * (n - at_launch) * len(some) for n, some in asks.items())
        if asked > available:
            shares = listed(f"{n} a thread for {who_at(run, *some)}" for n, some in asks.items())
            message = (
                f"setmaxnreg asks for {asked:,} registers in all, and the CTA has at most "
                f"{available:,} ({at_launch} a thread, of the SM's {run.gpu.whole('registers'):,})"
                f", so an increase blocks: {shares}."
            )
            yield finding(run, "setmaxnreg", run.spans["site"][asks[max(asks)][0]], message)
            return


def tmem_faults(run: Run, finished: bool) -> Iterator[Finding]:
    """Follow each CTA's allocations through the run."""
    extents, sites = _extents(run, Space.TMEM), run.spans["site"]
    own = np.flatnonzero(np.isin(run.spans["footprint"], list(extents)))
    ops = run.ops[np.isin(run.ops["footprint"], list(extents))]
    events = [*zip(own.tolist(), run.spans["footprint"][own].tolist(), strict=True)]
    events += ops[["span", "footprint"]].tolist()
    leaders = (np.arange(len(run.ctas)) - run.ctas["rank"])[run.warps["cta"]][run.spans["warp"]]
    actions, leader_of = run.spans["action"].tolist(), leaders.tolist()

    held: list[dict[Columns, int]] = [{} for _ in run.ctas]  # with the span that allocated them
    freed: list[dict[Columns, int]] = [{} for _ in run.ctas]
    blamed = set()
    for span, footprint in sorted(events):
        for rank, low, high in extents[footprint]:
            cta, action = leader_of[span] + rank, actions[span]
            if action in _INSTRUCTIONS:
                yield from _misuse(run, span, high - low)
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
                yield finding(run, "tmem-alloc", sites[span], message)
    for allocations in held if finished else ():
        for (low, high), span in allocations.items():
            message = f"The CTA exits without freeing the {high - low} TMEM columns allocated here."
            yield finding(run, "tmem-alloc", sites[span], message)


def _covers(held: dict[Columns, int], low: int, high: int) -> bool:
    return sum(max(min(high, end) - max(low, start), 0) for start, end in held) >= high - low


def _holdings(run: Run, held: dict[Columns, int], freed: dict[Columns, int]) -> str:
    facts = [f"holds {a}-{b - 1} (from {line_of(run, span)})" for (a, b), span in held.items()]
    facts += [f"has freed {a}-{b - 1} ({who_at(run, span)})" for (a, b), span in freed.items()]
    return f"the CTA {listed(facts)}" if facts else "the CTA has allocated none"


def _misuse(run: Run, span: int, columns: int) -> Iterator[Finding]:
    site, action, lanes, warp = run.spans[["site", "action", "lanes", "warp"]][span].tolist()
    name = _INSTRUCTIONS[action]
    if lanes != ALL_LANES:
        message = (
            f"{name} must be run by all 32 lanes of a warp, and {_guard(run, site)} lets "
            f"{counted(lanes.bit_count(), 'lane')} of {who(run, warp)} through. "
            "Guard it by warp, not by thread."
        )
        yield finding(run, "partial-warp", site, message)
    if columns < FEWEST_COLUMNS or columns.bit_count() != 1:
        message = f"{name} takes a power of two from {FEWEST_COLUMNS} columns, not {columns}."
        yield finding(run, "tmem-alloc", site, message)


def _guard(run: Run, site: int) -> str:
    """The `if` that a line stands under, as it is written."""
    place = run.sites.get(site)
    lines = run.sources.get(place.file, "").split("\n")[: place.line] if place else []
    code = [(n, text) for n, text in enumerate(lines, 1) if text.strip()[:1] not in ("", "#")]
    depths = [len(text) - len(text.lstrip()) for _, text in code]
    outer = max((i for i, depth in enumerate(depths) if depth < depths[-1]), default=NONE)
    if outer != NONE and code[outer][1].lstrip().startswith(("if ", "elif ", "with ")):
        return f"its guard `{code[outer][1].partition('#')[0].strip()}` (line {code[outer][0]})"
    return "its guard"


def _bad_free(
    run: Run, span: int, columns: Columns, held: dict[Columns, int], freed: dict[Columns, int]
) -> Finding:
    site, warp = run.spans[["site", "warp"]][span].tolist()
    what = f"TMEM columns {columns[0]}-{columns[1] - 1}"
    if columns not in freed:
        message = f"{who_at(run, span)} frees {what}, and {_holdings(run, held, freed)}."
        return finding(run, "tmem-alloc", site, message)
    first = freed[columns]
    message = (
        f"{what} are freed twice: by {who_at(run, first)}, and by {who_at(run, span)}. "
        "By the second time they may be another CTA's. Free them once, from one warp."
    )
    # Kernels in which several warps run the one dealloc together are known to work.
    together = line_of(run, first) == line_of(run, span) and run.spans["warp"][first] != warp
    return finding(run, "tmem-alloc", site, message, "warning" if together else "error")
