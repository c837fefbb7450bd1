"""Online softmax with real numbers, and what its rescales cost the real FlashAttention-4."""

import numpy as np
import streamlit as st

from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.analysis.timeline import places
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Table
from warpsight.sim.teaching import softmax
from warpsight.sim.teaching.correction import Rescale, branches_from, rescales
from warpsight.viz.app import bars, examples
from warpsight.viz.app.components.softmax_player import softmax_player
from warpsight.viz.app.components.timeline import timeline
from warpsight.viz.app.text import notice, tag
from warpsight.viz.player.spotlight import Spotlight

KERNEL = "fa4"
BLOCKS = int(str(CATALOGUE[KERNEL].defaults["seq_len"])) // softmax.BLOCK
MAX_THRESHOLD = 20  # past what fp16 can hold, so that the overflow can be seen
CYCLES_AROUND = 3500  # a rescale: about one block on each side
IDEA = (
    "Attention sees a row's scores a block at a time, and keeps the sum and O relative to a "
    "reference. The classic rule rescales them at every new maximum. FlashAttention-4 waits until "
    "a score is a threshold of doublings above the reference, and gets the same answer."
)
METHOD = (
    "Simulated in NumPy for two Q tiles: inputs and P in fp16, the rest in fp32, and "
    "α = log₂e / √128. The error is ‖O / sum − exact‖ / ‖exact‖. Simplified: every exponential is "
    "exact, where FA4 gives some to a cubic, and blocks are numbered in the order of their visit, "
    "which in FA4 is last first. Click a warp's rows to follow one of them."
)


def page() -> None:
    examples.load_styles()
    examples.opening("Online softmax", IDEA, "simulated")
    left, right = st.columns([2, 3], gap="large")
    kind = left.segmented_control("Inputs", softmax.INPUTS, default="rising", required=True)
    threshold = right.slider("Threshold (FA4's is 8)", 0, MAX_THRESHOLD, int(softmax.FA4))
    inputs = softmax.make_inputs(kind, BLOCKS)
    softmax_player(inputs, threshold)
    st.html(tag("p", "ws-quiet", METHOD))

    explanation = (
        "Those votes decide the branches of fa4's correction warps. Simplified: every task of the "
        "grid gets the same inputs."
    )
    st.html(bars.heading("The same decisions in the real kernel", explanation))
    try:
        with st.spinner(examples.building(KERNEL), show_time=True):
            classic = _run_with(softmax.walk(inputs, softmax.CLASSIC).votes)
            conditional = _run_with(softmax.walk(inputs, threshold).votes)
    except InputError as error:
        notice("error", str(error))
    else:
        _show_runs(classic, conditional)


@st.cache_resource(max_entries=examples.MAX_KEPT, show_spinner=False)
def _run_with(votes: Table) -> Run:
    plain = examples.example_run(KERNEL)
    if not votes.any():
        return plain
    return examples.example_job(KERNEL).simulate(branches=branches_from(votes, plain))


def _show_runs(classic: Run, conditional: Run) -> None:
    runs = {"Conditional": conditional, "Classic": classic}
    times = runs | {"No rescale": examples.example_run(KERNEL)}
    examples.figures({f"{name}, simulated": f"{run.time_us:.2f} µs" for name, run in times.items()})
    rule = st.segmented_control("Timeline of", list(runs), default="Conditional", required=True)
    run, found = runs[rule], rescales(runs[rule])
    sentence = "No warp rescales: the correction warps only pass each block on."
    if found:
        mean = np.mean([each.end - each.start for each in found])
        sentence = (
            f"This SM's warps rescale {len(found):,} times, each for about {mean:,.0f} simulated "
            "cycles in which P·V cannot start on that tile. The first is lit."
        )
    st.html(tag("p", "ws-idea ws-rescales", sentence))
    timeline(run, places(run)[0], "softmax-timeline", _light(run, found[0]) if found else None)


def _light(run: Run, rescale: Rescale) -> Spotlight:
    sm = int(run.ctas["sm"][run.warps["cta"][run.spans["warp"][rescale.span]]])
    span, op, start, end = np.array([[rescale.span], [NONE], [rescale.start], [rescale.end]])
    focus = max(rescale.start - CYCLES_AROUND, 0), rescale.end + CYCLES_AROUND
    return Spotlight(sm, span, op, start, end, [], focus)
