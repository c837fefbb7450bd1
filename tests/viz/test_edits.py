"""The app follows the file that the command line named."""

import os
import sys
from itertools import count

import pytest
import streamlit as st
from streamlit.testing.v1 import AppTest

from tests.ring_run import ring_run
from warpsight.sim.errors import InputError
from warpsight.sim.run import Coverage, Finding
from warpsight.viz.app import session
from warpsight.viz.start import Choice, Start

RACE = Finding("race", "error", "It races.")


def tab():
    from warpsight.viz.app import address, edits, headline, session, sidebar

    session.follow(address.arrive(""))
    session.catch_up()
    sidebar.choose_from_history()
    edits.watch()
    headline.notes(session.current_run())


class NamedByItsFile:
    """In place of a build, which takes seconds."""

    def __init__(self, text):
        self.text = text

    def check(self, full):
        if self.text == "unknowable":
            raise InputError("It needs an array.")
        findings = [RACE] * ("racy" in self.text)
        return ring_run(kernel="checked", findings=findings, coverage=Coverage(1, 1, []))

    def simulate(self, full):
        if "broken" in self.text:
            raise InputError("It does not run.")
        return ring_run(kernel=self.text)


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Saves a text, and gives the app as it is when the page has been drawn."""
    file, seconds = tmp_path / "mine.py", count()
    monkeypatch.setattr(session, "prepare", lambda *_, **__: NamedByItsFile(file.read_text()))
    monkeypatch.setattr(session, "started_with", lambda: Start(Choice(f"{file}:build")))
    # AppTest leaves its script as __main__, which processes spawned by later tests would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    app = AppTest.from_function(tab, default_timeout=60)

    def save(text):
        file.write_text(text)
        os.utime(file, (next(seconds),) * 2)
        return app.run()

    return save


def after_a_while(app):
    """AppTest has no timer, so the fragment is repeated here."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(st, "fragment", lambda **_: lambda look: lambda: [look() for _ in range(3)])
        return app.run()


def text_of(app):
    return " ".join(element.proto.body for element in app.get("html"))


def test_an_edit_is_simulated_and_a_broken_one_keeps_the_last_run(save):
    states = (save(text).session_state for text in ["first", "second", "broken", "fixed"])
    assert [(state["current"].run.kernel, state["refusal"]) for state in states] == [
        ("first", None),
        ("second", None),
        ("second", "It does not run."),
        ("fixed", None),
    ]


@pytest.mark.parametrize(
    ("text", "kernel", "said"),
    [
        ("second", "second", "No fault found"),
        ("racy", "checked", "1 error"),
        ("unknowable", "unknowable", "cannot be checked. It needs an array."),
    ],
)
def test_an_edit_is_shown_at_once_and_says_that_its_check_is_still_running(
    save, text, kernel, said
):
    assert "No fault found" in text_of(save("first"))
    app = save(text)
    assert app.session_state["current"].run.kernel == text
    assert session.CHECKING in text_of(app)
    assert "No fault found" not in text_of(app)

    page = text_of(after_a_while(app))
    assert session.CHECKING not in page
    assert said in page
    assert ("No fault found" in page) == (text == "second")
    assert [kept.run.kernel for kept in app.session_state["history"]] == [kernel, "first"]


def test_an_edit_that_cannot_be_simulated_shows_the_fault_that_check_finds(save):
    save("first")
    state = save("racy and broken").session_state
    assert (state["current"].run.findings, state["refusal"]) == ([RACE], None)


def test_a_look_that_was_sent_before_an_edit_does_not_bring_the_old_run_back(save):
    save("first")
    sent_before = save("second")._tree.get_widget_states()
    app = save("third")._run(sent_before)
    assert app.session_state["current"].run.kernel == "third"
