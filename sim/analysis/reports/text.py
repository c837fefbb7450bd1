"""A Run as one screen of plain text."""

import math
import re
import textwrap
from collections import defaultdict

from warpsight.sim.analysis.reports.expected_error import error_to_expect
from warpsight.sim.analysis.reports.resources import (
    memory_sentence,
    occupancy_sentence,
    roofline_sentence,
    waste_phrase,
)
from warpsight.sim.analysis.reports.verdict import verdict
from warpsight.sim.analysis.stalls.accesses import wasteful_lines
from warpsight.sim.analysis.stalls.breakdown import Breakdown
from warpsight.sim.analysis.stalls.diagnosis import LOSSES, Diagnosis, diagnose
from warpsight.sim.analysis.stalls.roofline import memory_use
from warpsight.sim.analysis.time_use import CAUSES, RoleTime, Share
from warpsight.sim.analysis.wording import (
    check_verdict,
    counted,
    cycles_figure,
    kind_and_place,
    listed,
    microseconds,
    tflops_figure,
    time_unit,
)
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import Action, Cause

WIDTH = 100
DETAIL_ROWS = 12  # shared among the roles
COSTLY_ROWS = 4  # of which the waits that cost time may take this many
SMALLEST_SHARE = 0.01
BREAKDOWN_COLUMNS = 3
NO_RACES = "A simulation does not look for races or missing fences. `warpsight check` does."
MAX_WASTEFUL_LINES = 3
LONGER_THAN_WAIT = (
    "A cost can be more than its wait. The wait is that of an average warp, and the cost is "
    "that of whichever warp or CTA the SM is waiting for at the time."
)
BUSY_MEMORY = 0.5  # of its bandwidth, from which a kernel with MMAs gets the line about memory


def as_text(run: Run) -> str:
    diagnosis = diagnose(run)
    opening, *losses = verdict(run, diagnosis) or [""]
    last = _wrap(losses.pop()) if losses else []
    sections = [
        [*_wrap(f"{run.title}  [{run.origin}]"), *_figures(run), *_wrap(error_to_expect(run))],
        [*_wrap(opening), *(line for loss in losses for line in _wrap(f"- {loss}")), *last],
        [line for finding in run.findings for line in finding_lines(finding)],
        [*_breakdown(diagnosis.breakdown), *_resources(run)],
        [] if run.failed else _role_table(run, diagnosis),
        [line for note in (*_accesses(run), *run.notes, *_races(run)) for line in _wrap(note)],
    ]
    return printable("\n\n".join("\n".join(lines) for lines in sections if lines))


def _resources(run: Run) -> list[str]:
    if run.failed:
        return []
    matters = not run.flops or any(use.share >= BUSY_MEMORY for use in memory_use(run))
    sentences = roofline_sentence(run), memory_sentence(run) * matters, occupancy_sentence(run)
    return [line for sentence in sentences for line in _wrap(sentence)]


def _races(run: Run) -> list[str]:
    if run.coverage:
        return [check_verdict(run)]
    return [NO_RACES] * (run.origin.kind == "simulated" and not run.failed)


def _wrap(text: str) -> list[str]:
    return textwrap.wrap(text, WIDTH, subsequent_indent="  ", break_on_hyphens=False)


def printable(text: str) -> str:
    """Names come from files, and must not be able to steer a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "\N{REPLACEMENT CHARACTER}", text)


def finding_text(finding: Finding) -> str:
    """As the command line, the app and a saved page all say it."""
    first, *rest = finding.message.split("\n")
    code = f" [{finding.code}]" if finding.code else ""
    return "\n".join([f"{finding.severity}: {kind_and_place(finding)}: {first}{code}", *rest])


def finding_lines(finding: Finding) -> list[str]:
    text = finding_text(finding)
    wrap = textwrap.TextWrapper(WIDTH, subsequent_indent="      ", break_on_hyphens=False).wrap
    return [part for line in text.splitlines() for part in wrap(line)]


def _figures(run: Run) -> list[str]:
    clock = f" at {run.clock_mhz:,.0f} MHz" if run.clock_mhz else ""
    figures = [
        (run.time_us and microseconds(run), "{}"),
        (run.cycles and cycles_figure(run, run.cycles), "{} cycles" + clock),
        (run.tflops and tflops_figure(run.tflops), "{} TFLOP/s"),
        (run.tensor_utilization, "tensor utilisation {:.0%}"),
    ]
    known = [form.format(value) for value, form in figures if value is not None]
    return [" · ".join(known)] if known else []


def _breakdown(breakdown: Breakdown | None) -> list[str]:
    if breakdown is None:
        return []
    cells = [
        f"{breakdown.share(reason):8.1%} {reason.title:<23}"
        for reason, cycles in sorted(breakdown.cycles.items(), key=lambda part: -part[1])
        if round(breakdown.share(reason), 3)
    ]
    rows = math.ceil(len(cells) / BREAKDOWN_COLUMNS)
    table = ["".join(cells[row::rows]).rstrip() for row in range(rows)]
    return ["Where the cycles go, averaged over all SMs:", *table]


def _role_table(run: Run, diagnosis: Diagnosis) -> list[str]:
    """Under each role, its waits that cost time, and then whatever takes most of its own."""
    costs = [(stall.wait, (stall.cost or 0) / (run.cycles or 1)) for stall in diagnosis.stalls]
    costly = [(wait, cost) for wait, cost in costs[:COSTLY_ROWS] if cost >= SMALLEST_SHARE]
    others_each = max((DETAIL_ROWS - len(costly)) // max(len(diagnosis.roles), 1), 1)
    rows = []
    for role in diagnosis.roles:
        its = [(wait, cost) for wait, cost in costly if wait in role.shares]
        shown = [wait for wait, _ in its]
        others = [s for s in role.shares if s.fraction >= SMALLEST_SHARE and s not in shown]
        rows += _wrap(_role_heading(run, role))
        rows += [_share_row(run, wait, f"costs {cost:.0%}") for wait, cost in its]
        rows += [_share_row(run, share, "") for share in others[:others_each]]
    outgrows = any(round(cost, 2) > round(wait.fraction, 2) for wait, cost in costly)
    return rows + _wrap(LONGER_THAN_WAIT * outgrows) + _wrap(spread_sentence(run, diagnosis))


def spread_sentence(run: Run, diagnosis: Diagnosis) -> str:
    """Why the verdict names one loss, though the costliest wait is mostly due to another."""
    reasons, first = LOSSES.get(diagnosis.bottleneck or ""), next(iter(diagnosis.stalls), None)
    if not (reasons and first and first.root and run.cycles) or first.root.reason in reasons:
        return ""
    shares: dict[str, float] = defaultdict(float)
    for stall in diagnosis.stalls:
        shares[run.where(stall.wait.site)] += stall.cost_of(*reasons) / run.cycles
    lines = sorted(shares, key=shares.__getitem__, reverse=True)[:COSTLY_ROWS]
    parts = [f"{shares[line]:.0%} at {line}" for line in lines if shares[line] >= SMALLEST_SHARE]
    if len(parts) < 2:
        return ""
    return (
        f"The costliest wait is mostly {first.root.reason.title}, but a wait can have several "
        f"causes, and the verdict adds each up over all lines. It finds {diagnosis.bottleneck} "
        f"in several waits: {listed(parts)}."
    )


def _role_heading(run: Run, role: RoleTime) -> str:
    return (
        f"{role.name} ({counted(role.warps, 'warp')}): busy {1 - role.waiting:.0%}, "
        f"waiting {role.waiting:.0%} of {cycles_figure(run, role.cycles)} {time_unit(run)}"
    )


def _share_row(run: Run, share: Share, cost: str) -> str:
    site, where = run.sites.get(share.site), run.where(share.site)
    if share.action == Action.START_UP:
        what, where = "busy: start-up", ""
    elif share.cause == Cause.BUSY:
        what = f"busy: {site.label}" if site and site.label else "busy"
    else:
        what = "waits" + f" for {CAUSES[share.cause]}" * (share.cause != Cause.UNKNOWN)
        what += f" on {share.barrier}" * bool(share.barrier)
    what = what if len(what) <= 45 else f"{what[:44]}…"
    where = where if len(where) <= 26 else f"…{where[-25:]}"
    cycles = cycles_figure(run, share.cycles)
    return f"  {share.fraction:4.0%} {cycles:>10} {what:<45} {where:<26}{cost:>10}".rstrip()


def _accesses(run: Run) -> list[str]:
    counts, facts = run.accesses, []
    if counts and counts.sectors_needed:
        facts.append(
            f"{counts.sectors:,} 32-byte sectors of global memory, "
            f"{counts.sectors / counts.sectors_needed:.1f}× what coalesced accesses take"
        )
    if counts and counts.wavefronts_needed:
        conflicts = counts.wavefronts - counts.wavefronts_needed
        facts.append(
            f"{counts.wavefronts:,} shared-memory passes, {conflicts:,} for bank conflicts"
        )
    lines = wasteful_lines(run)[:MAX_WASTEFUL_LINES]
    places = [f"- At {run.where(line.sites[0])}, {waste_phrase(line)}." for line in lines]
    return [f"Counted from the lanes' real addresses: {'; '.join(facts)}.", *places] * bool(facts)
