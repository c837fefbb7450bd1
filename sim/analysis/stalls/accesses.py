"""The source lines at which threads' own loads and stores are uncoalesced, or conflict in banks."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

import numpy as np

from warpsight.sim.analysis.release import follow
from warpsight.sim.run import Accesses, Run
from warpsight.sim.tables import NONE, Action, Table

WASTEFUL = 1.5  # times the sectors or the passes that the same bytes need
SMALLEST_SHARE = 0.02  # of all sectors or passes, for a line's waste to be worth telling
SECTOR_BYTES = 32


@dataclass(frozen=True)
class WastefulLine:
    fault: Literal["uncoalesced", "bank conflicts"]
    sites: tuple[int, ...]
    taken: int  # sectors of global memory, or passes over shared memory's banks
    needed: int
    tensor: str | None = None  # that most of the sectors are in

    @property
    def factor(self) -> float:
        return self.taken / self.needed


def wasteful_lines(run: Run) -> list[WastefulLine]:
    """The one that wastes most comes first. A pass and a sector each take L1 about a cycle."""
    sites_of: dict[str, list[int]] = defaultdict(list)
    for site in run.accesses_by_site:
        sites_of[run.where(site)].append(site)
    whole, found = Accesses.total(run.accesses_by_site.values()), []
    for sites in sites_of.values():
        own = Accesses.total(run.accesses_by_site[site] for site in sites)
        if _matters(own.sectors, own.sectors_needed, whole.sectors):
            counts = own.sectors, own.sectors_needed, _main_tensor(run, sites)
            found.append(WastefulLine("uncoalesced", tuple(sites), *counts))
        if _matters(own.wavefronts, own.wavefronts_needed, whole.wavefronts):
            passes = own.wavefronts, own.wavefronts_needed
            found.append(WastefulLine("bank conflicts", tuple(sites), *passes))
    return sorted(found, key=lambda line: line.needed - line.taken)


def fetches_in_vain(run: Run, line: WastefulLine) -> bool:
    """Whether HBM delivers the spare bytes too. If a later load uses them, L1 has kept them."""
    return bool(_ops_at(run, line.sites)["missed"].sum() >= WASTEFUL * line.needed * SECTOR_BYTES)


def _matters(taken: int, needed: int, of_all: int) -> bool:
    return taken >= WASTEFUL * needed > 0 and taken - needed >= SMALLEST_SHARE * of_all


def _ops_at(run: Run, sites: tuple[int, ...] | list[int]) -> Table:
    ops = run.ops[np.isin(run.ops["action"], (Action.GLOBAL_LOAD, Action.GLOBAL_STORE))]
    return ops[np.isin(follow(run.spans["site"], ops["span"]), sites) & (ops["tensor"] != NONE)]


def _main_tensor(run: Run, sites: list[int]) -> str | None:
    """None where a line's loads of several tensors are one operation."""
    ops = _ops_at(run, sites)
    sizes = np.bincount(ops["tensor"], np.maximum(ops["bytes"], 0))
    return list(run.tensors)[sizes.argmax()] if len(sizes) else None
