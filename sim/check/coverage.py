"""Which clusters a check runs, and how to say what that covered."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

import numpy as np

from warpsight.sim.analysis.wording import counted, listed
from warpsight.sim.check.grid_prepass import GridAccesses
from warpsight.sim.engine.endless import loops_end
from warpsight.sim.engine.faults import KernelFault
from warpsight.sim.gpu import GpuFile
from warpsight.sim.hardware.occupancy import occupancy
from warpsight.sim.ir.ops import ClcTryCancel
from warpsight.sim.ir.program import Program, contains
from warpsight.sim.run import Coverage, Run
from warpsight.sim.sampling.paths import group_by_path
from warpsight.sim.sampling.tickets import DEALT
from warpsight.sim.simulation import Selection
from warpsight.sim.tables import Action, BarrierKind

MAX_SPANS = 150_000  # of the first batch; a few seconds
BATCH_SPANS = 60_000  # of the later ones: of all together, or with --full of each
MAX_FIRST = 12  # clusters in the first batch
MAX_LISTED = 16
CLC_TILES = 5  # so that a ring of two tiles comes back to its first phase


def alternately(block: int, warp: int, site: int, occurrence: int) -> bool:
    """Both sides of a branch on tensor data get their turn, and all warps agree on it."""
    return occurrence % 2 == 1


def _spread(count: int) -> Iterator[int]:
    """All numbers below `count`, in an order of which any beginning is spread evenly."""
    step = next(n for n in range(int(count * 0.618), count + 2) if math.gcd(n, count) == 1)
    return (i * step % count for i in range(count))


class Plan:
    """Gives out batches of clusters, and is told of the Run that each made."""

    def __init__(
        self, program: Program, gpu: GpuFile, grid: GridAccesses, full: bool, is_dealt: bool = False
    ) -> None:
        self.is_dealt = is_dealt  # see `sampling/tickets.py`
        self.program, self.gpu, self.grid, self.full = program, gpu, grid, full
        self.count, self.uses_clc = max(program.clusters, 1), contains(program.body, ClcTryCancel)
        self.paths = None if full or self.count == 1 else group_by_path(program)
        self.checked: list[int] = []
        self.spans = self.queries = self.phases = 0
        self.was_cut = False
        self.sides: dict[str, set[int]] = defaultdict(set)  # of each branch on data, by its line

    def batches(self) -> Iterator[Selection]:
        yield self._first()
        done = set(self.checked)
        waiting: Iterator[int]
        if self.paths:
            waiting = chain(*self.paths.others(self.checked))
        else:
            waiting = (cluster for cluster in _spread(self.count) if cluster not in done)
        while not self.was_cut:
            room = BATCH_SPANS if self.full else BATCH_SPANS - self.spans
            size = max(room * len(self.checked) // max(self.spans, 1), self.full)
            if not (clusters := list(islice(waiting, size))):
                return
            yield self._selection(clusters, MAX_SPANS)

    def _first(self) -> Selection:
        """The ends of the grid and of its output, and the clusters that reach other statements."""
        chosen = {0, self.count - 1, self._furthest()}
        if self.paths:
            longest = int(self.paths.operations.argmax())
            chosen |= set() if self.paths.path[longest] in self.paths.path[[*chosen]] else {longest}
            chosen |= set(self.paths.others(sorted(chosen))[0][: MAX_FIRST - len(chosen)])
        resident, budget = 1, MAX_SPANS
        with suppress(KernelFault):  # the simulation will report it
            resident = occupancy(self.program, self.gpu)
            if not (self.is_dealt or loops_end(self.program, alternately)):
                budget *= 10  # only running on tells a long loop from an endless one
        if self.program.shared_arrays:  # any CTA may wait for any other
            chosen = set(range(self.count))
        elif self.uses_clc:
            others = (cluster for cluster in range(self.count) if cluster not in chosen)
            chosen |= set(islice(others, max(resident * CLC_TILES - len(chosen), 0)))
        return self._selection(sorted(chosen), budget)

    def _furthest(self) -> int:
        """The cluster whose access starts last."""
        ends = (max(zip(each.addresses, each.makers, strict=True)) for each in self.grid.accesses)
        return max(ends, default=(0, 0))[1]

    def _selection(self, clusters: list[int], budget: int) -> Selection:
        groups = min(max(self.gpu.whole("sm_count") // self.program.cluster_size, 1), len(clusters))
        if self.uses_clc and not self.program.shared_arrays:
            groups = 1  # those that do not fit are left for the resident ones to take
        return Selection(clusters, groups, math.inf if self.full else budget)

    def note(self, batch: Selection, run: Run) -> None:
        self.checked += batch.clusters
        self.spans += len(run.spans)
        self.was_cut |= len(run.spans) > batch.max_spans
        self.queries += int((run.ops["action"] == Action.CLC_QUERY).sum())
        on_mbarriers = run.barriers["kind"][run.signals["barrier"]] == BarrierKind.MBARRIER
        self.phases = max(self.phases, int(run.signals["phase"][on_mbarriers].max(initial=0)))
        guessed = np.isin(run.spans["action"], (Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED))
        for site, side in Counter(run.spans[["site", "action"]][guessed].tolist()):
            self.sides[run.where(site)].add(side)

    def notes(self) -> list[str]:
        unit = "cluster" if self.program.cluster_size > 1 else "CTA"
        which = f"{unit}{'s' * (len(self.checked) > 1)} {listed(map(str, sorted(self.checked)))}"
        if len(self.checked) > MAX_LISTED:
            which = counted(len(self.checked), unit)
        facts = [counted(self.spans, "operation")]
        facts += [counted(self.queries, "CLC query", "CLC queries")] * bool(self.queries)
        facts += [f"up to {counted(self.phases, 'phase')} of one mbarrier"] * bool(self.phases)
        notes = [f"Checked {which} of {self.count:,}: {listed(facts)}."]
        notes += [DEALT] * self.is_dealt
        if self.sides:
            notes.append(
                f"Conditions on tensor data were false and true in turn: {listed(self.sides)}."
            )
        return notes

    def coverage(self, gaps: list[str]) -> Coverage:
        """`gaps` are those that the rules themselves have left."""
        size, left = self.program.cluster_size, self.count - len(self.checked)
        if self.paths:
            left = int((~np.isin(self.paths.path, self.paths.path[self.checked])).sum())
        own = []
        if left:
            how = "take" if self.paths else "may take"
            own.append(f"{counted(left * size, 'CTA')} that {how} other paths (use --full)")
        if self.was_cut:
            own.append(f"all that follows the first {self.spans:,} operations (use --full)")
        if one_sided := [line for line, sides in self.sides.items() if len(sides) == 1]:
            own.append(f"what happens if data makes the condition at {listed(one_sided)} true")
        return Coverage(len(self.checked) * size, self.count * size, own + gaps)
