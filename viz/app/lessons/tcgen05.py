"""The tensor core, and the memory that holds its sums."""

from warpsight.sim.gpu import load_gpu
from warpsight.sim.run import Run
from warpsight.sim.teaching.evidence import tensor_cycles, tmem_columns_written
from warpsight.sim.teaching.pipeline import MMA_K, TILE_K, TILE_M, step_cycles
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import (
    Control,
    Ending,
    Example,
    Figures,
    Lesson,
    Picture,
    numbers,
)

WIDTHS, DEPTHS = (64, 128, 256), (64, 128, 256, 512)
COLUMNS, CYCLES = "TMEM columns used", "Cycles of the tensor core"
TMEM_LEFT, TMEM_WIDE, TOP, TALL = 470, 320, 56, 152


def picture(width: int, depth: int) -> Picture:
    gpu = load_gpu("b200")
    drawing = Drawing("Tiles in shared memory, the tensor core, TMEM, and the warps that read it")
    _draw_operands(drawing, width, depth)
    drawing.arrow(222, 132, 268, 132, "shared")
    drawing.text(272, 22, "2. One thread starts MMAs", "strong")
    drawing.box(272, 97, 146, 70, "tensor", "Tensor core")
    drawing.text(345, 186, f"an MMA: {TILE_M} × {width} × {MMA_K}", "quiet", "middle")
    drawing.arrow(422, 132, 466, 132, "tensor")
    _draw_tmem(drawing, width, gpu.whole("tmem_columns"))
    figures = {
        "MMAs": str(depth // MMA_K),
        COLUMNS: str(width),
        CYCLES: f"{step_cycles(gpu, width) * depth // TILE_K:,}",
        "Cycles that the CUDA cores would need": f"{TILE_M * width * depth / gpu['fma_rate']:,.0f}",
    }
    return Picture(drawing, figures)


def _draw_operands(drawing: Drawing, width: int, depth: int) -> None:
    drawing.text(18, 22, "1. A and B, in steps along K", "strong")
    for name, y, rows in (("A", TOP, TILE_M), ("B", 120, width)):
        drawing.text(18, y + rows * 0.2, name, "strong")
        for step in range(depth // TILE_K):
            drawing.box(36 + 23 * step, y, 21, rows * 0.4, "grey" if step else "shared")
    drawing.key(18, 248, "shared", "in shared memory now")
    drawing.key(185, 248, "grey", "later steps")


def _draw_tmem(drawing: Drawing, width: int, columns: int) -> None:
    drawing.text(TMEM_LEFT, 22, "3. The sums stay in TMEM", "strong")
    drawing.text(826, 22, "4. Warps read them", "strong")
    used = TMEM_WIDE * width / columns
    for warp in range(4):
        y = TOP + TALL / 4 * warp
        drawing.box(TMEM_LEFT, y, TMEM_WIDE, TALL / 4 - 2, "faint")
        drawing.box(TMEM_LEFT, y, used, TALL / 4 - 2, "tmem")
        rows = f"rows {32 * warp}–{32 * warp + 31}"
        drawing.text(TMEM_LEFT + TMEM_WIDE - 8, y + 18, rows, "quiet", "end")
        drawing.arrow(TMEM_LEFT + TMEM_WIDE + 4, y + 18, 842, y + 18, "tmem")
        drawing.box(846, y + 4, 96, 28, "compute", f"warp {warp}")
    for column in (0, width, columns):
        x = TMEM_LEFT + TMEM_WIDE * column / columns
        drawing.text(x, TOP + TALL + 10, str(column), "quiet", "middle")
    drawing.key(TMEM_LEFT, 248, "tmem", f"the accumulator: {TILE_M} rows × {width} columns of fp32")


def ending(width: int, depth: int) -> Ending:
    def example(k: int) -> Example:
        return Example(f"N = {width}, K = {k}", "gemm-step2", {"N": width, "K": k})

    figures = picture(width, depth).figures
    return Ending(
        example(depth),
        example(max(DEPTHS) if depth == min(DEPTHS) else min(DEPTHS)),
        "One CTA computes this one tile. A longer K takes more MMAs, but no more of TMEM. At "
        "N = 64 the tensor core needs longer than the picture says, because it cannot read A from "
        "shared memory fast enough. Notice how little of the kernel's time it works: it waits for "
        "every load. The next lessons mend that.",
        _evidence,
        {name: figures[name] for name in (COLUMNS, CYCLES)},
    )


def _evidence(run: Run) -> Figures:
    return {
        COLUMNS: str(tmem_columns_written(run)),
        CYCLES: f"{tensor_cycles(run):,}",
        "Cycles of the whole kernel": f"{run.cycles:,}",
    }


LESSON = Lesson(
    name="tcgen05",
    title="The tensor core multiplies whole tiles",
    text=(
        "Threads do their arithmetic on an SM's *CUDA cores*, one number each. Every SM also has a "
        "*tensor core*, which multiplies small matrices. Its instruction is the *MMA*, or matrix "
        "multiply-accumulate: multiply two tiles in shared memory, and add the product to a tile "
        "of running sums, the *accumulator*. Inputs are 16-bit floats (*fp16*), and sums have 32 "
        "bits.",
        "On a B200 these instructions are called *tcgen05*, and the accumulator lives in *TMEM*, "
        "the tensor memory. Like TMA, the tensor core works by itself. One thread starts the MMAs "
        "and then sends a *commit*, which arrives on an mbarrier when they have finished. Then "
        "comes the *epilogue*: four warps, a *warpgroup*, read 32 rows each and store them.",
    ),
    exercise="The tile of D has 128 rows and N columns, and each element is a sum of K products. "
    "Change N and K. Which of them needs more TMEM, and which only more time?",
    answer="N needs more TMEM: one column for each column of the tile. K only needs more MMAs, one "
    "for every 16 products, because they all add to the same accumulator.",
    simplified="the tensor core works at its peak rate, and never waits for its inputs.",
    watch="The short green bars are the tensor core at work. Between them it waits for the next "
    "tiles of A and B.",
    controls=(
        Control("width", "N, the columns of the tile", numbers(WIDTHS), 128),
        Control("depth", "K, the length of each sum", numbers(DEPTHS), 512),
    ),
    picture=picture,
    ending=ending,
)
