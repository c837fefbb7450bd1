"""Two CTAs that share each MMA, and so each tile of B."""

from warpsight.kernels.blackwell.sizes import BARRIER_BYTES, SHARED_LIMIT, store_columns
from warpsight.sim.run import Run
from warpsight.sim.teaching.evidence import stage_fills
from warpsight.sim.teaching.pipeline import FP16_BYTES, TILE_M, stage_bytes
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import (
    Control,
    Ending,
    Example,
    Figures,
    Lesson,
    Picture,
    in_bytes,
    time_of,
)

WIDTH = 256
CTAS = {1: "each alone", 2: "as a pair"}
LOADED, STAGES = "Loaded by an SM in each step", "Stages"
ROOM_LEFT, ROOM_WIDE = 150, 500  # of shared memory, in the picture


def _output_bytes(ctas: int) -> int:
    """The part of shared memory through which the kernel stores its results."""
    return TILE_M * (store_columns(WIDTH) if ctas == 2 else WIDTH) * FP16_BYTES


def _stages(ctas: int, ring: str) -> int:
    room = SHARED_LIMIT - BARRIER_BYTES - _output_bytes(ctas)
    return 2 if ring == "two" else room // stage_bytes(WIDTH, ctas)


def picture(ctas: int, ring: str) -> Picture:
    drawing, stages = (
        Drawing("What two SMs keep in shared memory for one step"),
        _stages(ctas, ring),
    )
    drawing.text(ROOM_LEFT, 18, "Shared memory, stage by stage", "strong")
    drawing.text(720, 18, "Its rows of D, in TMEM", "strong")
    for sm, y in enumerate((40, 160)):
        drawing.text(18, y + 22, f"CTA {sm}, on SM {sm}", "strong")
        job = "starts the MMAs" if sm == 0 else "only loads and stores"
        drawing.text(18, y + 42, job if ctas == 2 else "starts its own MMAs", "quiet")
        _draw_ring(drawing, y, sm, ctas, stages)
        drawing.arrow(ROOM_LEFT + ROOM_WIDE + 4, y + 32, 716, y + 32, "tensor")
        drawing.box(720, y, 222, 64, "tmem", f"A{sm} × all of B: {TILE_M} × {WIDTH}")
    if ctas == 2:
        drawing.arrow(654, 88, 716, 176, "tensor")
        drawing.arrow(654, 176, 716, 88, "tensor")
    between = "Each holds half of B, and the tensor cores read both halves."
    drawing.text(ROOM_LEFT, 132, between if ctas == 2 else "Both load the same tile of B.")
    drawing.key(ROOM_LEFT, 250, "shared", "a stage: its own rows of A, and B or half of B")
    drawing.key(470, 250, "grey", "results on their way out")
    figures = {
        LOADED: in_bytes(stage_bytes(WIDTH, ctas)),
        STAGES: str(stages),
        "Stages that fit": str(_stages(ctas, "most")),
    }
    return Picture(drawing, figures)


def _draw_ring(drawing: Drawing, y: int, sm: int, ctas: int, stages: int) -> None:
    scale = ROOM_WIDE / SHARED_LIMIT
    stage, a, out = (
        scale * n for n in (stage_bytes(WIDTH, ctas), stage_bytes(0), _output_bytes(ctas))
    )
    drawing.box(ROOM_LEFT, y, ROOM_WIDE, 64, "faint")
    drawing.box(ROOM_LEFT + ROOM_WIDE - out, y + 4, out - 3, 56, "grey")
    for number in range(stages):
        x = ROOM_LEFT + 3 + stage * number
        drawing.box(x, y + 4, a - 3, 56, "shared", f"A{sm}")
        drawing.box(x + a - 2, y + 4, stage - a - 4, 56, "shared", "½B" if ctas == 2 else "B")


def ending(ctas: int, ring: str) -> Ending:
    def example(count: int) -> Example:
        kernel = "gemm-step8" if count == 2 else "gemm-step7"
        return Example(CTAS[count], kernel, {"tile_n": WIDTH, "stages": _stages(count, ring)})

    figures = picture(ctas, ring).figures
    return Ending(
        example(ctas),
        example(3 - ctas),
        "Both kernels multiply 4,096 × 4,096 matrices, and each SM does the same MMAs in both. Two "
        "stages are too few to hide the latency in either. The pair gains more when it spends the "
        "saved memory on stages. Its kernel also sends its results out in two halves, which frees "
        "room for one more. The ladder tries pairs on narrower tiles, where there is less of B to "
        "share and they gain less.",
        _evidence,
        {name: figures[name] for name in (LOADED, STAGES)},
    )


def _evidence(run: Run) -> Figures:
    return {
        LOADED: in_bytes(stage_fills(run)["bytes"].sum(axis=1).mean()),
        STAGES: str(run.params["stages"]),
        "Tensor use": f"{run.tensor_utilization:.0%}",
        **time_of(run),
    }


LESSON = Lesson(
    name="Pairs",
    title="Two SMs can share one tile of B",
    text=(
        "Two tiles of D, one above the other, need different rows of A but the same tile of B. If "
        "two CTAs compute them, both load B and both keep a copy. A kernel can ask for a few CTAs "
        "to run together on neighbouring SMs, where they can reach each other's shared memory. "
        "Such a group is a *cluster*.",
        "On a B200, two CTAs of a cluster can form a *CTA pair*. Each loads its own rows of A and "
        "only half of B. The first CTA starts one MMA for both, and the two tensor cores read both "
        "halves. The arithmetic is the same as before, but each SM loads less, and each stage is "
        "smaller.",
    ),
    exercise="Compare the two ways with two stages. Then take as many stages as fit, and count how "
    "many more the pair has room for. What did more stages do in the last lesson?",
    answer="A stage shrinks from 48 to 32 KiB, and 6 fit in place of 3. More stages keep more "
    "loads in flight, so the tensor cores wait less.",
    simplified="the mbarriers are not drawn. Both CTAs report their loads to those of the first.",
    watch="For a pair, the player shows both SMs. Only the first has a warp that starts MMAs, but "
    "both tensor cores work.",
    controls=(
        Control("ctas", "Two CTAs work", CTAS, 2),
        Control("ring", "Stages", {"two": "two", "most": "as many as fit"}, "two"),
    ),
    picture=picture,
    ending=ending,
)
