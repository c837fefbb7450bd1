"""Which SM does which tile: waves, persistent CTAs, and cluster launch control."""

import math

import numpy as np

from warpsight.scenes.figures.reel import Reel
from warpsight.scenes.figures.schedules import (
    CLC,
    FIXED,
    ONE_EACH,
    PERSISTENT,
    PLANS,
    SMS,
    TILES,
    Dials,
    RealGrid,
    Schedules,
)
from warpsight.scenes.lettering import percent
from warpsight.scenes.script import Script
from warpsight.scenes.storyboard import Source, Storyboard
from warpsight.scenes.subject import Subject, is_finished_simulation
from warpsight.sim.analysis.state.tiling import tiling
from warpsight.sim.run import Run
from warpsight.sim.tables import Action

fits = is_finished_simulation


def storyboard(subject: Subject) -> Storyboard:
    run, say = subject.run, subject.say
    grid = _grid(run)
    reel = Reel(Schedules(say, grid).draw, Dials())
    example = Source("simulated", say("example", sms=SMS), say("example_caveat"))
    reel.chapter(say("waves_title"), example)
    _waves(reel, say)
    reel.chapter(say("persistent_title"), example)
    reel.beat(say("set_up"), {"set_ups": 1})
    reel.beat(say("persistent"), {"plan": PERSISTENT}, defines=("persistent",))
    reel.beat(say("uneven"), {"plan": FIXED, "now": _end(FIXED)})
    reel.chapter(say("clc_title"), example)
    reel.beat(say("clc"), {"now": 0}, {"plan": CLC}, {"now": 0.55}, defines=("CLC",))
    reel.beat(say("stealing"), {"now": 2.2})
    sooner = percent(1 - _end(CLC) / _end(FIXED))
    reel.beat(say("sooner", share=sooner), {"now": _end(CLC)}, poster=True)
    reel.chapter(say("real_title"), Source.of(run, say("real_caveat")))
    _real(reel, say, run, grid)
    reel.chapter(say("conclusion"), example)
    reel.beat(say("moral"), {"real": 0}, {"plan": FIXED, "now": _end(FIXED)}, {"plan": CLC})
    return reel.storyboard()


def _end(plan: int, tiles: int = TILES) -> float:
    return float(PLANS[plan].end[:tiles].max())


def _grid(run: Run) -> RealGrid:
    assert run.gpu
    turns = tiling(run, []).turns
    begun, done = (
        np.searchsorted(t, turns.start, "right") for t in (turns.start, np.sort(turns.end))
    )
    on_sm = np.array([turn.sm for turn in turns.values])
    wave = max(int((begun - done).max()), 1)
    return RealGrid(run.gpu.whole("sm_count"), on_sm, turns.start, turns.end, wave)


def _waves(reel: Reel, say: Script) -> None:
    whole = TILES - 1
    reel.beat(say("question"), {"tiles": whole})
    reel.beat(say("wave"), {"now": 0.3}, {"now": _end(ONE_EACH, SMS)}, defines=("wave",))
    reel.beat(say("waves", tiles=whole, waves=whole // SMS), {"now": _end(ONE_EACH, whole)})
    longer = percent(_end(ONE_EACH) / _end(ONE_EACH, whole) - 1)
    reel.beat(say("one_more", share=longer), {"tiles": TILES}, {"now": _end(ONE_EACH)})


def _real(reel: Reel, say: Script, run: Run, grid: RealGrid) -> None:
    tiles = len(grid.start)
    if (run.ops["action"] == Action.CLC_QUERY).any():
        kind = "real_clc"
    else:
        kind = "real_persistent" if len(run.blocks) < tiles else "real_one_each"
    reel.beat(say(kind, tiles=tiles, sms=grid.sms), {"real": 1}, {"played": 0.2}, {"played": 0.4})
    waves = math.ceil(tiles / grid.wave)
    use = percent(grid.finished.mean() / grid.end.max())
    last = tiles - (waves - 1) * grid.wave
    reel.beat(say("real_waves", waves=waves, last=last, wave=grid.wave, use=use), {"played": 1})
