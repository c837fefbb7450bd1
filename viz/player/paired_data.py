"""Two runs' timelines on one axis, packed for js/compare-component.js."""

from typing import NamedTuple

import numpy as np

from warpsight.sim.analysis.compare.comparison import on_one_clock
from warpsight.sim.analysis.compare.result import Drift
from warpsight.sim.analysis.timeline import Place
from warpsight.sim.run import Run
from warpsight.sim.tables import Table
from warpsight.viz.player.browser import pack
from warpsight.viz.player.timeline_data import timeline_data

MARGIN = 0.03  # of a CTA's life, shown on each side of it


class Pairing(NamedTuple):
    """The block to show of each run."""

    first: int
    second: int

    def __str__(self) -> str:
        same = self.first == self.second
        return f"CTA {self.first}" if same else f"CTA {self.first} and CTA {self.second}"


def pairings(first: Run, second: Run) -> list[Pairing]:
    """The CTAs that both runs followed, or else the first of each."""
    if not len(first.spans) or not len(second.spans):
        return []
    common = np.intersect1d(first.ctas["block"], second.ctas["block"]).tolist()
    own = Pairing(int(first.ctas["block"][0]), int(second.ctas["block"][0]))
    return [Pairing(block, block) for block in common] or [own]


def paired_data(first: Run, second: Run, pairing: Pairing, drift: Drift | None) -> bytes:
    runs = on_one_clock(first, second)
    ctas = [_cta(run, block) for run, block in zip(runs, pairing, strict=True)]
    start, end = min(int(cta["start"]) for cta in ctas), max(int(cta["end"]) for cta in ctas)
    margin = MARGIN * (end - start)
    header = {
        "titles": [f"{mark} · SM {cta['sm']}" for mark, cta in zip("AB", ctas, strict=True)],
        "focus": [start - margin, end + margin],
        "drift": None,
    }
    if drift and drift.block == pairing.first:
        times = zip(ctas, (drift.cycles.first, drift.cycles.second), strict=True)
        header["drift"] = [int(cta["start"] + since_entry) for cta, since_entry in times]
    columns = {
        side: np.frombuffer(timeline_data(run, Place((int(cta["sm"]),))), np.int8)
        for side, run, cta in zip(Pairing._fields, runs, ctas, strict=True)
    }
    return pack(header, columns)


def _cta(run: Run, block: int) -> Table:
    return run.ctas[run.ctas["block"] == block][0]
