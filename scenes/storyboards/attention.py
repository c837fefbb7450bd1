"""The N × N traffic that FlashAttention avoids, a kernel's roles, and two tiles that take turns."""

from collections import Counter
from functools import partial

import numpy as np

from warpsight.scenes.figures.cards import conclusion, question
from warpsight.scenes.figures.playback import Window, covered, stage_time, typical_window
from warpsight.scenes.figures.timeline import (
    TENSOR_CORE,
    Bar,
    Strip,
    Timeline,
    arithmetic,
    arithmetic_share,
    coarse_colour,
    lanes_of,
    role_strip,
    spans_of,
    strip_of,
)
from warpsight.scenes.lettering import inside, percent
from warpsight.scenes.shapes import (
    COMPUTE,
    INK,
    LEFT,
    PANEL,
    QUIET,
    RIGHT,
    RULE,
    SYNC,
    TENSOR,
    TMA,
    TMEM,
    Area,
    Box,
    Shape,
    between,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard, still
from warpsight.scenes.storyboards.attention_traffic import traffic_chapters
from warpsight.scenes.subject import Subject, attention_length, leading_sm
from warpsight.sim.analysis.state.sm import SmState, sm_state
from warpsight.sim.analysis.time_use import IDLE
from warpsight.sim.analysis.timeline import Lane, role_name
from warpsight.sim.analysis.wording import counted, listed
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Space

STAGES_SHOWN, MAX_ROLES, MAX_WARPS = 6, 7, 12
ALIKE = 0.6  # of the most arithmetic that a role has, from which another counts as softmax too
# What a role is for, told from what its warps do. Arithmetic is told from how much of it there is.
DUTIES = {
    Action.BRANCH_SKIPPED: ("rescales O", TMEM),
    Action.BRANCH_TAKEN: ("rescales O", TMEM),
    Action.MMA: ("issues MMAs", TENSOR),
    Action.TMA_LOAD: ("loads Q, K and V", TMA),
    Action.TMA_STORE: ("stores O", TMA),
}


def fits(run: Run) -> bool:
    return attention_length(run) is not None and bool(run.traffic)


def storyboard(subject: Subject) -> Storyboard:
    run, source = subject.run, Source.of(subject.run)
    state = sm_state(run, leading_sm(run))
    roles = [lane for lane in lanes_of(run, state.sm).values() if lane.table == "spans"]
    sums = {lane.name: arithmetic_share(run, lane) for lane in roles}
    softmax = [lane for lane in roles if sums[lane.name] >= ALIKE * max(sums.values())][:2]
    turns, hidden = _turns(run, state, softmax)
    asked = "Attention compares every query with every key. Must all those scores go to memory?"
    points = [
        "FlashAttention keeps S and P on the SM. Its traffic is smaller, but still grows as N².",
        "Each warp keeps to its role, so copies, MMAs and softmax run at the same time.",
        f"Softmax is free while MMAs run beside it. Here they hide {percent(hidden)} of it.",
    ]
    chapters = [*traffic_chapters(run), _roles(run, state, softmax), turns]
    return Storyboard([question("Attention", asked, source), *chapters, conclusion(points, source)])


def _roles(run: Run, state: SmState, softmax: list[Lane]) -> Chapter:
    counts = Counter(run.warps["role"][run.warps["cta"] == state.ctas[0]].tolist())
    heavy = {int(run.warps["role"][spans_of(run, lane)["warp"][0]]) for lane in softmax}
    role_of_span = run.warps["role"][run.spans["warp"]]
    rows = []
    for role, warps in list(counts.items())[:MAX_ROLES]:
        does = set(run.spans["action"][role_of_span == role].tolist())
        duties = dict([("takes the softmax of S", COMPUTE)] * (role in heavy))
        duties |= dict(duty for action, duty in DUTIES.items() if action in does)
        rows.append((role_name(run, role), warps, duties, role in heavy))

    def picture(lit: bool | None) -> list[Shape]:
        shapes: list[Shape] = []
        whole = Area(LEFT, 108, RIGHT - LEFT, min(84 * len(rows), 504))
        for (name, warps, duties, is_heavy), row in zip(
            rows, whole.cells(len(rows), 1, 8), strict=True
        ):
            colour = next(iter(duties.values()), RULE if name == IDLE else SYNC)
            shapes.append(Box(row, PANEL, INK if duties and lit == is_heavy else None))
            shapes += inside(name, row.part(0.02, 0, 0.19, 1), 26, anchor="left", style="bold")
            squares = Area(row.x + 230, row.centre[1] - 16, 38 * MAX_WARPS - 6, 32)
            shapes += [
                Box(cell, colour, radius=4) for cell in squares.cells(1, MAX_WARPS, 6)[:warps]
            ]
            does = listed(duties) if duties else "nothing" if name == IDLE else "other work"
            shapes += inside(
                does, row.part(0.59, 0, 0.99, 1), colour=INK if duties else QUIET, anchor="left"
            )
        return shapes

    total, busiest = sum(counts.values()), sum(counts[role] for role in heavy)
    source = Source.of(run, "A square is a warp")
    first = (
        f"This kernel's CTA has {counted(total, 'warp')}, in roles that each run their own code."
    )
    second = f"Softmax is arithmetic on the CUDA cores, and it takes {busiest} of those warps."
    beats = [
        Beat(first, still(picture(None)), source, study=2),
        Beat(second, still(picture(True)), source),
    ]
    return Chapter("Roles", beats)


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


def _turns(run: Run, state: SmState, softmax: list[Lane]) -> tuple[Chapter, float]:
    """The chapter, and the share of softmax's time in which the tensor core works."""
    window = typical_window(state, STAGES_SHOWN * stage_time(state))
    strips: list[Strip] = []
    for number, lane in enumerate(softmax):
        strips.append(Strip(f"Tile {number}: MMAs", _own_mmas(run, state, lane, window), True))
        strips.append(
            role_strip(run, lane, window, coarse_colour)._replace(name=f"Tile {number}: softmax")
        )
    strips.append(strip_of(run, lanes_of(run, state.sm)[TENSOR_CORE], window))

    def picture(done: int, growing: int, progress: float) -> list[Shape]:
        until = between(*window, progress)
        cut = [
            [b._replace(end=min(b.end, until)) for b in s.bars if b.start < until] for s in strips
        ]
        shown = [*strips[:done], *(strips[n]._replace(bars=cut[n]) for n in range(done, growing))]
        shown += [Strip("", [])] * (len(strips) - growing)
        return Timeline(shown, window, Area(LEFT, 124, RIGHT - LEFT, 486)).shapes()

    spans = arithmetic(np.concatenate([spans_of(run, lane) for lane in softmax]))
    first, last = (
        covered(state.products.start, state.products.end, spans[e]) for e in ("start", "end")
    )
    hidden = float((last - first).sum() / max((spans["end"] - spans["start"]).sum(), 1))
    captions = [
        "Follow one tile of queries. Its P·V cannot start until softmax has turned S into P.",
        "So the SM holds a second tile. While one is in softmax, the other has the tensor core.",
    ][: len(softmax)]
    source = Source.of(run, "A typical stretch of one SM")
    beats = [
        Beat(c, partial(picture, 2 * n, 2 * n + 2), source, 6, 1) for n, c in enumerate(captions)
    ]
    together = (
        f"On this SM, the tensor core works through {percent(hidden)} of softmax's arithmetic."
    )
    beats.append(
        Beat(together, partial(picture, len(strips) - 1, len(strips)), source, 3, 1, poster=True)
    )
    return Chapter("Two tiles in turn" if len(softmax) > 1 else "Softmax and MMAs", beats), hidden
