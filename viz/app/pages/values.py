"""Is the result right? Its error as a map over each output, and the CTA behind each cell."""

from uuid import uuid4

import streamlit as st
from msgspec.structs import replace

from warpsight.jobs.verify_apart import verify_apart
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.analysis.reports.verdict import values_sentence
from warpsight.sim.analysis.wording import check_verdict
from warpsight.sim.errors import InputError
from warpsight.sim.gpu import shipped_gpus
from warpsight.sim.params import spell_call
from warpsight.sim.run import ErrorMap, Run
from warpsight.sim.tables import NONE
from warpsight.viz.app import address, session
from warpsight.viz.app.components.error_map import error_map
from warpsight.viz.app.cta_view import show_cta
from warpsight.viz.app.headline import findings
from warpsight.viz.app.text import notice, tag
from warpsight.viz.player.error_map_data import describe
from warpsight.viz.start import Choice

BADGE = tag("span", "ws-origin ws-simulated", "simulated · values computed on the CPU")


def page() -> None:
    run, state = session.current_run(), st.session_state
    if run is None:
        return
    if run.failed and not run.verification:
        findings(run, "error")
    with st.container(key="verify"):
        if choice := session.current_choice():
            _offer_to_verify(run, choice)
        elif not run.verification:
            notice("note", "This run holds no values. Choose a kernel in the sidebar to verify it.")
    if run.verification and state.get("verified for") is not run:
        _keep(run, run, _choice_in(run))
    if state.get("verified for") is run:
        _show(*state["verified"])


def _offer_to_verify(run: Run, choice: Choice) -> None:
    small = CATALOGUE[choice.kernel].small if choice.kernel in CATALOGUE else {}
    words = "Runs the kernel on the CPU with random inputs, and compares it with its reference."
    with st.container(horizontal=True, vertical_alignment="center"):
        is_asked = address.bound_button("verify", "Verify", type="primary")
        hint = "A large shape can take many minutes."
        if small and address.bound("small", st.toggle, "Small shape", default=True, help=hint):
            choice = replace(choice, params={**choice.params, **small})
            words += f" To be quick, it uses the small shape of {spell_call(choice.kernel, small)}."
        st.html(tag("p", "ws-quiet", words))
    state = st.session_state
    if not is_asked or (state.get("verified for") is run and state["verified"][1] == choice):
        return
    with st.spinner("Verifying", show_time=True):
        step = st.empty()
        try:
            verified = verify_apart(
                choice.kernel,
                {name: value for name, value in choice.params.items() if value is not None},
                choice.gpu,
                lambda text: step.html(tag("p", "ws-quiet", f"{text}…")),
            )
        except InputError as error:
            refusal = str(error)
        else:
            refusal = ""
            _keep(run, verified, choice)
        step.empty()
    if refusal:
        notice("error", refusal)


def _keep(run: Run, verified: Run, choice: Choice | None) -> None:
    """Beside the app's run, which the other pages need for its times, and for as long as it."""
    st.session_state["verified for"] = run
    st.session_state["verified"] = verified, choice, uuid4().hex


def _choice_in(run: Run) -> Choice | None:
    """A file's words may choose from the catalogue and the shipped GPUs, and nothing else."""
    gpu = next((name for name in shipped_gpus() if name in run.origin.device.lower()), None)
    return Choice(run.kernel, run.params, gpu) if run.kernel in CATALOGUE else None


def _show(run: Run, choice: Choice | None, key: str) -> None:
    assert run.verification
    params = tag("p", "ws-params", run.title.removeprefix(run.kernel).strip())
    st.html(f'<div class="ws-title">{tag("h1", "ws-kernel", run.kernel)}{BADGE}{params}</div>')
    verdict = " ".join(values_sentence(run)).replace("faults above", "faults below")
    notice("error" if run.failed or run.verification.status == "wrong" else "note", verdict)
    with st.container(key="map"):
        if maps := run.verification.maps:
            number = 0
            if len(maps) > 1:
                worst = next((i for i, each in enumerate(maps) if any(map(any, each.wrong))), 0)
                names = [each.tensor for each in maps]
                name = address.bound("output", st.selectbox, "Output", names, names[worst])
                number = names.index(name)
            _show_map(run, choice, maps[number], f"errors-{key}-{number}")
    findings(run, "error")
    findings(run, "warning")
    covered = [f"Checked for hangs and races: {check_verdict(run)}"] if run.coverage else []
    st.html("".join(tag("p", "ws-quiet", line) for line in (*covered, *run.notes)) or "<p></p>")


def _show_map(run: Run, choice: Choice | None, errors: ErrorMap, key: str) -> None:
    cell = error_map(run, errors, key)
    st.html(tag("p", "ws-quiet", _caption(run, errors)))
    if cell is None:
        return
    block, site = errors.block[cell[0]][cell[1]], errors.site[cell[0]][cell[1]]
    code = f"\n{tag('code', '', line)}" if (line := run.source_line(site)) else ""
    words = tag("span", "", ". ".join(describe(run, errors, cell)) + ".")
    st.html(f'<div class="ws-notice ws-note ws-cell">{words}{code}</div>')
    if block != NONE:
        show_cta(run, choice, block, site)


def _caption(run: Run, errors: ErrorMap) -> str:
    shape = run.tensors[errors.tensor].shape if errors.tensor in run.tensors else errors.shape
    folded = f", folded into {_times(errors.shape)}" * (tuple(shape) != errors.shape)
    return (
        f"{errors.tensor} is {_times(shape) or 'one number'}{folded}. Each cell of "
        f"{_times(errors.cell)} shows its worst element, whose error is relative to the size of "
        "its neighbours. Click a cell to play the CTA that stored it."
    )


def _times(sizes: tuple[int, ...]) -> str:
    return " × ".join(f"{size:,}" for size in sizes)
