"""The roofline, with batch size and precision moving a GEMM along it."""

import math

from warpsight.sim.analysis.stalls.roofline import RooflineModel, roofline
from warpsight.sim.analysis.wording import rounded
from warpsight.sim.gpu import load_gpu
from warpsight.sim.run import Run
from warpsight.sim.teaching.traffic import BATCHES, PRECISIONS, WEIGHTS, best_gemm
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import (
    Control,
    Ending,
    Example,
    Figures,
    Lesson,
    Picture,
    numbers,
    time_of,
)

INTENSITIES, SPEEDS = (10, 10_000), (50, 10_000)  # the ends of the axes
LEFT, WIDE, TOP, TALL = 70, 872, 32, 204
INTENSITY, SPEED, LIMIT = "FLOPs for each byte of HBM", "TFLOP/s", "The roof above it is"


def _best(batch: int, dtype: str) -> RooflineModel:
    return best_gemm(load_gpu("b200"), batch, *WEIGHTS, dtype, "fp16")


def _place(intensity: float, speed: float) -> tuple[float, float]:
    def share(value: float, ends: tuple[int, int]) -> float:
        return math.log(value / ends[0]) / math.log(ends[1] / ends[0])

    return LEFT + WIDE * share(intensity, INTENSITIES), TOP + TALL * (1 - share(speed, SPEEDS))


def _on_roof(model: RooflineModel) -> tuple[float, float]:
    hbm = model.roofs[-1]
    return hbm.intensity, min(hbm.limit_tflops, model.peak_tflops)


def _figures(model: RooflineModel, speed: float) -> Figures:
    hbm = model.roofs[-1]
    return {
        INTENSITY: f"{hbm.intensity:,.0f}",
        SPEED: rounded(speed),
        LIMIT: "HBM's" if hbm.limit_tflops < model.peak_tflops else "the tensor cores'",
    }


def picture(batch: int, dtype: str) -> Picture:
    best = _best(batch, dtype)
    ridge = best.peak_tflops / best.roofs[-1].bandwidth
    figures = {**_figures(best, _on_roof(best)[1]), "The roofs meet at": f"{ridge:,.0f}"}
    return Picture(_draw(batch, dtype), figures)


def _draw(batch: int, dtype: str) -> Drawing:
    drawing, best = Drawing("The best speed for each number of FLOPs a byte"), _best(batch, dtype)
    peak, bandwidth = best.peak_tflops, best.roofs[-1].bandwidth
    drawing.text(18, 16, f"The most TFLOP/s that a B200 can reach in {dtype}", "strong")
    drawing.key(610, 16, "tma", f"HBM: {bandwidth:g} TB/s")
    drawing.key(740, 16, "tensor", f"tensor cores: {peak:,.0f} TFLOP/s")
    for tick in (10, 100, 1000, 10_000):
        x, y = _place(tick, tick)
        drawing.box(x, TOP, 1, TALL, "faint")
        drawing.text(x, 250, f"{tick:,}", "quiet", "middle" if tick < INTENSITIES[1] else "end")
        if tick > SPEEDS[0]:
            drawing.box(LEFT, y, WIDE, 1, "faint")
            drawing.text(LEFT - 8, y + 4, f"{tick:,}", "quiet", "end")
    drawing.text(LEFT + WIDE / 2, 256, INTENSITY, "", "middle")
    ridge = _place(peak / bandwidth, peak)
    drawing.stroke(*_place(INTENSITIES[0], INTENSITIES[0] * bandwidth), *ridge, "tma")
    drawing.stroke(*ridge, *_place(INTENSITIES[1], peak), "tensor")
    for rows in BATCHES:
        model = _best(rows, dtype)
        x, y = _place(*_on_roof(model))
        drawing.dot(x, y, 9 if rows == batch else 4, "tma" if x < ridge[0] else "tensor")
        label = f"batch {rows:,}" if rows == batch else f"{rows:,}"
        drawing.text(x, y - 19, label, "strong" if rows == batch else "quiet", "middle")
    return drawing


def ending(batch: int, dtype: str) -> Ending:
    def example(rows: int) -> Example:
        return Example(f"batch {rows:,}, {dtype}", "lesson-batch", {"batch": rows, "dtype": dtype})

    def draw(run: Run) -> Drawing:
        drawing, model = _draw(batch, dtype), roofline(run)
        assert model
        x, y = _place(model.roofs[-1].intensity, model.tflops)
        drawing.dot(x, y, 7, "compute")
        drawing.text(x + 13, y + 6, "this run, simulated", "strong")
        return drawing

    figures = picture(batch, dtype).figures
    return Ending(
        example(batch),
        example(min(BATCHES) if batch > 128 else 1024),
        "A roof is a limit, and a run stays under it. This one takes time to start and to end, and "
        "the GPU lowers its clock while the tensor cores are busy. It also moves more bytes than "
        "the least: its stores fill only half of each sector, and L2 drops tiles that are needed "
        "again. Try batches from 16 to 256: the time hardly grows.",
        _evidence,
        {name: figures[name] for name in (INTENSITY, SPEED, LIMIT)},
        draw,
    )


def _evidence(run: Run) -> Figures:
    model = roofline(run)
    assert model
    return {**_figures(model, model.tflops), **time_of(run)}


LESSON = Lesson(
    name="Roofline",
    title="The work for each byte decides the limit",
    text=(
        "One addition or multiplication is a *FLOP*, and a TFLOP/s is 10¹² of them a second. The "
        "FLOPs that a kernel does for each byte that it moves are its *arithmetic intensity*. If "
        "that is low, HBM cannot feed the tensor cores. If it is high, they are the limit. The "
        "chart of these two limits is the *roofline*.",
        f"A layer of a language model multiplies a batch of rows by a matrix of weights, here "
        f"{WEIGHTS[0]:,} × {WEIGHTS[1]:,}. The weights must be read whatever the batch, so more "
        "rows get more work from the same bytes. Numbers of 8 bits (fp8) halve the bytes, and the "
        "tensor cores multiply them twice as fast.",
    ),
    exercise="Raise the batch until the point reaches the flat roof. Up to there, extra rows are "
    "nearly free. Then switch to fp8, and see what happens to the speed on either side of the "
    "corner.",
    answer="The point reaches the flat roof between 256 and 512 rows. Before that, the time goes "
    "into reading the weights, however few rows use them. fp8 about doubles the speed on both "
    "sides: on the slope because the bytes halve, and on the flat because the tensor cores are "
    "twice as fast.",
    simplified="each element moves once, and the clock is at its highest. The peaks are for dense "
    "matrices: data sheets often give twice as much, for sparse ones.",
    watch="With a small batch, the loads never stop and the tensor core's green bars are far "
    "apart. With a large one, the bars join up.",
    controls=(
        Control("batch", "Rows in the batch", numbers(BATCHES), 32, True),
        Control("dtype", "The inputs are", {each: each for each in PRECISIONS}, "fp16"),
    ),
    picture=picture,
    ending=ending,
)
