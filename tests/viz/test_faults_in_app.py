"""The app checks what it simulates, and every page leads with what `warpsight check` says."""

import re
import sys
from html import unescape
from types import SimpleNamespace

import pytest
from streamlit.testing.v1 import AppTest

from tests.agreement import assert_views_agree
from warpsight.jobs.prepare import prepare
from warpsight.kernels.bugs import BUGS
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.analysis.reports.findings import findings_text
from warpsight.sim.analysis.wording import microseconds
from warpsight.sim.frontends.tirx.target import load_launch
from warpsight.viz.app import session
from warpsight.viz.player.markup import figures
from warpsight.viz.player.run_page import run_page

FOUND_BY_CHECK = [name for name, bug in BUGS.items() if not bug.changes_only_values]
QUICK = "bug-early-release"  # a race, with which a simulation finishes and gives a time
PERFORMANCE = "TFLOP/s", "ws-verdict", "ws-breakdown", "What would help"


def tab():
    """Every page about the run, each in a container."""
    import streamlit as st

    from warpsight.viz.app import address, session
    from warpsight.viz.app.pages import machine, stalls, timeline, values, what_if

    session.follow(address.arrive(""))
    session.catch_up()
    for each in (machine, timeline, stalls, values, what_if):
        with st.container():
            each.page()


def first_notice(html, severity):
    return unescape(re.search(f'ws-notice ws-{severity}">(.*?)</div>', html, re.S)[1]).split()


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n != QUICK)) for n in FOUND_BY_CHECK]
)
def test_a_bug_of_the_gallery_comes_first(name, monkeypatch):
    entry, severity = CATALOGUE[name], BUGS[name].severity
    job = prepare(lambda: load_launch(entry.factory, entry.complete({})), {}, entry.gpu)
    checked = job.check()
    once = SimpleNamespace(check=lambda full: checked, simulate=job.simulate)
    monkeypatch.setattr(session, "prepare", lambda *_: once)  # traced here, which is quicker
    monkeypatch.setattr(sys, "argv", ["app.py"])
    # AppTest leaves its script as __main__, which processes spawned by later tests would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    app = AppTest.from_function(tab, default_timeout=120)
    app.query_params["kernel"] = name
    assert not app.run().exception

    shown = app.session_state["current"].run
    assert_views_agree(shown)
    printed = findings_text(checked).split("\n\n")[1].splitlines()[0].split()
    blocks = [block for block in app.main.children.values() if block.type == "flex_container"]
    pages = ["".join(each.proto.body for each in block.get("html")) for block in blocks[-5:]]
    if severity == "warning":
        assert shown.time_us
        pages = pages[:2]  # which are those that list warnings
    else:
        assert shown.spans.tolist() == checked.spans.tolist()
    if name == QUICK:
        assert shown.time_us == job.simulate().time_us
        assert figures(shown) == {"Time, with the fault": microseconds(shown)}
        assert "Expect this time" in run_page(shown).body
    elif checked.findings[0].kind == "deadlock":
        assert not figures(shown)
    for html in (*pages, run_page(shown).body):
        html = re.sub("<style>.*?</style>", "", html, flags=re.S)
        assert first_notice(html, severity)[: len(printed)] == printed
        assert severity == "warning" or not any(part in html for part in PERFORMANCE)
