"""The page of a result's values, from the button to the CTA behind a cell."""

import sys

import pytest
from playwright.sync_api import expect
from streamlit.testing.v1 import AppTest

from tests.ring_run import MMA, ring_run
from warpsight.cli.output import deliver
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.analysis.reports.findings import findings_text
from warpsight.sim.errors import InputError
from warpsight.sim.run import ErrorMap, Verification
from warpsight.viz.app import cta_view
from warpsight.viz.app.pages import values
from warpsight.viz.app.session import Kept
from warpsight.viz.player.error_map_data import error_map_data
from warpsight.viz.start import Choice

PLAYED = int(ring_run().ctas["block"][0])
ERRORS = ErrorMap(
    tensor="<b>D</b>",
    shape=(3, 8),
    cell=(2, 4),
    error=[[1e-4, 0.5], [None, None]],
    wrong=[[0, 3], [1, 4]],
    block=[[PLAYED, PLAYED], [999, -1]],
    site=[[MMA, MMA], [MMA, -1]],
)
WRONG = ring_run(kernel="mine.py:build", verification=Verification("wrong", 0.2, 0.01, 0, [ERRORS]))


def tab():
    from warpsight.viz.app.pages import values

    values.page()


@pytest.fixture
def app(monkeypatch):
    # AppTest leaves its script as __main__, which processes spawned by later tests would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    monkeypatch.setattr(values, "error_map", lambda *_: None)  # it needs a browser
    return AppTest.from_function(tab, default_timeout=60)


def html_of(app):
    assert not app.exception
    return "".join(element.proto.body for element in app.get("html"))


def test_each_kind_of_cell_is_told_apart():
    cells = error_map_data(WRONG, ERRORS)["cells"]
    assert [kind for kind, _, _ in cells] == ["right", "wrong", "nan", "unwritten"]
    assert cells[2][2] == [
        "Row 2, columns 0–3",
        "NaN or infinite · 1 of 4 elements wrong",
        f"CTA 999 at {WRONG.where(MMA)}",
    ]


def test_the_button_verifies_the_small_shape_unless_told_otherwise(app, monkeypatch):
    asked = []

    def verify(kernel, params, gpu, progress):
        asked.append(params)
        if len(asked) > 1:
            raise InputError("It is <too> large.")
        return WRONG

    monkeypatch.setattr(values, "verify_apart", verify)
    run, own = ring_run(), {"batch": 2, "seq_len": 4096, "heads": 8}
    app.session_state["current"] = Kept("fa4", run, Choice("fa4", own), {})
    assert "The result is" not in html_of(app.run())
    assert "The result is wrong" in html_of(app.button[0].click().run())
    app.toggle[0].set_value(False)
    assert "It is &lt;too&gt; large." in html_of(app.button[0].click().run())
    assert asked == [own | CATALOGUE["fa4"].small, own]


@pytest.mark.parametrize(
    ("cell", "words", "plays"),
    [
        ((0, 1), f"first reaches {WRONG.where(MMA)}", [410]),
        ((1, 0), "cannot name code to run", []),
        ((1, 1), "No CTA stored it", []),
    ],
)
def test_a_cell_of_a_file_leads_to_its_cta_and_runs_no_code(app, monkeypatch, cell, words, plays):
    cycles = []
    monkeypatch.setattr(values, "error_map", lambda *_: cell)
    monkeypatch.setattr(cta_view, "player", lambda *_, cycle: cycles.append(cycle))
    monkeypatch.delattr(cta_view, "prepare")
    app.session_state["current"] = Kept("wrong.run", WRONG, None, {})
    html = html_of(app.run())
    assert words in html
    assert "&lt;b&gt;D" in html
    assert cycles == plays


def test_show_prints_the_report_of_verify(capsys):
    deliver(WRONG, False, None, None)
    assert capsys.readouterr().out == findings_text(WRONG) + "\n"


@pytest.mark.slow
@pytest.mark.browser
def test_a_saved_run_opens_on_its_map(serve, page, tmp_path):
    WRONG.save(tmp_path / "wrong.run")
    page.goto(serve(str(tmp_path / "wrong.run")))
    page.locator(".grid > .nan").hover()
    expect(page.locator(".error-map .readout")).to_contain_text("CTA 999")
    page.locator(".grid > .wrong").click()
    expect(page.get_by_text(f"CTA {PLAYED} on SM 7")).to_be_visible()


@pytest.mark.slow
@pytest.mark.browser
def test_a_kernel_is_verified_and_any_of_its_ctas_is_played(url, page):
    page.goto(f"{url}/values?kernel=gemm-step4")
    page.get_by_role("button", name="Verify").click()
    expect(page.get_by_text("The result is right")).to_be_visible()
    page.locator(".grid > .right").last.click()
    expect(page.get_by_text("CTA 31 on SM")).to_be_visible()
    page.reload()
    expect(page.get_by_text("CTA 31 on SM")).to_be_visible()
