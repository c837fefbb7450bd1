"""Fusion and recomputation, on standard attention against FlashAttention."""

from warpsight.sim.run import Run
from warpsight.sim.teaching.evidence import asked_by_tma
from warpsight.sim.teaching.traffic import (
    TensorTraffic,
    fused_attention,
    kept_for_backward,
    standard_attention,
)
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.lessons.lesson import (
    Control,
    Ending,
    Example,
    Figures,
    Lesson,
    Picture,
    in_bytes,
    numbers,
    time_of,
)

LENGTHS = tuple(2**power for power in range(9, 15))
DTYPE = "fp16"  # fa4's
LEFT, WIDE = 150, 700
READ, WRITTEN = "Loaded for a head", "Written for a head"


def _total(transfers: list[TensorTraffic]) -> float:
    return sum(transfer.size for transfer in transfers)


def picture(length: int) -> Picture:
    standard, fused = standard_attention(length, DTYPE), fused_attention(length, DTYPE)
    drawing = Drawing("The bytes that each kernel of attention reads and writes")
    scale = WIDE / max(
        _total([t for t in standard if t.kernel == each.kernel]) for each in standard
    )
    _draw(drawing, 20, "Attention in three kernels", standard, scale)
    _draw(drawing, 196, "FlashAttention: one kernel", fused, scale)
    drawing.key(700, 20, "tma", "loaded")
    drawing.key(790, 20, "sync", "written")
    figures = {
        "Moved by three kernels": in_bytes(_total(standard)),
        "Moved by one": in_bytes(_total(fused)),
        "Kept for training: all of P": in_bytes(kept_for_backward(length, DTYPE, False)),
        "Or one number for each row": in_bytes(kept_for_backward(length, DTYPE, True)),
    }
    return Picture(drawing, figures)


def _draw(
    drawing: Drawing, y: int, title: str, transfers: list[TensorTraffic], scale: float
) -> None:
    drawing.text(18, y, title, "strong")
    for kernel in dict.fromkeys(transfer.kernel for transfer in transfers):
        y, x = y + 42, float(LEFT)
        own = [transfer for transfer in transfers if transfer.kernel == kernel]
        drawing.text(18, y - 4, kernel)
        for _, tensor, writes, size in own:
            width = size * scale
            label = tensor if width > 9 * len(tensor) + 4 else ""
            drawing.box(x, y - 21, max(width - 1, 0.5), 34, "sync" if writes else "tma", label)
            x += width
        drawing.text(x + 8, y - 4, in_bytes(_total(own)), "quiet")


def ending(length: int) -> Ending:
    fused = fused_attention(length, DTYPE)
    read, written = (_total([t for t in fused if t.writes == writes]) for writes in (False, True))
    return Ending(
        Example(f"{length:,} words", "fa4", {"seq_len": length}),
        None,
        "This is FlashAttention-4. S and P never leave TMEM, and TMA loads just what the picture "
        "counts. L2 sends about half of that: two neighbouring SMs work on the same head, and when "
        "both ask for a tile at once, one answer serves both. HBM sends Q, K and V only once, "
        "because L2 keeps K and V after their first load.",
        _evidence,
        {READ: in_bytes(read), WRITTEN: in_bytes(written)},
    )


def _evidence(run: Run) -> Figures:
    assert run.traffic
    heads = int(str(run.params["heads"]))
    return {
        READ: in_bytes(asked_by_tma(run) / heads),
        "Of that, sent by L2": in_bytes(run.traffic.loaded / heads),
        "Of that, sent by HBM": in_bytes(run.traffic.from_hbm / heads),
        WRITTEN: in_bytes(run.traffic.stored / heads),
        **time_of(run),
    }


LESSON = Lesson(
    name="Fusion",
    title="The fastest byte is one that never moves",
    text=(
        "Written as three kernels, attention sends S to HBM, reads it back to make P, and does the "
        "same with P. Both have a number for every pair of words, so they dwarf Q, K and V. Doing "
        "all the steps in one kernel, so that nothing between them leaves the SM, is called "
        "*fusion*.",
        "*FlashAttention* is attention fused. A CTA keeps 256 queries, and lets all keys and "
        "values stream past them block by block. It never sees a whole row of scores, so it needs "
        "an *online softmax*, which has a page of its own here. Training needs P again later, and "
        "computes it anew from one number for each row.",
    ),
    exercise="Double the length. Which of the four figures grow about four times, and which only "
    "doubles? Why does the fused kernel's traffic grow so fast, if S never moves?",
    answer="Only the one number for each row doubles. The other three grow about four times. The "
    "fused kernel loads K and V again for every 256 queries, so twice the words means twice as "
    "many loads, each twice as large. It still moves only about a quarter as much as three "
    "kernels, and L2 answers the repeats.",
    simplified="one head with vectors of 128 numbers in fp16, and no cache.",
    watch="Tiles of K and V stream in, while S, P and O stay in TMEM. Only O goes out, once all "
    "the keys have passed.",
    controls=(Control("length", "Words in the text", numbers(LENGTHS), 2048, True),),
    picture=picture,
    ending=ending,
)
