"""Fusion, recomputation and low precision, on standard attention against FlashAttention."""

import streamlit as st

from warpsight.sim.run import Run
from warpsight.sim.teaching.traffic import (
    TensorTraffic,
    fused_attention,
    kept_for_backward,
    standard_attention,
)
from warpsight.viz.app.drawing import Drawing
from warpsight.viz.app.examples import figures
from warpsight.viz.app.lessons.lesson import Ending, Lesson, in_bytes

LENGTHS = tuple(2**power for power in range(8, 16))
LEFT, WIDE = 150, 700


def _total(transfers: list[TensorTraffic]) -> float:
    return sum(transfer.size for transfer in transfers)


def show() -> Ending:
    left, right = st.columns([3, 1], gap="large")
    length = left.select_slider("Sequence length", LENGTHS, 2048)
    dtype = right.segmented_control(
        "Precision", ("fp32", "fp16", "fp8"), default="fp16", required=True
    )
    standard, fused = standard_attention(length, dtype), fused_attention(length, dtype)
    picture = Drawing("The bytes that each kernel of attention reads and writes")
    # The scale is fp32's, so that a narrower type shortens the bars.
    widest = standard_attention(length, "fp32")
    scale = WIDE / max(_total([t for t in widest if t.kernel == each.kernel]) for each in widest)
    _draw(picture, 20, "Standard attention: three kernels", standard, scale)
    _draw(picture, 196, "FlashAttention: one kernel", fused, scale)
    picture.key(700, 20, "tma", "read")
    picture.key(770, 20, "sync", "written")
    picture.show()
    figures(
        {
            "Moved, standard": in_bytes(_total(standard)),
            "Moved, fused": in_bytes(_total(fused)),
            "Kept for backward, standard": in_bytes(kept_for_backward(length, dtype, False)),
            "With recomputation": in_bytes(kept_for_backward(length, dtype, True)),
        }
    )
    look_for = "S and P never leave TMEM, and L2 serves most of the repeated reads of K and V."
    return Ending("fa4", {}, look_for, _evidence)


def _draw(
    picture: Drawing, y: int, title: str, transfers: list[TensorTraffic], scale: float
) -> None:
    picture.text(18, y, title, "strong")
    for kernel in dict.fromkeys(transfer.kernel for transfer in transfers):
        y, x = y + 42, float(LEFT)
        own = [transfer for transfer in transfers if transfer.kernel == kernel]
        picture.text(18, y - 4, kernel)
        for _, tensor, writes, size in own:
            width = size * scale
            label = tensor if width > 9 * len(tensor) + 4 else ""
            picture.box(x, y - 21, max(width - 1, 0.5), 34, "sync" if writes else "tma", label)
            x += width
        picture.text(x + 8, y - 4, in_bytes(_total(own)), "quiet")


def _evidence(run: Run) -> dict[str, str]:
    assert run.traffic
    heads, moved = int(str(run.params["heads"])), run.traffic
    return {
        "Read from L2 for a head": in_bytes(moved.loaded / heads),
        "Of that, from HBM": in_bytes(moved.from_hbm / heads),
    }


LESSON = Lesson(
    "Fusion",
    "The fastest byte is one that never moves",
    "Standard attention writes two N × N matrices to HBM and reads them back. Fused, they never "
    "leave the SM, and the backward pass recomputes them from one number a row. The extra memory "
    "is then O(N). The traffic is not: K and V are read again for every 256 rows of Q.",
    "one head of dimension 128, in the forward pass, with no cache.",
    show,
)
