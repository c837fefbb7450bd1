"""The two roofs and their ridge, batch size moving a GEMM along them, and real kernels below."""

from functools import partial
from typing import NamedTuple

import numpy as np

from warpsight.kernels.catalogue import CATALOGUE
from warpsight.scenes.figures.cards import summing_up
from warpsight.scenes.figures.charts import Axes, Scale, figure
from warpsight.scenes.figures.flow import tensor_core
from warpsight.scenes.figures.losses import losses
from warpsight.scenes.lettering import inside, percent
from warpsight.scenes.motion import drawn, faded, moved, part, staggered
from warpsight.scenes.script import Script
from warpsight.scenes.shapes import (
    COLOUR,
    INK,
    PANEL,
    PAPER,
    QUIET,
    RIGHT,
    RULE,
    SMALL,
    TENSOR,
    TMA,
    Area,
    Bars,
    Box,
    Line,
    Shape,
    between,
    dot,
    during,
    mix,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard
from warpsight.scenes.subject import Subject, is_finished_simulation
from warpsight.sim.analysis.stalls.roofline import RooflineModel, roofline
from warpsight.sim.analysis.wording import rounded
from warpsight.sim.gpu import GpuFile, load_gpu
from warpsight.sim.run import Run
from warpsight.sim.teaching.traffic import best_gemm

DTYPE, SIDE, BATCHES = "fp16", 4096, [2**power for power in range(13)]
# Those for the subject's architecture stand beside it.
OURS = ("gemm-step4", "gemm-step7", "gemm", "fa4", "hopper-gemm", "hopper-attention")
PLOT, ASIDE = Area(124, 132, 700, 424), Area(880, 108, RIGHT - 880, 504)
MEMORY, PIPE, CORE = Area(880, 108, 130, 70), Area(905, 178, 80, 270), Area(880, 448, 130, 126)
FIGURES = Area(1030, 130, RIGHT - 1030, 450).cells(3, 1)
LOWEST, HIGHEST = 0.7, 6000  # FLOPs a byte
PACKETS, PASSES = 6, 2  # in the pipe at once, and how often each goes through in a beat


def _towards(first: float, second: float, share: float) -> float:
    """Evenly along a logarithmic axis."""
    return float(first * (second / first) ** share)


def _speed(tflops: float) -> str:
    return rounded(tflops) if tflops >= 10 else f"{tflops:.2g}"


class Roof(NamedTuple):
    say: Script
    bandwidth: float  # TB/s
    peak: float  # TFLOP/s

    @property
    def ridge(self) -> float:
        return self.peak / self.bandwidth

    def limit(self, intensity: float) -> float:
        return min(intensity * self.bandwidth, self.peak)

    def share(self, found: RooflineModel) -> float:
        return found.tflops / self.limit(found.roofs[-1].intensity)

    def axes(self, lowest: float = LOWEST, slowest: float | None = None) -> Axes:
        up = Scale(self.say("tflops"), slowest or self.limit(lowest), 1.6 * self.peak, True)
        return Axes(PLOT, Scale(self.say("across"), lowest, HIGHEST, True), up)

    def lines(self, axes: Axes, until: float = HIGHEST) -> list[Shape]:
        lowest = max(axes.across.low, axes.up.low / self.bandwidth)
        shapes = axes.shapes()
        for start, end, colour in ((lowest, self.ridge, TMA), (self.ridge, HIGHEST, TENSOR)):
            if until > start:
                ends = (axes.at(x, self.limit(x)) for x in (start, min(end, until)))
                shapes.append(Line(tuple(ends), colour, 5))
        return shapes

    def machine(self, intensity: float, progress: float) -> list[Shape]:
        """Bytes stream to the tensor cores. Past the ridge, fewer are needed than could come."""
        stream = PIPE.width * min(self.ridge / intensity, 1) - 8
        packets = []
        for number in range(-1, PACKETS):
            top = (number + progress * PASSES * PACKETS % 1) / PACKETS
            packet = PIPE.part(0, max(top, 0), 1, min(max(top + 0.6 / PACKETS, 0), 1))
            packets.append(
                packet._replace(x=PIPE.centre[0] - max(stream, 3) / 2, width=max(stream, 3))
            )
        name = Area(CORE.x - 30, CORE.bottom + 4, CORE.width + 60, 32)
        return [
            Box(PIPE, mix(PAPER, TMA, 0.12), radius=0),
            Bars(tuple(packets), TMA),
            Box(MEMORY, PANEL, TMA),
            *inside(self.say("hbm"), MEMORY, 26, style="bold"),
            *tensor_core(self.say, CORE, round(self.limit(intensity) / self.peak, 2)),
            *inside(self.say("tensor_cores"), name, colour=TENSOR, style="bold"),
        ]

    def at(self, intensity: float, progress: float, until: float = HIGHEST) -> list[Shape]:
        """The chart and the machine, for a kernel that is as fast as this intensity allows."""
        axes, colour = self.axes(), TMA if intensity < self.ridge else TENSOR
        return [
            *self.lines(axes, until),
            dot(axes.at(intensity, self.limit(intensity)), 12, INK),
            *self.machine(intensity, progress),
            *figure(self.say("a_byte"), _speed(intensity), FIGURES[1]),
            *figure(self.say("at_most"), _speed(self.limit(intensity)), FIGURES[2], colour),
        ]


def _roof_of(say: Script, gpu: GpuFile) -> Roof:
    ideal = best_gemm(gpu, SIDE, SIDE, SIDE, DTYPE)
    return Roof(say, ideal.roofs[-1].bandwidth, ideal.peak_tflops)


def fits(run: Run) -> bool:
    found = roofline(run) if is_finished_simulation(run) else None
    return bool(found and run.gpu and found.tflops <= _roof_of(Script(), run.gpu).peak)


def storyboard(subject: Subject) -> Storyboard:
    run, say, found = subject.run, subject.say, roofline(subject.run)
    assert run.gpu and found
    roof = _roof_of(say, run.gpu)
    batches, crossing = _batches(run.gpu, roof)
    points = [
        say("point_ridge", ridge=round(roof.ridge)),
        say("point_reuse", batch=crossing),
        say("point_bound", share=percent(roof.share(found))),
    ]

    def climbing(progress: float) -> list[Shape]:
        return roof.at(_towards(1, HIGHEST, progress), 3 * progress)

    ending = summing_up(say, points, climbing, Source.of(run))
    return Storyboard([*_roofs(run.gpu, roof), batches, _kernels(subject, roof), ending])


def _roofs(gpu: GpuFile, roof: Roof) -> list[Chapter]:
    say, axes, used = (
        roof.say,
        roof.axes(),
        ("hbm_bandwidth", "tensor_rate", "sm_count", "clock_max"),
    )
    statuses = dict.fromkeys(gpu.parameters[name].status for name in used)
    marks = " + ".join(statuses) if set(statuses) <= {"measured", "published"} else "simulated"
    plain = Source(f"{marks} · {gpu.name}", say("dense", dtype=DTYPE))
    charted = plain._replace(caveat=say("logarithmic"))
    limits = [
        figure(say("delivers"), f"{roof.bandwidth:g} TB/s", Area(1050, 200, 480, 120), TMA),
        figure(say("can_do"), f"{roof.peak:,.0f} TFLOP/s", Area(1050, 450, 480, 120), TENSOR),
    ]
    middle = ASIDE._replace(x=460)

    def alone(shown: int, first: float, last: float, progress: float) -> list[Shape]:
        machine = roof.machine(roof.ridge * between(first, last, progress), progress)
        return moved(machine + [s for each in limits[:shown] for s in each], ASIDE, middle)

    def charting(progress: float) -> list[Shape]:
        machine = moved(
            roof.machine(1, progress), ASIDE, middle.towards(ASIDE, part(progress, 0, 0.4))
        )
        return machine + faded(axes.shapes(), during(progress, 0.4, 0.6))

    def climbing(first: float, last: float, progress: float) -> list[Shape]:
        intensity = _towards(first, last, progress)
        return roof.at(intensity, progress, until=intensity)

    def ridge(progress: float) -> list[Shape]:
        x, y = axes.at(roof.ridge, roof.peak)
        left, right = (
            Area(PLOT.x, 500, x - PLOT.x - 16, 40),
            Area(x + 12, 500, PLOT.right - x - 12, 40),
        )
        sides = inside(say("memory_bound"), left, colour=TMA, anchor="right")
        sides += inside(say("compute_bound"), right, colour=TENSOR, anchor="left")
        return [
            *roof.at(_towards(HIGHEST, roof.ridge, part(progress, 0, 0.5)), progress),
            *drawn(Line(((x, y), (x, PLOT.bottom)), INK), during(progress, 0.5, 0.8)),
            *faded(sides, during(progress, 0.7, 0.9)),
        ]

    peak, below = f"{roof.peak:,.0f}", 0.7 * roof.ridge
    opening = [
        Beat(say("question"), partial(alone, 0, 0.1, 0.3), plain, 5),
        Beat(
            say("bandwidth", rate=f"{roof.bandwidth:g}"),
            partial(alone, 1, 0.3, 0.3),
            plain,
            5,
            defines=("bandwidth",),
        ),
        Beat(say("peak", peak=peak), partial(alone, 2, 0.3, 1), plain, 5, defines=("FLOP",)),
    ]
    beats = [
        Beat(say("intensity"), charting, charted, 5, defines=("arithmetic intensity",)),
        Beat(say("slope"), partial(climbing, 1, below), charted, 8),
        Beat(say("flat"), partial(climbing, below, HIGHEST), charted, 7, defines=("roofline",)),
        Beat(say("ridge", ridge=round(roof.ridge)), ridge, charted, 6),
    ]
    return [Chapter(say("title"), opening), Chapter(say("two_roofs"), beats)]


def _batches(gpu: GpuFile, roof: Roof) -> tuple[Chapter, int]:
    """The chapter, and the first batch that passes the ridge."""
    say, axes = roof.say, roof.axes()
    reuse = [best_gemm(gpu, batch, SIDE, SIDE, DTYPE).roofs[-1].intensity for batch in BATCHES]
    crossing = next((n for n, x in enumerate(reuse) if x >= roof.ridge), len(reuse) - 1)

    def at(intensity: float, batch: int, progress: float) -> list[Shape]:
        return roof.at(intensity, progress) + figure(say("batch"), f"{batch:,}", FIGURES[0])

    def falling(progress: float) -> list[Shape]:
        intensity = _towards(roof.ridge, reuse[0], part(progress, 0, 0.6))
        return at(intensity, 1, progress) if progress >= 0.6 else roof.at(intensity, progress)

    def growing(first: int, last: int, progress: float) -> list[Shape]:
        batch = round(2 ** between(first, last, progress))
        intensity = float(np.interp(batch, BATCHES, reuse))
        passed = (dot(axes.at(x, roof.limit(x)), 5, INK) for x in reuse if x <= intensity)
        return [*at(intensity, batch, progress), *passed]

    source = Source(f"simulated · {gpu.name}", say("ideal", side=SIDE), say("moves_once"))
    beats = [
        Beat(say("one_row", share=percent(roof.limit(reuse[0]) / roof.peak)), falling, source, 5),
        Beat(say("more_rows", batch=BATCHES[crossing]), partial(growing, 0, crossing), source, 9),
        Beat(say("no_faster"), partial(growing, crossing, len(reuse) - 1), source, 4),
    ]
    return Chapter(say("batch_size"), beats), BATCHES[crossing]


def _kernels(subject: Subject, roof: Roof) -> Chapter:
    run, say = subject.run, subject.say
    assert run.gpu
    names = [n for n in OURS if n != run.kernel and load_gpu(CATALOGUE[n].gpu).arch == run.gpu.arch]
    runs = [run, *(subject.other(name).simulate() for name in names)]
    found = [(each, spot) for each in runs if (spot := roofline(each))]
    found.sort(key=lambda pair: -pair[1].tflops)
    spots = [(min(spot.roofs[-1].intensity, HIGHEST), spot.tflops) for _, spot in found]
    lowest = min(roof.ridge, *(x for x, _ in spots)) / 3
    slowest = min(roof.limit(lowest), *(y / 1.6 for _, y in spots))
    axes, rows = roof.axes(lowest, slowest), ASIDE.cells(len(found), 1)

    def zooming(progress: float) -> list[Shape]:
        low, slow = (
            _towards(LOWEST, lowest, progress),
            _towards(roof.limit(LOWEST), slowest, progress),
        )
        near = roof.axes(low, slow)
        return [*roof.lines(near), *(dot(near.at(x, roof.limit(x)), 9, INK) for x, _ in spots)]

    def dropping(progress: float) -> list[Shape]:
        shapes = roof.lines(axes)
        for number, ((each, spot), (x, y), row) in enumerate(zip(found, spots, rows, strict=True)):
            come, middle = staggered(progress, number, len(found), 0.4), row.centre[1]
            top, at = axes.at(x, roof.limit(x)), axes.at(x, _towards(roof.limit(x), y, come))
            leader = at, (PLOT.right, at[1]), (row.x - 24, middle), (row.x - 8, middle)
            about = say("reaches", speed=_speed(spot.tflops), share=percent(roof.share(spot)))
            words = [
                Line(leader, RULE, 1),
                *inside(
                    each.kernel,
                    Area(row.x, middle - 28, row.width, 30),
                    anchor="left",
                    style="bold",
                ),
                *inside(about, Area(row.x, middle + 2, row.width, 24), SMALL, QUIET, "left"),
            ]
            shapes += [
                *faded(words, min(3 * come, 1)),
                *drawn(Line((top, at), QUIET), 1),
                dot(at, 9, INK),
            ]
        return shapes

    lost = losses(run)
    x, y = next(at for (each, _), at in zip(found, spots, strict=True) if each is run)

    def explaining(progress: float) -> list[Shape]:
        """The kernel's whole time, as a bar that grows part by part."""
        bar, left = Area(PLOT.x + 20, PLOT.bottom - 50, PLOT.width - 40, 30), 0.0
        shapes = [
            *dropping(1),
            Box(Area(*axes.at(x, y), 0, 0).inset(-16), None, INK, 16),
            Box(bar.inset(-6), PAPER),
        ]
        for colour, share in {"tensor": 1 - sum(lost.values()), **lost}.items():
            right = min(left + share, progress)
            shapes += [Bars((bar.part(left, 0, right, 1),), COLOUR[colour])] * (right > left)
            left += share
        return shapes

    clock = run.gpu["clock_max"]

    def sagging(progress: float) -> list[Shape]:
        peak = roof.peak * between(1, (run.clock_mhz or clock) / clock, part(progress, 0, 0.5))
        line = Line((axes.at(peak / roof.bandwidth, peak), axes.at(HIGHEST, peak)), INK, 3)
        return dropping(1) + drawn(line, progress)

    colour, share = next(iter(lost.items()))
    every, own = Source(str(run.origin), say("default_sizes")), Source.of(run, say("bar_of_time"))
    right = sum(x >= roof.ridge for x, _ in spots)
    beats = [
        Beat(say("real_kernels", count=len(spots), right=right), zooming, every, 5),
        Beat(
            say("fall_short", low=_speed(spots[-1][1]), high=_speed(spots[0][1])),
            dropping,
            every,
            8,
            poster=True,
        ),
        Beat(
            say("why_short", loss=say(f"lost_{colour}"), share=percent(share)), explaining, own, 5
        ),
    ]
    if run.clock_mhz and run.clock_mhz < 0.99 * clock:
        beats.append(
            Beat(
                say("clock", actual=round(run.clock_mhz), highest=round(clock)),
                sagging,
                Source.of(run),
                4,
            )
        )
    return Chapter(say("our_kernels"), beats)
