"""Two runs side by side: in total, by role, by source line, and operation by operation."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from warpsight.sim.analysis.compare.changes import changes_between, moved_lines
from warpsight.sim.analysis.compare.matching import (
    WAITS,
    Match,
    label_numbers,
    labels_of,
    match,
    shared_labels,
)
from warpsight.sim.analysis.compare.pace import first_drift, iteration_cycles, since_entry
from warpsight.sim.analysis.compare.result import (
    BreakdownRow,
    Comparison,
    Drift,
    Figure,
    Fraction,
    RoleRow,
    Side,
    SiteRow,
)
from warpsight.sim.analysis.labels import action_name
from warpsight.sim.analysis.stalls.diagnosis import Diagnosis, diagnose
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.analysis.time_use import IDLE
from warpsight.sim.analysis.timeline import grouped, role_name
from warpsight.sim.analysis.wording import counts_nanoseconds, is_imported
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause, Table

MAX_NAMES = 8


@dataclass(frozen=True)
class _Part:
    """The warps of one run that are compared."""

    run: Run
    roles: dict[str, Table]  # the warps of each
    waited: Table | None  # the cycles of each span that count as waiting, if the run can tell
    lives: dict[str, int]  # of each role in the whole run, if both runs are simulations

    def spans_of(self, role: str) -> Table:
        return np.flatnonzero(np.isin(self.run.spans["warp"], self.roles[role]))

    def share(self, role: str, cycles: float) -> float:
        warps = self.run.warps[self.roles[role]]
        return float(cycles / max((warps["end"] - warps["start"]).sum(), 1))

    def waiting(self, role: str) -> int | None:
        if self.waited is None or role not in self.roles:
            return None
        return int(self.waited[self.spans_of(role)].sum())

    def measures(self, role: str, cycles: float | None) -> tuple[float | None, ...]:
        """Cycles of all the role's warps: as a share, of one warp in a CTA, and in the run."""
        if cycles is None:
            return None, None, None
        share, life = self.share(role, cycles), self.lives.get(role)
        return share, round(cycles / len(self.roles[role])), life and round(share * life)


def waiting_shares(recording: Run, simulation: Run) -> dict[str, tuple[float, float]]:
    """Each role's share of time spent waiting in both, counting the waits that probes can see."""
    rows = ((row.role, row.waiting) for row in compare_runs(recording, simulation).roles)
    return {r: (w.first, w.second) for r, w in rows if w.first is not None and w.second is not None}


def compare_runs(first: Run, second: Run) -> Comparison:
    for run in (first, second):
        if fault := next((f for f in run.findings if f.severity == "error"), None):
            raise InputError(
                f"The {run.origin.kind} run of {run.title} ends in a fault ({fault.kind}), so it "
                "has no time to compare. Fix that first."
            )
    totals = Figure.of(first.time_us, second.time_us), Figure.of(first.cycles, second.cycles)
    notes = _notes(first, second)
    first, second = on_one_clock(first, second)
    found = match(first, second)
    matched = found if isinstance(found, Match) else None
    if matched is None:
        notes.insert(0, f"Operations are not matched: {found}.")
    elif (count := len(matched.occurrence)) < matched.operations:
        notes.insert(0, f"{matched.operations - count:,} operations have no match.")

    diagnoses = diagnose(first), diagnose(second)
    a, b = parts = _parts(first, second, matched, diagnoses)
    names = a.roles | b.roles if a.roles and b.roles else {}
    roles = [
        RoleRow(name, *_measures(parts, name, [a.waiting(name), b.waiting(name)])) for name in names
    ]
    roles = [row for row in roles if (row.waiting.first, row.waiting.second) != (None, None)]
    labels = shared_labels(first, second)
    comparison = Comparison(
        first=Side(first.kernel, first.params, first.origin, diagnoses[0].bottleneck),
        second=Side(second.kernel, second.params, second.origin, diagnoses[1].bottleneck),
        time_us=totals[0],
        cycles=totals[1],
        iteration_cycles=Figure.of(_pace(first, labels), _pace(second, labels)),
        roles=roles,
        waits=_wait_rows(parts, matched is not None) if labels is None else [],
        ranges=_range_rows(parts, labels) if labels else [],
        matched=len(matched.occurrence) if matched else 0,
        drift=_drift(first, second, matched) if matched else None,
        notes=notes,
        changes=changes_between(first, second),
        breakdown=_breakdown_rows(*diagnoses),
    )
    if not matched and all(f.error is None for f in (*totals, comparison.iteration_cycles)):
        raise InputError(f"These runs cannot be compared: {found}, and no total is known of both.")
    return comparison


def on_one_clock(first: Run, second: Run) -> tuple[Run, Run]:
    """Both with their timelines in cycles, if one counts nanoseconds and the other has a clock."""
    return _in_cycles(first, second.clock_mhz), _in_cycles(second, first.clock_mhz)


def _in_cycles(run: Run, clock_mhz: float | None) -> Run:
    if not counts_nanoseconds(run) or not clock_mhz:
        return run
    tables = {name: getattr(run, name).copy() for name in ("blocks", "ctas", "warps", "spans")}
    for table in tables.values():
        for column in ("start", "end"):
            table[column] = np.round(table[column] * (clock_mhz / 1000))
    return replace(run, clock_mhz=clock_mhz, **tables)


def _notes(first: Run, second: Run) -> list[str]:
    notes = []
    for run, other in ((first, second), (second, first)):
        if counts_nanoseconds(run) and other.clock_mhz:
            notes.append(
                f"The trace counts nanoseconds. Its cycles are those at the {other.origin.kind} "
                f"clock of {other.clock_mhz:,.0f} MHz."
            )
        elif counts_nanoseconds(run):
            notes.append("The trace counts nanoseconds, so a cycle of it stands for 1 ns.")
        if is_imported(run) and len(other.ops) and labels_of(other):
            folded = sorted(labels_of(run) - labels_of(other))
            notes.append(
                "The model merges neighbouring arithmetic, so its time may count in the next range"
                + (f", and it has none for {', '.join(folded[:MAX_NAMES])}." if folded else ".")
            )
        if run.origin.kind == "published":
            notes += run.notes
    costs = [run.measurement.probe_cost for run in (first, second) if run.measurement]
    if spelt := " and ".join(f"{cost:+.1%}" for cost in costs if cost is not None):
        notes.append(
            "Only waits that have a probe are counted, and the probe's own time is taken off each. "
            f"The probes changed the kernel's cycles by {spelt}, which affects the iteration, the "
            "waits and the drift. The time and the total cycles were measured without those probes."
        )
    return list(dict.fromkeys(notes))


def _pace(run: Run, labels: list[str] | None) -> float | None:
    return iteration_cycles(run, labels or (sorted(labels_of(run)) if is_imported(run) else None))


def _parts(
    first: Run, second: Run, matched: Match | None, diagnoses: tuple[Diagnosis, Diagnosis]
) -> tuple[_Part, _Part]:
    """Matched warps share the role that a kernel gave them. Other roles go by their names."""
    runs = first, second
    are_simulated = first.origin.kind == second.origin.kind == "simulated"
    if matched and not are_simulated:
        namer = int(is_imported(first))
        roles = _roles(runs[namer], matched.warps[namer])
        groups = [{name: rows[at] for name, at in roles.items()} for rows in matched.warps]
    else:
        groups = [_roles(run, np.arange(len(run.warps))) for run in runs]
    recording = next((r for r in runs if r.origin.kind == "measured" and len(r.spans)), None)
    floors = None
    if recording:
        floors = recording.measurement.probe_floors if matched and recording.measurement else {}
    lives = [{role.name: role.cycles for role in its.roles if are_simulated} for its in diagnoses]
    a, b = map(_Part, runs, groups, (_waited(run, floors) for run in runs), lives)
    return a, b


def _breakdown_rows(first: Diagnosis, second: Diagnosis) -> list[BreakdownRow]:
    if not (first.breakdown and second.breakdown):
        return []
    both = (
        (reason, first.breakdown.cycles[reason], second.breakdown.cycles[reason])
        for reason in Reason
    )
    ranked = sorted(both, key=lambda row: -abs(row[2] - row[1]))
    return [BreakdownRow(reason.label, Figure.of(a, b)) for reason, a, b in ranked if a or b]


def _roles(run: Run, warps: Table) -> dict[str, Table]:
    """The positions in `warps` of each role that has work."""
    found = grouped(np.arange(len(warps)), [run.warps["role"][warps]])
    return {role_name(run, role): at for (role,), at in found if role_name(run, role) != IDLE}


def _waited(run: Run, floors: Mapping[int, int] | None) -> Table | None:
    """With `floors`, by site, a simulation counts only what a recording's probes would."""
    spans = run.spans
    lengths, waits = spans["end"] - spans["start"], spans["cause"] != Cause.BUSY
    if is_imported(run) and not waits.any():
        return None
    if run.origin.kind != "simulated" or floors is None:
        return lengths * waits
    floor = np.array([floors.get(site, 0) for site in spans["site"].tolist()])
    # A run of MMAs is recorded whole, but simulated as a span of issue and then one of waiting.
    held = np.flatnonzero((spans["action"] == Action.MMA) & waits)
    lengths[held] = spans["end"][held] - run.ops["issue"][spans["op"][held]]
    return np.maximum(lengths - floor, 0) * (waits & np.isin(spans["action"], WAITS))


def _wait_rows(parts: tuple[_Part, _Part], share_sites: bool) -> list[SiteRow]:
    first, second = (part.run for part in parts)
    moved = moved_lines(first, second)
    if not (share_sites or moved) and first.kernel != second.kernel:
        return []
    rows = []
    for role in (role for role in parts[0].roles if role in parts[1].roles):
        spent: list[Counter[object]] = [Counter(), Counter()]
        named: dict[object, tuple[str, str | None, int | None]] = {}
        for side, (part, lines) in enumerate(zip(parts, spent, strict=True)):
            assert part.waited is not None
            spans = part.spans_of(role)
            spans = spans[part.waited[spans] > 0]
            for (site,), own in grouped(spans, [part.run.spans["site"][spans]]):
                # An edit may have moved the lines, so they go by their place in the second run.
                is_theirs = side == 1 or (share_sites and site in second.sites)
                file, line = _place(second if is_theirs else first, site)
                key: object = file, line
                if file and line and not is_theirs:
                    is_kept = (file, line) in moved or file not in first.sources
                    file, line = moved.get((file, line), (file, line))
                    key = (file, line) if is_kept else ("removed", file, line)
                lines[key] += part.waited[own].sum()
                named[key] = _name(part.run, own[0]), file, line
        for key, name in named.items():
            rows.append(SiteRow(role, *name, *_measures(parts, role, [own[key] for own in spent])))
    return _ranked(rows)


def _range_rows(parts: tuple[_Part, _Part], labels: list[str]) -> list[SiteRow]:
    numbers = [label_numbers(part.run, labels) for part in parts]
    rows = []
    for role in (role for role in parts[0].roles if role in parts[1].roles):
        spent = []
        for part, number in zip(parts, numbers, strict=True):
            own = part.spans_of(role)
            lengths = (part.run.spans["end"] - part.run.spans["start"])[own]
            spent.append(np.bincount(number[own] + 1, lengths, len(labels) + 1)[1:])
        for label, cycles in zip(labels, np.transpose(spent).tolist(), strict=True):
            if any(cycles):
                rows.append(SiteRow(role, label, None, None, *_measures(parts, role, cycles)))
    return _ranked(rows)


def _measures(
    parts: tuple[_Part, _Part], role: str, cycles: Sequence[float | None]
) -> tuple[Fraction, Figure, Figure]:
    """`cycles` are those of all the role's warps together, in each run."""
    both = (part.measures(role, spent) for part, spent in zip(parts, cycles, strict=True))
    shares, in_a_cta, in_the_run = zip(*both, strict=True)
    return Fraction.of(*shares), Figure.of(*in_a_cta), Figure.of(*in_the_run)


def _ranked(rows: list[SiteRow]) -> list[SiteRow]:
    return sorted(rows, key=lambda row: -abs(row.share.difference or 0))


def _name(run: Run, span: int) -> str:
    action, barrier = run.spans[["action", "barrier"]][span].tolist()
    if action == Action.MBARRIER_WAIT and barrier != NONE:
        return f"wait on {run.barrier_name(barrier, with_slot=False)}"
    return "MMA issue" if action == Action.MMA else action_name(action)


def _place(run: Run, number: int) -> tuple[str | None, int | None]:
    site = run.sites.get(number)
    return (site.file, site.line) if site and site.file else (None, None)


def _drift(first: Run, second: Run, matched: Match) -> Drift | None:
    if (column := first_drift(first, second, matched)) is None:
        return None
    runs, spans = (first, second), matched.spans[:, column]
    side = int(not is_imported(second))  # one that knows the source
    run, span = runs[side], int(spans[side])
    site, warp = int(run.spans["site"][span]), run.warps[run.spans["warp"][span]]
    by_range = is_imported(first) or is_imported(second)
    return Drift(
        role_name(run, warp["role"]),
        run.sites[site].label if by_range else _name(run, span),
        *_place(run, site),
        block=int(run.ctas["block"][warp["cta"]]),
        warp=int(warp["index"]),
        occurrence=int(matched.occurrence[column]),
        cycles=Figure.of(*(int(since_entry(*each)) for each in zip(runs, spans, strict=True))),
    )
