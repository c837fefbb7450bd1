"""The N × N traffic that FlashAttention avoids, the mask, GQA, and two tiles that take turns."""

from functools import partial

import numpy as np

from warpsight.scenes.figures.cards import summing_up
from warpsight.scenes.figures.playback import Window, covered, stage_time, typical_window
from warpsight.scenes.figures.timeline import (
    Bar,
    Strip,
    Timeline,
    arithmetic,
    arithmetic_share,
    coarse_colour,
    role_strip,
    roles_of,
    spans_of,
    tensor_strip,
)
from warpsight.scenes.lettering import inside, percent
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    COMPUTE,
    LEFT,
    PANEL,
    PAPER,
    RIGHT,
    SYNC,
    TENSOR,
    Area,
    Box,
    Shape,
    between,
    mix,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard
from warpsight.scenes.storyboards.attention_scores import Problem, score_chapters
from warpsight.scenes.subject import Subject, attention_length, leading_sm
from warpsight.sim.analysis.state.sm import SmState, sm_state
from warpsight.sim.analysis.timeline import Lane
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Space

STAGES_SHOWN = 6
ALIKE = 0.6  # of the most arithmetic that a role has, from which another counts as softmax too
CORE, CUDA_CORES = Area(270, 104, 300, 190), Area(830, 104, 300, 190)
BELOW = Area(LEFT, 316, RIGHT - LEFT, 300)


def fits(run: Run) -> bool:
    return attention_length(run) is not None and bool(run.traffic)


def storyboard(subject: Subject) -> Storyboard:
    run, say = subject.run, subject.say
    state = sm_state(run, leading_sm(run))
    turns, source = Turns(say, run, state), Source.of(run, say("typical"))
    tiles, hidden = len(turns.tiles), percent(turns.hidden)
    beats = [Beat(say("one_tile"), partial(turns.playing, 1, False), source, 11)]
    if tiles > 1:
        beats.append(Beat(say("two_tiles"), partial(turns.playing, 2, False), source, 11))
    together = partial(turns.playing, tiles, True)
    beats.append(Beat(say("together", share=hidden), together, source, 9, poster=True))
    points = [say("point_traffic"), say("point_skips"), say("point_hidden", share=hidden)]
    chapters = [*score_chapters(say, run, Problem.of(run, state)), Chapter(say("turns"), beats)]
    return Storyboard([*chapters, summing_up(say, points, together, source)])


class Turns:
    """Tiles of queries that go to and fro between the tensor core and the CUDA cores."""

    def __init__(self, say: Script, run: Run, state: SmState) -> None:
        roles = roles_of(run, state.sm)
        sums = {lane.name: arithmetic_share(run, lane) for lane in roles}
        softmax = [lane for lane in roles if sums[lane.name] >= ALIKE * max(sums.values())][:2]
        self.say, self.window = say, typical_window(state, STAGES_SHOWN * stage_time(state))
        self.tiles = [
            (
                Strip(say("tile_mmas", n=n), _own_mmas(run, state, lane, self.window), True),
                role_strip(run, lane, self.window, coarse_colour)._replace(
                    name=say("tile_softmax", n=n)
                ),
            )
            for n, lane in enumerate(softmax)
        ]
        self.core = tensor_strip(run, state.sm, self.window, say("tensor_core"))
        spans = arithmetic(np.concatenate([spans_of(run, lane) for lane in softmax]))
        first, last = (
            covered(state.products.start, state.products.end, spans[e]) for e in ("start", "end")
        )
        # The share of softmax's time in which the tensor core works.
        self.hidden = float((last - first).sum() / max((spans["end"] - spans["start"]).sum(), 1))

    def _lately(self, strip: Strip, colour: str, now: float) -> float:
        blur = self.window.length / 25
        own = (bar for bar in strip.bars if bar.colour == colour)
        return min(
            sum(max(min(b.end, now + blur / 2) - max(b.start, now - blur / 2), 0) for b in own)
            / blur,
            1,
        )

    def playing(self, tiles: int, with_core: bool, progress: float) -> list[Shape]:
        now, shapes = between(*self.window, progress), list[Shape]()
        for area, name, colour in (
            (CORE, "tensor_core", TENSOR),
            (CUDA_CORES, "cuda_cores", COMPUTE),
        ):
            title = inside(self.say(name), area._replace(height=44), colour=colour, style="bold")
            shapes += [Box(area, PANEL, colour), *title]
        for number, (mmas, softmax) in enumerate(self.tiles[:tiles]):
            left, right = self._lately(mmas, TENSOR, now), self._lately(softmax, COMPUTE, now)
            x = between(CORE.centre[0], CUDA_CORES.centre[0], (1 + right - left) / 2)
            tile = Area(x - 70, CORE.y + 54 + 66 * number, 140, 56)
            colour = mix(SYNC, TENSOR if left > right else COMPUTE, round(abs(right - left), 1))
            shapes += [
                Box(tile, colour),
                *inside(self.say("tile", n=number), tile, colour=PAPER, style="bold"),
            ]
        strips = [strip for own in self.tiles[:tiles] for strip in own]
        strips += [Strip("", [])] * (2 * len(self.tiles) - len(strips))
        strips.append(self.core if with_core else Strip("", []))
        timeline = Timeline(strips, self.window, BELOW, self.window.start, self.say("cycles"))
        return shapes + timeline.shapes(now, now)


def _own_mmas(run: Run, state: SmState, lane: Lane, window: Window) -> list[Bar]:
    """The MMAs of a lane's tile: those that it issues, or those whose scores it reads."""
    warps = np.unique(np.concatenate([run.spans["warp"][track.rows] for track in lane.tracks]))
    its = np.isin(run.spans["warp"][run.ops["span"]], warps)
    issued = run.ops[its & (run.ops["action"] == Action.MMA) & (run.ops["sm"] == state.sm)]
    bars = [Bar(start, end, TENSOR) for start, end in set(issued[["start", "free"]].tolist())]
    tiles = {
        held.name[1:]  # S1, P1 and O1 are of tile 1
        for part in state.parts
        for access, held in zip(part.accesses, state.held[part], strict=True)
        if part.space == Space.TMEM and access.action == Action.TMEM_LOAD and its[access.op]
    }
    products = state.products
    for start, end, product in zip(
        products.start.tolist(), products.end.tolist(), products.values, strict=True
    ):
        if product.into and product.into[1:] in tiles:
            bar = Bar(start, end, TENSOR, text="Q·Kᵀ" if product.into[0] == "S" else "P·V")
            if bars and (bars[-1].end, bars[-1].text) == (start, bar.text):  # P comes in parts
                bar = bar._replace(start=bars.pop().start)
            bars.append(bar)
    return [bar for bar in bars if bar.end > window.start and bar.start < window.end]
