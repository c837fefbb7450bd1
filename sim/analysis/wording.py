"""Warps, lines and memory, in the words that findings use."""

import math
from collections.abc import Iterable
from pathlib import PurePath

from warpsight.sim.analysis.time_use import IDLE
from warpsight.sim.rules import KIND_OF, Severity
from warpsight.sim.run import Finding, Run
from warpsight.sim.tables import Action, Space


def finding(
    run: Run,
    code: str,
    site: int,
    message: str,
    severity: Severity = "error",
    spans: Iterable[int] = (),
    place: str = "",
) -> Finding:
    source = run.sites.get(int(site))
    file, line = (source.file, source.line) if source and source.file else (None, None)
    return Finding(KIND_OF[code], severity, message, file, line, code, (*map(int, spans),), place)


def finding_at(
    run: Run, code: str, span: int, message: str, severity: Severity = "error"
) -> Finding:
    return finding(run, code, run.spans["site"][span], message, severity, (span,))


def kind_and_place(found: Finding) -> str:
    """Such as "race at ring.py:90"."""
    return f"{found.kind} at {PurePath(found.file).name}:{found.line}" if found.file else found.kind


def check_verdict(run: Run) -> str:
    """How many faults there are, and in the same breath what was not looked at."""
    errors, seen = sum(found.severity == "error" for found in run.findings), run.coverage
    counts = f"{counted(errors, 'error')}, {counted(len(run.findings) - errors, 'warning')}"
    gaps = seen.gaps if seen and not errors else []
    sentences = [f"{counts if run.findings else 'No fault found'}{' so far' * bool(gaps)}."]
    if seen and seen.silenced:
        sentences.append(f"Comments silence {counted(seen.silenced, 'more warning')}.")
    if seen and seen.checked < seen.ctas and not errors:
        same = (
            "" if any("--full" in gap for gap in gaps) else ", and the others take the same paths"
        )
        sentences.append(f"{seen.checked:,} of {seen.ctas:,} CTAs were run{same}.")
    if gaps:
        sentences.append(f"Not checked: {'; '.join(gaps)}.")
    return " ".join(sentences)


def time_unit(run: Run) -> str:
    """What the times in a run's tables count."""
    return "ns" if counts_nanoseconds(run) else "cycles"


def counted(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def figure(value: float) -> str:
    """`rounded` from 10 up, and two digits of a smaller number: 1,360, 4.2 or 0.041."""
    if 0 < value < 9.95:
        return f"{value:.{1 - math.floor(math.log10(value))}f}"
    return rounded(value)


def rounded(count: float) -> str:
    """A simulated count, to three digits at most: 356,000 or 42."""
    return three_digits(count) if count > 999 else f"{count:,.0f}"


def three_digits(value: float) -> str:
    """For a simulated figure, whose further digits would be noise: 5,790, 93.5 or 2.11."""
    digits = 2 - math.floor(math.log10(float(f"{value:.3g}"))) if value > 0 else 0
    return f"{round(value, digits):,.{max(digits, 0)}f}"


def microseconds(run: Run) -> str:
    time_us = run.time_us or 0
    return f"{three_digits(time_us) if run.origin.kind == 'simulated' else f'{time_us:,.2f}'} µs"


def cycles_figure(run: Run, cycles: int) -> str:
    """A total of the run's cycles. Only a measured one keeps all of its digits."""
    return rounded(cycles) if run.origin.kind == "simulated" else f"{cycles:,}"


def tflops_figure(tflops: float) -> str:
    return three_digits(tflops) if tflops >= 1 else figure(tflops)


def percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"{share:.2%}"


def listed(items: Iterable[str]) -> str:
    """Such as "a, b and c", with no item twice."""
    *most, last = list(dict.fromkeys(items)) or ["nobody"]
    return f"{', '.join(most)} and {last}" if most else last


def _of_cta(run: Run, rank: int) -> str:
    return f" of CTA {rank}" if run.ctas["rank"].any() else ""


def who(run: Run, *warps: int) -> str:
    """Rows of `warps`, by role: "MMA (warp 5) and write-back (warps 0-3)"."""
    groups: dict[tuple[int, int], set[int]] = {}
    for cta, role, index in run.warps[["cta", "role", "index"]][sorted(warps)].tolist():
        groups.setdefault((int(run.ctas["rank"][cta]), role), set()).add(index)
    names = []
    for (rank, role), indices in groups.items():
        place = _indices(indices) + _of_cta(run, rank)
        # "Freed twice by idle" would read as a contradiction.
        names.append(place if run.roles[role] == IDLE else f"{run.roles[role]} ({place})")
    return listed(names)


def _indices(indices: set[int]) -> str:
    low, high = min(indices), max(indices)
    if low == high:
        return f"warp {low}"
    adjacent = high - low + 1 == len(indices)
    return f"warps {low}-{high}" if adjacent else f"warps {', '.join(map(str, sorted(indices)))}"


def line_of(run: Run, span: int) -> str:
    return run.where(int(run.spans["site"][span]))


def who_at(run: Run, *spans: int) -> str:
    """Who ran these spans, and where: "MMA (warp 5) at ring.py:90"."""
    by_line: dict[str, list[int]] = {}
    for span in spans:
        by_line.setdefault(line_of(run, span), []).append(int(run.spans["warp"][span]))
    return listed(f"{who(run, *warps)} at {line}" for line, warps in by_line.items())


def barrier_name(run: Run, barrier: int) -> str:
    """With its CTA, where the cluster has several."""
    name, cta = run.barrier_name(barrier), run.barriers["cta"][barrier]
    return name if name == "cluster barrier" else name + _of_cta(run, int(run.ctas["rank"][cta]))


def memory_name(run: Run, rank: int, space: int, low: int, high: int) -> str:
    if space == Space.TMEM:
        return f"TMEM columns {low}-{high - 1}{_of_cta(run, rank)}"
    extent = f"shared bytes {low:,}-{high - 1:,}"
    if found := run.region_at(low):
        region, slot = found
        name = f"{region.name}[{slot}]" if region.slots > 1 else region.name
        return f"{name}{_of_cta(run, rank)} ({extent})"
    return extent + _of_cta(run, rank)


def is_imported(run: Run) -> bool:
    return bool(len(run.spans)) and run.spans["action"][0] == Action.RANGE


def counts_nanoseconds(run: Run) -> bool:
    """Whether its tables hold nanoseconds, because its tool gave no clock to make cycles by."""
    return is_imported(run) and run.time_us is not None and run.clock_mhz is None
