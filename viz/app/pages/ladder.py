"""The nine GEMM steps: what each changes in the code, why that helps, and by how much."""

import streamlit as st

from warpsight.sim.analysis.wording import listed
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.sim.teaching.code_diff import code_diff, listing
from warpsight.sim.teaching.ladder import rung_of
from warpsight.sim.teaching.ladder_steps import CHANGES, Variant, gains
from warpsight.viz.app import address, bars, examples
from warpsight.viz.app.code_listing import code_html
from warpsight.viz.app.example_view import show_example
from warpsight.viz.app.ladder_tables import Row, changes_html, ladder_html
from warpsight.viz.app.text import notice
from warpsight.viz.player.markup import tag

FIRST_SHOWN = 7
IDEA = (
    "Nine kernels for the same GEMM, D = A·Bᵀ, each built on the one before. From step 3 on, the "
    "matrices are 4,096 × 4,096. The green part of a bar is the multiplying, which stays the same. "
    "The rest is time in which the tensor cores wait, and the steps take more and more of it away."
)
DIFF = (
    "Green lines with + are new in step {step}, and red lines with − were in step {before}. "
    "Lines whose indentation alone changed are not marked. Scroll the box to see every change."
)


def page() -> None:
    examples.load_styles()
    st.html(examples.title_html("The GEMM ladder") + tag("p", "ws-idea", IDEA))
    chosen = address.bound(
        "rung", st.segmented_control, "Look closely at step", CHANGES, FIRST_SHOWN, required=True
    )
    table, progress = st.empty(), st.empty()
    rows: dict[int, Row] = {}
    # The chosen step goes first, so that there is something to read while the others build.
    for step in sorted(CHANGES, key=lambda step: step != chosen):
        table.html(ladder_html(rows, chosen))
        progress.progress(len(rows) / len(CHANGES), examples.building(Variant(step).kernel))
        try:
            rows[step] = _row(step)
        except InputError as error:
            notice("error", str(error))
            break
        if step == chosen:
            _show_step(step, rows[step])
    table.html(ladder_html(rows, chosen))
    progress.empty()


def _run(variant: Variant) -> Run:
    return examples.example_run(variant.kernel, variant.params)


@st.cache_resource(show_spinner=False)
def _row(step: int) -> Row:
    return Row(rung_of(_run(Variant(step))), list(gains(step, _run)))


def _show_step(step: int, row: Row) -> None:
    run, html = _run(Variant(step)), changes_html(step, row)
    if row.gains:
        before, words = _run(Variant(step - 1)), DIFF.format(step=step, before=step - 1)
        if moved := [
            f"{name} from {old} to {run.params[name]}"
            for name, old in before.params.items()
            if run.params.get(name, old) != old
        ]:
            words += f" The step also changes its parameters: {listed(moved)}."
        html += bars.heading("The change in the code", words) + code_html(code_diff(before, run))
    else:
        html += code_html([listing(run)])
    st.html(html)
    show_example(run, examples.title_html("The GEMM ladder") + html)
