"""From a cell of an error map to the CTA that stored it, in the player."""

import numpy as np
import streamlit as st

from warpsight.jobs.follow import follow_block, is_followed
from warpsight.jobs.prepare import prepare
from warpsight.sim.analysis.timeline import Place
from warpsight.sim.errors import InputError
from warpsight.sim.run import Run
from warpsight.viz.app.components.machine import player
from warpsight.viz.app.text import notice, origin_badge, tag
from warpsight.viz.start import Choice


def show_cta(verified: Run, choice: Choice | None, block: int, site: int) -> None:
    """`choice` builds the kernel of `verified` again. It is None if only a file names it."""
    try:
        with st.container(), st.spinner(f"Simulating the SM of CTA {block}", show_time=True):
            run = _with_block(verified, choice, block)
    except InputError as error:
        notice("note", f"CTA {block} cannot be played. {error}")
        return
    row = run.blocks[run.blocks["block"] == block][0]
    reached = _first_at(run, row, verified.where(site))
    moment = "starts" if reached is None else f"first reaches {verified.where(site)}"
    name = tag("strong", "", f"CTA {block} on SM {row['sm']}")
    words = tag("p", "ws-params", f"Paused where it {moment}.")
    st.html(f'<div class="ws-title">{name}{origin_badge(run.origin)}{words}</div>')
    cycle = int(row["start"]) if reached is None else reached
    player(run, "cta", Place((int(row["sm"]),)), cycle=cycle)


def _with_block(verified: Run, choice: Choice | None, block: int) -> Run:
    if choice is None:
        if is_followed(verified, block):
            return verified
        raise InputError(
            "The file has no timeline of it, and cannot name code to run. "
            "Start the app with the kernel itself: warpsight app file.py:name"
        )
    of, run = st.session_state.get("followed", (None, None))
    if of is not verified or not is_followed(run, block):
        run = follow_block(prepare(choice.kernel, choice.params, choice.gpu), block)
        st.session_state["followed"] = verified, run
    if not is_followed(run, block):
        raise InputError("The simulation ends before it starts.")
    return run


def _first_at(run: Run, row: np.void, line: str) -> int | None:
    """By the line and not the site, whose number may differ in a file of another version."""
    sites = [site for site in run.sites if run.where(site) == line]
    spans = run.spans[np.isin(run.spans["site"], sites)]
    starts = spans["start"][run.warps["cta"][spans["warp"]] == row["cta"]]
    starts = starts[starts >= row["start"]]  # a CTA may have done other blocks' work before
    return int(starts.min()) if len(starts) else None
