"""The tracks of sim/analysis/state as the packed columns that js/player.js looks up."""

from typing import Any, NamedTuple

import numpy as np

from warpsight.sim.analysis.state.captions import captions
from warpsight.sim.analysis.state.events import events
from warpsight.sim.analysis.state.highlights import highlight
from warpsight.sim.analysis.state.parts import COPIES
from warpsight.sim.analysis.state.sm import SmState, sm_state
from warpsight.sim.analysis.state.tiling import tiling
from warpsight.sim.analysis.state.tour import tour
from warpsight.sim.analysis.state.track import Track, steps
from warpsight.sim.analysis.timeline import Place
from warpsight.sim.engine.events import no_cycle_collection
from warpsight.sim.glossary import TERMS
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action, Cause, Space, Table
from warpsight.viz.palette import PALETTE
from warpsight.viz.player.browser import pack
from warpsight.viz.player.timeline_data import source_of

MMAS_A_SECOND = 1.5  # at the speed that the player starts with
SECONDS_WITHOUT_MMAS = 30  # for the whole run


class _Shown(NamedTuple):
    """What the browser needs of a part's Content."""

    state: str
    name: str
    detail: str
    site: int


class _Tracks:
    """Collects tracks into three columns. Values that repeat are sent once."""

    def __init__(self) -> None:
        self.columns: dict[str, list[Table]] = {"start": [], "end": [], "value": []}
        self.count = 0

    def add(self, track: Track) -> dict[str, Any]:
        """What js/track.js needs to find it."""
        numbers: dict[Any, int] = {}
        which = [numbers.setdefault(value, len(numbers)) for value in track.values]
        for name, column in (("start", track.start), ("end", track.end), ("value", which)):
            self.columns[name].append(np.asarray(column, np.int64))
        self.count += len(which)
        fields = getattr(track.values[0], "_fields", None) if which else None
        first = self.count - len(which)
        return {"first": first, "last": self.count, "fields": fields, "values": list(numbers)}


def machine_data(run: Run, place: Place) -> bytes:
    with no_cycle_collection():
        states = [sm_state(run, sm) for sm in place.sms]
        tracks, tiles = _Tracks(), tiling(run, states)
        header = {
            "sms": [_sm(run, state, tracks) for state in states],
            **(_telling(run, states, tracks) if states else {"tour": []}),
            "sheets": [vars(s) | {"patches": tracks.add(s.patches)} for s in tiles.sheets],
            "turns": tracks.add(tiles.turns),
            "smCount": _sm_count(run),
            "tmemColumns": _gpu_value(run, "tmem_columns"),
            "speed": _speed(run),
            "colours": list(PALETTE),
            "actions": {action.name: action.value for action in Action},
            "sites": {site: source_of(run, site) for site in run.sites},
            "terms": {term.name: (term.title, term.meaning) for term in TERMS},
        }
        return pack(header, {name: np.concatenate(parts) for name, parts in tracks.columns.items()})


def _telling(run: Run, states: list[SmState], tracks: _Tracks) -> dict[str, Any]:
    """What is said about the picture. It is about the first SM."""
    sentences = captions(run, states[0])
    marked = highlight(run, states, sentences)
    moments = events(states, sentences).tolist()
    return {
        "captions": tracks.add(sentences),
        "events": tracks.add(steps([(time, n % 2) for n, time in enumerate(moments)])),
        "highlight": marked and marked._asdict(),
        "tour": [stop._asdict() for stop in tour(run, states[0])],
    }


def _sm(run: Run, state: SmState, tracks: _Tracks) -> dict[str, Any]:
    here = run.ops["action"][run.ops["sm"] == state.sm]
    parts = []
    for part, track in zip(state.parts, state.contents, strict=True):
        shown = [
            _Shown(now.state, now.held.name, now.held.detail, now.site) for now in track.values
        ]
        parts.append(
            {
                "tmem": part.space == Space.TMEM,
                **{name: getattr(part, name) for name in ("buffer", "name", "low", "high")},
                "track": tracks.add(Track(track.start, track.end, shown)),
            }
        )
    lives = np.sort(run.ctas[run.ctas["sm"] == state.sm], order="start")
    return {
        "sm": state.sm,
        "crowded": bool((lives["start"][1:] < lives["end"][:-1]).any()),
        "hasTma": bool(np.isin(here, COPIES).any()),
        "parts": parts,
        "drawn": tracks.add(state.drawn),
        "ctas": {cta: _cta_name(run, cta) for cta in state.ctas},
        "allocated": tracks.add(state.tmem_allocated),
        "products": tracks.add(state.products),
        "tmemCopies": tracks.add(state.tmem_copies),
        "transfers": tracks.add(state.transfers),
        "queue": tracks.add(state.queue),
        "barriers": [
            {
                "group": b.group,
                "name": b.name,
                "countsBytes": any(count.bytes for count in b.counts.values),
                "counts": tracks.add(b.counts),
                "waiters": tracks.add(b.waiters),
            }
            for b in state.barriers
        ],
    }


def _cta_name(run: Run, cta: int) -> str:
    """Findings number a CTA within its cluster."""
    block, rank = run.ctas[["block", "rank"]][cta].tolist()
    in_cluster = run.ctas["rank"].any() and block != rank
    return f"CTA {block}" + f" (CTA {rank} of its cluster)" * bool(in_cluster)


def _gpu_value(run: Run, name: str) -> int:
    parameter = run.gpu.parameters.get(name) if run.gpu else None
    return int(parameter.value) if parameter else 0


def _sm_count(run: Run) -> int:
    """Bounded, because a run file could claim any number."""
    return min(max(_gpu_value(run, "sm_count"), int(run.blocks["sm"].max(initial=NONE)) + 1), 1024)


def _speed(run: Run) -> float:
    """Cycles a second at which a person can follow."""
    mmas = run.ops[(run.ops["action"] == Action.MMA) & (run.ops["flops"] != 0)]
    if len(mmas):
        return max(float(np.median(mmas["free"] - mmas["start"])), 200) * MMAS_A_SECOND
    issues = run.spans[(run.spans["action"] == Action.MMA) & (run.spans["cause"] == Cause.BUSY)]
    if len(issues) > 1 and issues["warp"][0] == issues["warp"][1]:  # a recording has only these
        own = issues["start"][issues["warp"] == issues["warp"][0]]
        return max(float(np.diff(own).mean()), 200)
    return max(int(run.spans["end"].max(initial=run.cycles or 0)), 1) / SECONDS_WITHOUT_MMAS
