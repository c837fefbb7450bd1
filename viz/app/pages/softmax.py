"""Online softmax with real numbers, and what its rescales cost the real FlashAttention-4."""

import numpy as np
import streamlit as st

from warpsight.jobs.online_softmax import BLOCKS, prepare_fa4
from warpsight.sim.analysis.timeline import places
from warpsight.sim.analysis.wording import microseconds
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Table
from warpsight.sim.teaching import softmax
from warpsight.sim.teaching.correction import Rescale, rescales
from warpsight.sim.teaching.fa4_values import ROWS, Computed, Fa4
from warpsight.viz.app import address, bars, examples
from warpsight.viz.app.components import mount
from warpsight.viz.app.components.timeline import timeline
from warpsight.viz.app.heat_maps import heat_maps_html
from warpsight.viz.app.lessons.markup import answer_html, text_html
from warpsight.viz.app.saving import save_component
from warpsight.viz.app.text import notice
from warpsight.viz.player.components import SOFTMAX
from warpsight.viz.player.markup import figure_list, tag
from warpsight.viz.player.softmax_data import softmax_data
from warpsight.viz.player.spotlight import Spotlight

THRESHOLDS = range(21)  # past what fp16 can hold, so that the overflow can be seen
CYCLES_AROUND = 3500  # a rescale: about one block on each side
TEXT = (
    "Softmax needs the exponential of every score in a row, and these can overflow. So each row "
    "first subtracts a *reference*, such as its highest score. FlashAttention sees a row one block "
    "of 128 scores at a time. It keeps only the reference, the sum so far, and the output O so "
    "far. This is *online softmax*.",
    "When the reference moves up, the sum and O must be multiplied to match, which is a *rescale*. "
    "The *classic* rule rescales at every new highest score. FlashAttention-4's *conditional* rule "
    "waits until an exponential would pass 2 to the power of a threshold. The reference cancels in "
    "the end, so both give the same answer.",
)
EXERCISE = (
    "Play the blocks, and count the rescales that the conditional rule saves. Lower the threshold "
    "to 0 to get the classic rule. Then raise it past 16. What goes wrong, and why?"
)
ANSWER = (
    "On rising scores the conditional rule saves nearly half of the rescales, and on normal scores "
    "all of them. Its price is that P can grow to 2 to the power of the threshold. P is kept in "
    "fp16, whose largest number is just under 2¹⁶, so a higher threshold lets it overflow."
)
METHOD = (
    "Each dot is a score times α = log₂e / √128, so one step up doubles its exponential. A warp "
    "looks after 32 rows, and rescales them all if any of them must. The coloured marks show when "
    "the warps of the real fa4 kernel did so, on these inputs. Click a warp's marks to follow one "
    "of its rows. That row's numbers come from a short NumPy version of the same steps, with "
    "inputs and P in fp16 and the rest in fp32. The error is ‖O / sum − exact‖ / ‖exact‖."
)
KERNEL_METHOD = (
    f"Warpsight computes every instruction of fa4 for one head of {BLOCKS * softmax.BLOCK:,} "
    f"words, and simulates its time on a B200. Nothing here is measured. Each CTA takes {ROWS} "
    "queries, and we give all of them the same ones. The kernel's threshold is fixed at 8, so for "
    "any other we change that one constant. Its errors are a little above those of the NumPy "
    "version, since it rounds its result to fp16."
)
TIMES = (
    "The times are close, because rescaling is the job of four correction warps, and most of it "
    "happens while the other warps and the tensor core work."
)
MAPS = (
    f"These are the tiles that the kernel kept in TMEM, with the {ROWS} rows of one CTA running "
    "down. An amber frame marks where a warp rescaled its rows. Between two "
    "rescales, P and O are free to grow. O is shown after each block, before it is divided by the "
    "sum. Each dot stands for the largest of a few neighbouring values."
)


def page() -> None:
    examples.load_styles()
    st.html(opening := examples.title_html("Online softmax") + text_html(TEXT, EXERCISE))
    with st.container(key="controls", horizontal=True, gap="medium", vertical_alignment="bottom"):
        kind = address.bound(
            "inputs",
            st.segmented_control,
            "The scores are",
            softmax.INPUTS,
            "rising",
            required=True,
        )
        label = f"Threshold (FlashAttention-4 uses {softmax.FA4:g})"
        threshold = address.bound("threshold", st.slider, label, THRESHOLDS, int(softmax.FA4))
        button = st.container(width="content")
    try:
        with st.container(), st.spinner(examples.building("fa4"), show_time=True):
            classic, conditional = _computed(kind, softmax.CLASSIC), _computed(kind, threshold)
    except InputError as error:
        notice("error", str(error))
        return
    inputs = softmax.make_inputs(kind, BLOCKS)
    data = softmax_data(inputs, threshold, (classic.votes, conditional.votes))
    mount(SOFTMAX, "softmax", data)
    st.html(method := tag("p", "ws-quiet", METHOD) + answer_html(ANSWER))
    with button:
        chosen = tag("p", "ws-quiet", f"The scores are: {kind}; Threshold: {threshold}")
        save_component("Online softmax", examples.styled(opening + chosen + method), SOFTMAX, data)
    st.html(bars.heading("Inside the real kernel", KERNEL_METHOD))
    _show_kernel({"conditional": conditional, "classic": classic}, softmax.exact_attention(inputs))


@st.cache_resource(show_spinner=False)
def _kernel() -> Fa4:
    return prepare_fa4()


@st.cache_resource(max_entries=examples.MAX_KEPT, show_spinner=False)
def _computed(kind: str, threshold: float) -> Computed:
    return _kernel().compute(softmax.make_inputs(kind, BLOCKS), threshold)


def _show_kernel(rules: dict[str, Computed], exact: Table) -> None:
    times = {f"Simulated time, {n}": microseconds(each.run) for n, each in rules.items()}
    errors = {f"Computed error, {name}": _error(each, exact) for name, each in rules.items()}
    st.html(figure_list("ws-figures ws-results", times | errors) + tag("p", "ws-quiet", TIMES))
    rule = address.bound("rule", st.segmented_control, "Show the rule", rules, required=True)
    st.html(heat_maps_html(rules[rule]) + tag("p", "ws-quiet", MAPS))
    _show_timeline(rules[rule].run)


def _error(computed: Computed, exact: Table) -> str:
    error = softmax.relative_error(computed.result, exact)
    return f"{error:.1e}" if np.isfinite(error) else "fp16 overflows"


def _show_timeline(run: Run) -> None:
    place = places(run)[0]
    sm = place.sms[0]
    found = rescales(run, sm)
    sentence = "No warp rescales. The correction warps, whose job that is, only pass blocks on."
    if found:
        mean = np.mean([each.end - each.start for each in found])
        count = "once" if len(found) == 1 else f"{len(found):,} times"
        sentence = (
            f"This SM runs one CTA, whose correction warps rescale {count}, as counted above. A "
            f"rescale takes about {mean:,.0f} simulated cycles, in which the next MMA cannot add "
            "to that tile of O. The timeline lights up the first."
        )
    st.html(tag("p", "ws-idea ws-rescales", sentence))
    timeline(run, place, "softmax-timeline", _light(sm, found[0]) if found else None)


def _light(sm: int, rescale: Rescale) -> Spotlight:
    span, op, start, end = np.array([[rescale.span], [NONE], [rescale.start], [rescale.end]])
    focus = max(rescale.start - CYCLES_AROUND, 0), rescale.end + CYCLES_AROUND
    return Spotlight(sm, span, op, start, end, [], focus)
