"""How TMA copies a box of a matrix, why reading its columns is slow, and how a swizzle helps."""

import math

from warpsight.scenes.figures.boxes import BANKS, PLAIN, SWIZZLED, Boxes, Dials
from warpsight.scenes.figures.reel import Reel
from warpsight.scenes.lettering import byte_size
from warpsight.scenes.script import Script
from warpsight.scenes.storyboard import Source, Storyboard
from warpsight.scenes.subject import Subject, is_finished_simulation
from warpsight.sim.dtypes import bits_of
from warpsight.sim.launch import TensorMap
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action
from warpsight.sim.teaching.banks import CHUNK_BYTES, SIDE, SWIZZLES, read


def fits(run: Run) -> bool:
    return is_finished_simulation(run) and _first_map(run) is not None


def _first_map(run: Run) -> TensorMap | None:
    maps = run.ops["map"][(run.ops["action"] == Action.TMA_LOAD) & (run.ops["map"] != NONE)]
    return run.maps[maps[0]] if len(maps) else None


def storyboard(subject: Subject) -> Storyboard:
    run, say = subject.run, subject.say
    view = _first_map(run)
    assert view
    size = math.prod(view.box) * bits_of(view.dtype) // 8
    width = [0, *SWIZZLES.values()][min(view.swizzle, len(SWIZZLES))]
    lines = [
        say("shape_line", shape=_sides(view.dims)),
        say("box_line", shape=_sides(view.box)),
        say("size_line", size=byte_size(size)),
    ]
    reel = Reel(Boxes(say, view.tensor[:12], lines).draw, Dials())
    real = Source.of(run, say("real_caveat", side=SIDE))
    reel.chapter(say("boxes_title"), real)
    _boxes(reel, say, size)
    example = Source("simulated", say("example", rows=SIDE, bytes=SIDE * CHUNK_BYTES))
    reel.chapter(say("banks_title"), example)
    _conflict(reel, say)
    reel.chapter(say("swizzle_title"), example)
    _swizzle(reel, say)

    reel.chapter(say("conclusion"), real)
    moral = say("swizzled_copy", bytes=width) if width else say("plain_copy")
    away = {"row": 4, "banks": 0}
    reel.beat(say("who_swizzles"), away, {"zoom": 0}, {"copied": 4}, {"copied": 5})
    reel.beat(moral, {"copied": 6}, {"across": 0, "swizzle": min(width, 1)}, {"copied": 7})
    return reel.storyboard()


def _sides(innermost_first: tuple[int, ...]) -> str:
    return " × ".join(f"{side:,}" for side in reversed(innermost_first) if side > 1) or "1"


def _boxes(reel: Reel, say: Script, size: int) -> None:
    reel.beat(say("question"), {"across": 1}, {"across": 0})
    reel.beat(say("rows"), {"unrolled": 1})
    reel.beat(say("threads", pieces=size // CHUNK_BYTES, bytes=CHUNK_BYTES), {"by_threads": 1})
    reel.beat(say("map"), {"tma": 1}, {"described": 1}, defines=("tensor map",))
    reel.beat(say("copy", size=byte_size(size)), {"copied": 1})
    reel.beat(say("next"), {"copied": 2}, {"across": 1}, {"copied": 3})


def _conflict(reel: Reel, say: Script) -> None:
    banks = say("banks", banks=SIDE * BANKS, bytes=CHUNK_BYTES // BANKS, group=BANKS)
    reel.beat(banks, {"zoom": 1}, {"banks": 1}, defines=("bank",))
    reel.beat(say("row", cycles=read(PLAIN, False, 0).passes), {"row": 1})
    reel.beat(say("column"), {"row": 2}, {"column": 3})
    conflict = say("conflict", cycles=read(PLAIN, True, 2).passes)
    reel.beat(conflict, {"down": 1}, defines=("bank conflict",))


def _swizzle(reel: Reel, say: Script) -> None:
    moves = {"down": 2}, {"swizzle": 0.5}, {"swizzle": 1}
    reel.beat(say("swizzle"), *moves, defines=("swizzle",), poster=True)
    reel.beat(say("spread", cycles=read(SWIZZLED, True, 2).passes), {"down": 3})
    reel.beat(say("every_column"), {"down": 4}, *({"column": n} for n in (5, 7, SIDE + 1)))
    reel.beat(say("every_row"), {"row": 3})
