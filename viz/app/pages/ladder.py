"""The nine GEMM steps side by side: what each changed, and which stall that removed."""

from collections.abc import Iterator

import streamlit as st

from warpsight.kernels.blackwell import ENTRIES
from warpsight.sim.analysis.stalls.reasons import Reason
from warpsight.sim.errors import InputError
from warpsight.sim.teaching.ladder import Rung, removed, rung_of
from warpsight.viz.app import bars, examples
from warpsight.viz.app.example_view import show_example
from warpsight.viz.app.text import notice, tag
from warpsight.viz.palette import BREAKDOWN_KEY, PALETTE, by_colour

STEPS = range(1, len(ENTRIES) + 1)
FIRST_SHOWN = 7
IDEA = (
    "Nine kernels for D = A·Bᵀ, each with one new idea. From step 3 the problem is 4096³: the "
    "green work stays, and the rest shrinks."
)
HEADINGS = ["", "What it changed", "Where the cycles go", ">µs", ">Tensor use"]
HEADINGS += ["What it removed", "Now bound by"]
METHOD = (
    "All simulated. What a step removed is the loss that shrank most since the step before, in "
    "cycles lost for each cycle of tensor-core work."
)


def page() -> None:
    examples.load_styles()
    examples.opening("The GEMM ladder", IDEA)
    table, progress = st.empty(), st.empty()
    chosen = st.segmented_control("Watch step", STEPS, default=FIRST_SHOWN, required=True)
    rungs: dict[int, Rung] = {}
    # The chosen step goes first, so that there is something to watch while the others build.
    for step in sorted(STEPS, key=lambda step: step != chosen):
        table.html(ladder_table(rungs))
        kernel = ENTRIES[step - 1].name
        progress.progress(len(rungs) / len(STEPS), examples.building(kernel))
        try:
            rungs[step] = _rung(kernel)
        except InputError as error:
            notice("error", str(error))
            break
        if step == chosen:
            show_example(examples.example_run(kernel), {}, "ladder")
    table.html(ladder_table(rungs))
    progress.empty()


@st.cache_resource(show_spinner=False)
def _rung(kernel: str) -> Rung:
    return rung_of(examples.example_run(kernel))


def ladder_table(rungs: dict[int, Rung]) -> str:
    """`rungs` are those that have been simulated so far, by step."""
    key = "".join(
        f"<span>{_paint(colour, '')}{name}</span>" for colour, name in BREAKDOWN_KEY.items()
    )
    table = bars.table("ws-ladder", HEADINGS, _rows(rungs))
    return f'{table}<div class="ws-key">{key}</div>{tag("p", "ws-quiet", METHOD)}'


def _rows(rungs: dict[int, Rung]) -> Iterator[list[str]]:
    longest = max((rung.cycles for rung in rungs.values()), default=0)
    for step, entry in zip(STEPS, ENTRIES, strict=True):
        row = [bars.text(str(step)), bars.text(entry.summary)]
        if (rung := rungs.get(step)) is None:
            yield [*row, bars.text("not simulated yet", "ws-faint", len(HEADINGS) - len(row))]
            continue
        use = rung.shares[Reason.TENSOR_CORE]
        yield [
            *row,
            _stack(rung, longest) if rung.fills_gpu else bars.text(_size(step), "ws-faint"),
            bars.number(f"{rung.time_us:,.1f}"),
            bars.number(f"{use:.0%}" if use >= 0.01 else f"{use:.2%}"),
            _removed(rungs.get(step - 1), rung),
            bars.text(rung.bottleneck),
        ]


def _size(step: int) -> str:
    return "only {M} × {N} × {K}, on one SM".format_map(ENTRIES[step - 1].defaults)


def _stack(rung: Rung, longest: int) -> str:
    parts = "".join(
        _paint(
            colour,
            f"width:{share * rung.cycles / longest:.2%}",
            f"{BREAKDOWN_KEY[colour]}: {share:.0%}",
        )
        for colour, share in by_colour(rung.shares).items()
    )
    return f'<td><div class="ws-stack">{parts}</div></td>'


def _paint(colour: str, size: str, title: str = "") -> str:
    paint = PALETTE[colour]
    look = "ws-bar ws-hatched" if paint.hatched else "ws-bar"
    style = f"--paint:light-dark({paint.light},{paint.dark});{size}"
    return f'<div class="{look}" style="{style}" title="{title}"></div>'


def _removed(before: Rung | None, after: Rung) -> str:
    if before is None:
        return bars.text("")
    if (change := removed(before, after)) is None:
        return bars.text("nothing, in this model", "ws-faint")
    detail = " → ".join(f"{lost:,.{2 * (lost < 10)}f}" for lost in (change.before, change.after))
    if after.flops == before.flops and after.time_us > before.time_us:
        detail += ", yet slower"
    return f"<td>{tag('b', '', change.loss)}{tag('small', '', detail)}</td>"
