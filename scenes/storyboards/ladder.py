"""The nine GEMM steps: each idea drawn on one sketch of the kernel, beside what it gains."""

from functools import partial
from typing import NamedTuple

from warpsight.kernels.blackwell import ENTRIES
from warpsight.kernels.blackwell.sizes import TILE_M
from warpsight.scenes.figures.cards import summing_up
from warpsight.scenes.figures.design import SIDE, Design, sketch
from warpsight.scenes.figures.playback import Window, busy_share, typical_window
from warpsight.scenes.figures.timeline import Timeline, tensor_strip
from warpsight.scenes.lettering import inside, percent, width_of
from warpsight.scenes.motion import part
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    INK,
    LEFT,
    PANEL,
    PAPER,
    QUIET,
    RIGHT,
    SMALL,
    TENSOR,
    Area,
    Bars,
    Label,
    Shape,
    between,
    mix,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard
from warpsight.scenes.subject import Subject, is_finished_simulation, leading_sm
from warpsight.sim.analysis.state.sm import sm_state
from warpsight.sim.analysis.wording import three_digits
from warpsight.sim.errors import InputError
from warpsight.sim.launch import Param
from warpsight.sim.run import Run
from warpsight.sim.teaching.ladder_steps import CHANGES, Variant

WHOLE_PROBLEM = [entry.name for entry in ENTRIES if "tile_n" in entry.defaults]  # others do a tile
# For each of a step's CHANGES, the key of its caption and what it does to the sketch.
IDEAS: dict[int, dict[str, dict[str, float]]] = {
    1: {"one_tile": {}},
    2: {"loop": {"k": SIDE / 2}},
    3: {"longer": {"k": SIDE}, "grid": {"grid": 1}},
    4: {"tma_loads": {"tma_loads": 1}, "tma_stores": {"tma_stores": 1}},
    5: {"ring": {"stages": 2}},
    6: {"grouped": {"grouped": 1}, "persistent": {"persistent": 1}},
    7: {"roles": {"roles": 1}},
    8: {"pair": {"pair": 1}, "deeper": {"stages": 4}, "wider": {"wide": 1}},
    9: {"consumers": {"consumers": 2}},
}
CHAPTERS = {"first_steps": (1, 2, 3), "loading_ahead": (4, 5, 6), "sharing": (7, 8, 9)}
CYCLES_SHOWN, NOTICEABLE = 8000, 0.02
TABLE, BELOW = Area(846, 130, RIGHT - 846, 486), Area(LEFT - 40, 544, 792, 72)
SHADES = mix(PAPER, TENSOR, 0.35), TENSOR, mix(TENSOR, INK, 0.55)  # kept, and gained in turn


class Rung(NamedTuple):
    """A kernel with one change more than the one before it."""

    step: int
    idea: str
    design: Design
    time_us: float
    tflops: float
    use: float  # of all the tensor cores
    gain: float
    timeline: Timeline
    source: Source


def fits(run: Run) -> bool:
    sized = run.params.keys() >= set("MNK")
    return is_finished_simulation(run) and run.kernel in WHOLE_PROBLEM and sized


def storyboard(subject: Subject) -> Storyboard:
    """The subject gives the problem's size and the GPU. Each step keeps its own tile and ring."""
    say, rungs = subject.say, _rungs(subject)
    assert subject.run.gpu
    sms = subject.run.gpu.whole("sm_count")
    picture = partial(_picture, say, rungs, sms)
    slow, fast = next(rung for rung in rungs if rung.design.grid), rungs[-1]
    source = Source(
        str(subject.run.origin), f"{ENTRIES[0].name} – {ENTRIES[-1].name}", say("a_sketch")
    )

    def preview(progress: float) -> list[Shape]:
        design = slow.design.towards(fast.design, part(progress, 0.2, 0.9))
        return sketch(say, design, sms, progress) + _table(say, rungs, 0, 0)

    asked = say("question", slow=percent(slow.use), fast=percent(fast.use))
    chapters = [Chapter(say("title"), [Beat(asked, preview, source, 8)])]
    for title, steps in CHAPTERS.items():
        beats = [
            Beat(
                _caption(say, rung),
                partial(picture, number),
                rung.source,
                9,
                poster=rung.idea == "wider",
            )
            for number, rung in enumerate(rungs)
            if rung.step in steps
        ]
        chapters.append(Chapter(say(title), beats))
    best = max(rungs[rungs.index(slow) + 1 :], key=lambda rung: rung.gain)
    points = [
        say(
            "point_time", slow=three_digits(slow.time_us or 0), fast=three_digits(fast.time_us or 0)
        ),
        say("point_same", slow=percent(slow.use), fast=percent(fast.use)),
        say("point_best", idea=say(f"idea_{best.idea}"), step=best.step, gain=f"{best.gain:.2f}"),
    ]

    def finished(progress: float) -> list[Shape]:
        return sketch(say, fast.design, sms, 3 * progress % 1) + _table(
            say, rungs, len(rungs) - 1, 1
        )

    return Storyboard([*chapters, summing_up(say, points, finished, source)])


def _sized(variant: Variant, size: dict[str, Param]) -> dict[str, Param]:
    """The parameters of a variant, for the subject's problem in place of the usual one."""
    params = dict(variant.params)
    if variant.kernel not in WHOLE_PROBLEM:
        return params | ({"K": size["K"]} if "K" in params else {})
    if "ctas" in params:  # one for each tile, so that none is persistent
        params["ctas"] = int(str(size["M"])) * int(str(size["N"])) // TILE_M**2
    return params | size


def _rungs(subject: Subject) -> list[Rung]:
    say, size = subject.say, {name: subject.run.params[name] for name in "MNK"}
    variants = [Variant(1), *(change.in_turn for own in CHANGES.values() for change in own)]
    for variant in variants:
        try:
            ENTRIES[variant.step - 1].complete(_sized(variant, size))  # before any is built
        except InputError as error:
            raise InputError(
                f"ladder runs every step, and {variant.kernel} refuses: {error}"
            ) from error
    rungs, design = list[Rung](), Design()
    ideas = [(step, *each) for step, own in IDEAS.items() for each in own.items()]
    for variant, (step, idea, change) in zip(variants, ideas, strict=True):
        run = subject.other(variant.kernel, **_sized(variant, size)).simulate()
        if not (is_finished_simulation(run) and run.time_us and run.tflops):
            raise InputError(f"ladder runs every step, and {variant.kernel} fails on this GPU.")
        state = sm_state(run, leading_sm(run))
        start = typical_window(state, CYCLES_SHOWN).start
        window = Window(start, min(start + CYCLES_SHOWN, run.cycles or 0))
        strip = tensor_strip(run, state.sm, window, say("tensor_core"))
        timeline = Timeline([strip], window, BELOW, start, say("cycles"))
        design = design._replace(**change, busy=max(busy_share(state, window), 0.05))
        gain = run.tflops / rungs[-1].tflops if rungs else 1
        figures = run.time_us, run.tflops, run.tensor_utilization or 0, gain
        rungs.append(Rung(step, idea, design, *figures, timeline, Source.of(run, say("a_sketch"))))
    return rungs


def _factor(gain: float) -> str:
    return f"{gain:,.2f}" if gain < 10 else f"{gain:,.0f}"


def _caption(say: Script, rung: Rung) -> str:
    if rung.idea == "one_tile":
        return say("one_tile")
    result = say("no_gain") if rung.gain < 1 + NOTICEABLE else say("gain", gain=_factor(rung.gain))
    return say(rung.idea, step=rung.step, result=result)


def _picture(say: Script, rungs: list[Rung], sms: int, number: int, progress: float) -> list[Shape]:
    before, rung = rungs[max(number - 1, 0)], rungs[number]
    return [
        *sketch(say, before.design.towards(rung.design, part(progress, 0.05, 0.35)), sms, progress),
        *_table(say, rungs, number, part(progress, 0.55, 0.95)),
        *rung.timeline.shapes(between(*rung.timeline.window, progress)),
    ]


def _table(say: Script, rungs: list[Rung], current: int, grown: float) -> list[Shape]:
    """A bar of speed for each step: what the step before had, and then a piece for each change."""
    fastest = max(rung.tflops for rung in rungs)
    shapes = inside(say("speed"), Area(TABLE.x, 98, TABLE.width, 28), SMALL, QUIET, "left")
    for step, row in zip(IDEAS, TABLE.cells(len(IDEAS), 1), strict=True):
        bar, ink = (
            Area(row.x, row.y + 26, row.width, 20),
            INK if step == rungs[current].step else QUIET,
        )
        own = [n for n, rung in enumerate(rungs) if rung.step == step and n <= current]
        shapes.append(Bars((bar,), PANEL))
        for place, n in enumerate(own):
            before = rungs[n - 1].tflops / fastest if n else 0
            reached = between(before, rungs[n].tflops / fastest, grown if n == current else 1)
            shapes += [Bars((bar.part(0, 0, min(before, reached), 1),), SHADES[0])] * (not place)
            gained = Bars((bar.part(before, 0, reached, 1),), SHADES[1 + place % 2])
            shapes += [gained] * (reached > before)
        gains = " ".join(
            f"×{_factor(rungs[n].gain)}" for n in own if n and (n < current or grown > 0)
        )
        name = Area(row.x, row.y, row.width - width_of(gains, SMALL, "bold") - 8, 26)
        shapes += inside(say(f"step_{step}"), name, SMALL, ink, "left")
        shapes.append(Label(gains, row.right, row.y + 13, SMALL, ink, "right", "bold"))
    return shapes
