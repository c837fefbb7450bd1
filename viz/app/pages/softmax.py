"""Online softmax with real numbers, and what its rescales cost the real FlashAttention-4."""

import numpy as np
import streamlit as st

from warpsight.jobs.online_softmax import BLOCKS, prepare_fa4
from warpsight.sim.analysis.timeline import places
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Table
from warpsight.sim.teaching import softmax
from warpsight.sim.teaching.correction import Rescale, rescales
from warpsight.sim.teaching.fa4_values import ROWS, Computed, Fa4
from warpsight.viz.app import bars, examples
from warpsight.viz.app.components.softmax_player import softmax_player
from warpsight.viz.app.components.timeline import timeline
from warpsight.viz.app.heat_maps import heat_maps_html
from warpsight.viz.app.text import notice, tag
from warpsight.viz.player.spotlight import Spotlight

MAX_THRESHOLD = 20  # past what fp16 can hold, so that the overflow can be seen
CYCLES_AROUND = 3500  # a rescale: about one block on each side
IDEA = (
    "Attention sees a row's scores a block at a time, and keeps the sum and O relative to a "
    "reference. The classic rule rescales them at every new maximum. FlashAttention-4 waits until "
    "a score is a threshold of doublings above the reference, and gets the same answer."
)
METHOD = (
    "The votes are those of the real fa4 kernel, which Warpsight runs on these inputs. The row and "
    "the errors come from a short NumPy version of the same steps: inputs and P in fp16, the rest "
    "in fp32, and α = log₂e / √128. The error is ‖O / sum − exact‖ / ‖exact‖. Blocks are numbered "
    "in the order of their visit. Click a warp's rows to follow one of them."
)
KERNEL_METHOD = (
    f"Warpsight computes every instruction of fa4 for one head of {BLOCKS * softmax.BLOCK:,} "
    "tokens, and simulates its time on a B200. Nothing here is measured. Every task gets the same "
    "queries. The kernel's threshold is fixed at 8, so for any other we change that one constant. "
    "Its errors are a little above those of the NumPy version, since it rounds its result to fp16."
)
MAPS = (
    f"These are the tiles that the kernel kept in TMEM, with the {ROWS} rows of one task running "
    "down. An amber frame marks where a warp voted to rescale its rows. Between two "
    "rescales, P and O are free to grow. O is shown after each block, before it is divided by the "
    "sum. Each dot stands for the largest of a few neighbouring values."
)


def page() -> None:
    examples.load_styles()
    examples.opening("Online softmax", IDEA, "simulated")
    left, right = st.columns([2, 3], gap="large")
    kind = left.segmented_control("Inputs", softmax.INPUTS, default="rising", required=True)
    threshold = right.slider("Threshold (FA4's is 8)", 0, MAX_THRESHOLD, int(softmax.FA4))
    try:
        with st.container(), st.spinner(examples.building("fa4"), show_time=True):
            classic, conditional = _computed(kind, softmax.CLASSIC), _computed(kind, threshold)
    except InputError as error:
        notice("error", str(error))
        return
    inputs = softmax.make_inputs(kind, BLOCKS)
    softmax_player(inputs, threshold, (classic.votes, conditional.votes))
    st.html(tag("p", "ws-quiet", METHOD))
    st.html(bars.heading("Inside the real kernel", KERNEL_METHOD))
    _show_kernel({"Conditional": conditional, "Classic": classic}, softmax.exact_attention(inputs))


@st.cache_resource(show_spinner=False)
def _kernel() -> Fa4:
    return prepare_fa4()


@st.cache_resource(max_entries=examples.MAX_KEPT, show_spinner=False)
def _computed(kind: str, threshold: float) -> Computed:
    return _kernel().compute(softmax.make_inputs(kind, BLOCKS), threshold)


def _show_kernel(rules: dict[str, Computed], exact: Table) -> None:
    times = {f"{name}, simulated": f"{each.run.time_us:.2f} µs" for name, each in rules.items()}
    errors = {f"{name} error, computed": _error(each, exact) for name, each in rules.items()}
    examples.figures(times | errors)
    rule = st.segmented_control("Rule", list(rules), default="Conditional", required=True)
    st.html(heat_maps_html(rules[rule]) + tag("p", "ws-quiet", MAPS))
    _show_timeline(rules[rule].run)


def _error(computed: Computed, exact: Table) -> str:
    error = softmax.relative_error(computed.result, exact)
    return f"{error:.1e}" if np.isfinite(error) else "fp16 overflows"


def _show_timeline(run: Run) -> None:
    place = places(run)[0]
    sm = place.sms[0]
    found = rescales(run, sm)
    sentence = "No warp rescales: the correction warps only pass each block on."
    if found:
        mean = np.mean([each.end - each.start for each in found])
        count = "once" if len(found) == 1 else f"{len(found):,} times"
        sentence = (
            f"This SM's warps rescale {count}. A rescale takes about {mean:,.0f} simulated "
            "cycles, in which P·V cannot start on that tile. The first is lit."
        )
    st.html(tag("p", "ws-idea ws-rescales", sentence))
    timeline(run, place, "softmax-timeline", _light(sm, found[0]) if found else None)


def _light(sm: int, rescale: Rescale) -> Spotlight:
    span, op, start, end = np.array([[rescale.span], [NONE], [rescale.start], [rescale.end]])
    focus = max(rescale.start - CYCLES_AROUND, 0), rescale.end + CYCLES_AROUND
    return Spotlight(sm, span, op, start, end, [], focus)
