"""The moments at which stepping stops: those at which data moves, or a real wait begins."""

import numpy as np

from warpsight.sim.analysis.state.captions import BRIEF, Sentence
from warpsight.sim.analysis.state.sm import SmState
from warpsight.sim.analysis.state.track import Track
from warpsight.sim.tables import Space, Table


def events(states: list[SmState], sentences: Track[Sentence]) -> Table:
    """Setting up, fences and a barrier's single arrivals are passed over."""
    lasting = sentences.end - sentences.start > BRIEF
    found = [sentences.start[lasting]]
    for state in states:
        found.append(state.products.start)
        for part, track in zip(state.parts, state.contents, strict=True):
            # TMEM goes from full to filling with every MMA, which is an event already.
            shown = ("filling", "full", "reading") if part.space == Space.SHARED else ("reading",)
            found.append(track.start[[content.state in shown for content in track.values]])
    first = min((s.transfers.start[0] for s in states if len(s.transfers.start)), default=0)
    kept = [int(first)]
    for time in np.unique(np.concatenate(found)).tolist():
        if time > kept[-1] + BRIEF // 2:  # what follows at once is part of the same event
            kept.append(time)
    return np.array(kept)
