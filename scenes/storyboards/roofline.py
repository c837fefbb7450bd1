"""The two roofs and their ridge, batch size moving a GEMM along them, and real kernels below."""

import math
from functools import partial
from typing import NamedTuple

from warpsight.kernels.catalogue import CATALOGUE
from warpsight.scenes.figures.cards import conclusion, question
from warpsight.scenes.figures.charts import Axes, Scale, figure
from warpsight.scenes.lettering import inside, percent
from warpsight.scenes.shapes import (
    INK,
    QUIET,
    RIGHT,
    RULE,
    SMALL,
    TENSOR,
    TMA,
    Area,
    Label,
    Line,
    Shape,
    between,
    dot,
    eased,
)
from warpsight.scenes.storyboard import Beat, Chapter, Source, Storyboard, still
from warpsight.scenes.subject import Subject, is_finished_simulation
from warpsight.sim.analysis.reports.verdict import verdict
from warpsight.sim.analysis.stalls.diagnosis import diagnose
from warpsight.sim.analysis.stalls.roofline import RooflineModel, roofline
from warpsight.sim.gpu import GpuFile, load_gpu
from warpsight.sim.run import Run
from warpsight.sim.teaching.traffic import best_gemm

DTYPE, SIDE, BATCHES = "fp16", 4096, [2**power for power in range(13)]
# Those for the subject's architecture stand beside it.
OURS = ("gemm-step4", "gemm-step7", "gemm", "fa4", "hopper-gemm", "hopper-attention")
PLOT, ASIDE = Area(124, 132, 730, 424), Area(910, 132, RIGHT - 910, 424)
LOWEST, HIGHEST = 0.7, 6000  # FLOPs a byte


class RoofPlot(NamedTuple):
    bandwidth: float  # TB/s
    peak: float  # TFLOP/s

    @property
    def ridge(self) -> float:
        return self.peak / self.bandwidth

    def limit(self, intensity: float) -> float:
        return min(intensity * self.bandwidth, self.peak)

    def axes(self, lowest: float = LOWEST, slowest: float | None = None) -> Axes:
        across = Scale("FLOPs for each byte of HBM traffic", lowest, HIGHEST, True)
        return Axes(
            PLOT, across, Scale("TFLOP/s", slowest or self.limit(lowest), 1.6 * self.peak, True)
        )

    def lines(self, axes: Axes, progress: float = 2) -> list[Shape]:
        """The slope is drawn as `progress` goes to 1, and the flat roof as it goes on to 2."""
        lowest = max(axes.across.low, axes.up.low / self.bandwidth)
        corners = [axes.at(x, self.limit(x)) for x in (lowest, self.ridge, HIGHEST)]
        shapes = axes.shapes()
        for number, colour in enumerate((TMA, TENSOR)[: math.ceil(progress)]):
            (x0, y0), (x1, y1), share = *corners[number : number + 2], min(progress - number, 1)
            end = between(x0, x1, share), between(y0, y1, share)
            shapes.append(Line(((x0, y0), end), colour, 5))
        return shapes


def _roof_of(gpu: GpuFile) -> RoofPlot:
    ideal = best_gemm(gpu, SIDE, SIDE, SIDE, DTYPE)
    return RoofPlot(ideal.roofs[-1].bandwidth, ideal.peak_tflops)


def fits(run: Run) -> bool:
    found = roofline(run) if is_finished_simulation(run) else None
    is_known = found is not None and not found.is_estimate
    return bool(found and is_known and run.gpu and found.tflops <= _roof_of(run.gpu).peak)


def storyboard(subject: Subject) -> Storyboard:
    run = subject.run
    assert run.gpu
    roof, found = _roof_of(run.gpu), roofline(run)
    assert found
    batches, crossing = _batches(run.gpu, roof)
    points = [
        f"Below {roof.ridge:,.0f} FLOPs a byte, HBM is the limit. Above, the tensor cores are.",
        f"Reuse moves a kernel to the right. Here a batch of {crossing:,} passes the ridge.",
        f"The roof is only a bound. This kernel reaches {percent(_of_roof(roof, found))} of it.",
    ]
    asked, source = "How fast could a kernel possibly go, and what sets that limit?", Source.of(run)
    chapters = [_roofs(run.gpu, roof), batches, _kernels(subject, roof)]
    return Storyboard(
        [question("The roofline", asked, source), *chapters, conclusion(points, source)]
    )


def _speed(tflops: float) -> str:
    return f"{tflops:,.0f}" if tflops >= 10 else f"{tflops:.2g}"


def _of_roof(roof: RoofPlot, found: RooflineModel) -> float:
    return found.tflops / roof.limit(found.roofs[-1].intensity)


def _roofs(gpu: GpuFile, roof: RoofPlot) -> Chapter:
    used = ("hbm_bandwidth", "tensor_rate", "sm_count", "clock_max")
    statuses = dict.fromkeys(gpu.parameters[name].status for name in used)
    marks = " and ".join(statuses) if set(statuses) <= {"measured", "published"} else "simulated"
    source = Source(
        f"{marks} · {gpu.name}", f"Dense {DTYPE}, at the highest clock", "Both axes are logarithmic"
    )
    axes, cells = roof.axes(), ASIDE.cells(3, 1)
    figures = [
        figure("HBM bandwidth", f"{roof.bandwidth:g} TB/s", cells[0], TMA),
        figure("Tensor cores' peak", f"{roof.peak:,.0f} TFLOP/s", cells[1], TENSOR),
        figure("The ridge, FLOPs a byte", f"{roof.ridge:,.0f}", cells[2]),
    ]

    def picture(number: int, progress: float) -> list[Shape]:
        shown = [shape for each in figures[: number + 1] for shape in each]
        return roof.lines(axes, min(number + eased(progress), 2)) + shown

    x, y = axes.at(roof.ridge, roof.peak)
    ridge: list[Shape] = [Line(((x, y), (x, PLOT.bottom)), INK), dot((x, y), 8, INK)]
    ridge += [
        Label("memory-bound", x - 16, PLOT.bottom - 30, colour=TMA, anchor="right"),
        Label("compute-bound", x + 16, PLOT.bottom - 30, colour=TENSOR),
    ]
    captions = (
        f"HBM delivers {roof.bandwidth:g} TB/s. The more a kernel computes with each byte, the "
        "faster that lets it run.",
        f"But the tensor cores stop at {roof.peak:,.0f} TFLOP/s, however few bytes they need.",
        f"The two roofs meet at the ridge: {roof.ridge:,.0f} FLOPs for each byte.",
    )
    beats = [Beat(captions[n], partial(picture, n), source, motion=3) for n in (0, 1)]
    return Chapter(
        "Two roofs", [*beats, Beat(captions[2], still(picture(2, 1) + ridge), source, study=1)]
    )


def _batches(gpu: GpuFile, roof: RoofPlot) -> tuple[Chapter, int]:
    """The chapter, and the first batch that passes the ridge."""
    axes, cells = roof.axes(), ASIDE.cells(3, 1)
    reuse = [best_gemm(gpu, batch, SIDE, SIDE, DTYPE).roofs[-1].intensity for batch in BATCHES]
    crossing = next((n for n, x in enumerate(reuse) if x >= roof.ridge), len(reuse) - 1)

    def picture(first: int, last: int, progress: float) -> list[Shape]:
        position = between(first, last, progress)
        now, after = int(position), min(int(position) + 1, last)
        x = reuse[now] * (reuse[after] / reuse[now]) ** eased(position % 1)
        now, colour = round(position), TMA if x < roof.ridge else TENSOR
        passed = (each for each in reuse if each <= x)
        return [
            *roof.lines(axes),
            *(dot(axes.at(each, roof.limit(each)), 5, INK) for each in passed),
            dot(axes.at(x, roof.limit(x)), 12, INK),
            *figure("Batch", f"{BATCHES[now]:,}", cells[0]),
            *figure("FLOPs a byte", f"{reuse[now]:,.0f}", cells[1]),
            *figure("TFLOP/s, at most", f"{roof.limit(reuse[now]):,.0f}", cells[2], colour),
        ]

    source = Source(
        f"simulated · {gpu.name}",
        f"An ideal GEMM: a batch of rows times {SIDE} × {SIDE} weights",
        "Each element moves once",
    )
    captions = (
        f"With a batch of one row, each weight is used once. That allows "
        f"{percent(roof.limit(reuse[0]) / roof.peak)} of the peak.",
        f"A larger batch uses the same weights more often. By {BATCHES[crossing]:,} rows, it has "
        "passed the ridge.",
        "From there on, more rows bring more work, but no more speed.",
    )
    beats = [
        Beat(captions[0], partial(picture, 0, 0), source),
        Beat(captions[1], partial(picture, 0, crossing), source, motion=9),
        Beat(captions[2], partial(picture, crossing, len(reuse) - 1), source, motion=3),
    ]
    return Chapter("Batch size", beats), BATCHES[crossing]


def _kernels(subject: Subject, roof: RoofPlot) -> Chapter:
    run = subject.run
    assert run.gpu
    names = [n for n in OURS if n != run.kernel and load_gpu(CATALOGUE[n].gpu).arch == run.gpu.arch]
    runs = [run, *(subject.other(name).simulate() for name in names)]
    found = [(each, spot) for each in runs if (spot := roofline(each))]
    found.sort(key=lambda pair: -pair[1].tflops)
    spots = [(min(spot.roofs[-1].intensity, HIGHEST), spot.tflops) for _, spot in found]
    lowest = min(roof.ridge, *(x for x, _ in spots)) / 3
    axes = roof.axes(lowest, min(roof.limit(lowest), *(y / 1.6 for _, y in spots)))
    rows = Area(ASIDE.x + 10, ASIDE.y, ASIDE.width - 10, ASIDE.height).cells(len(found), 1)

    def picture(lit: Run | None) -> list[Shape]:
        shapes = roof.lines(axes)
        for (each, spot), at, row in zip(found, spots, rows, strict=True):
            (x, y), middle, ink = axes.at(*at), row.centre[1], INK if lit in (None, each) else QUIET
            leader = (x, y), (PLOT.right, y), (row.x - 24, middle), (row.x - 8, middle)
            about = f"{_speed(spot.tflops)} TFLOP/s, {percent(_of_roof(roof, spot))} of the roof"
            shapes += [
                Line(leader, QUIET if ink == INK else RULE, 1),
                dot((x, y), 11 if each is lit else 7, ink),
                *inside(
                    each.kernel, Area(row.x, middle - 28, row.width, 30), 22, ink, "left", "bold"
                ),
                *inside(about, Area(row.x, middle + 2, row.width, 24), SMALL, ink, "left"),
            ]
        return shapes

    right = sum(x >= roof.ridge for x, _ in spots)
    count = f"All {right}" if right == len(spots) else f"Of these {len(spots)}, {right}"
    clock = run.gpu["clock_max"]
    captions = (
        f"Now real kernels, in a closer view. {count} lie to the right of the ridge.",
        f"They run at {_speed(spots[-1][1])} to {_speed(spots[0][1])} TFLOP/s. The roof says "
        "what is possible, and not why a kernel falls short.",
        f"For that, follow its stalls. {verdict(run, diagnose(run))[0]}",
        f"Also, its clock falls to {run.clock_mhz:,.0f} MHz under load, and the roof assumes "
        f"{clock:,.0f}.",
    )
    every = Source(str(run.origin), "The other kernels have their default sizes")
    beats = [
        Beat(captions[0], still(picture(None)), every, study=2),
        Beat(captions[1], still(picture(None)), every, poster=True),
        Beat(captions[2], still(picture(run)), Source.of(run)),
    ]
    if (run.clock_mhz or clock) < 0.99 * clock:
        beats.append(Beat(captions[3], still(picture(run)), Source.of(run)))
    return Chapter("Our kernels", beats)
