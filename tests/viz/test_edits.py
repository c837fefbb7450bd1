"""The app follows the file that the command line named."""

import os
import sys

from streamlit.testing.v1 import AppTest

from tests.ring_run import ring_run
from warpsight.sim.errors import InputError
from warpsight.viz.app import session
from warpsight.viz.start import Choice, Start


def tab():
    from warpsight.viz.app import address, edits, session

    session.follow(address.arrive(""))
    session.catch_up()
    edits.watch()


def test_an_edit_is_simulated_and_a_broken_one_keeps_the_last_run(tmp_path, monkeypatch):
    file = tmp_path / "mine.py"

    class NamedByItsFile:
        """In place of a build, which takes seconds."""

        def check(self, full):
            return ring_run()

        def simulate(self, full):
            if file.read_text() == "broken":
                raise InputError("It does not build.")
            return ring_run(kernel=file.read_text())

    monkeypatch.setattr(session, "prepare", lambda *_, **__: NamedByItsFile())
    monkeypatch.setattr(session, "started_with", lambda: Start(Choice(f"{file}:build")))
    # AppTest leaves its script as __main__, which processes spawned by later tests would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    app, seen = AppTest.from_function(tab, default_timeout=60), []
    for second, text in enumerate(["first", "second", "broken", "fixed"]):
        file.write_text(text)
        os.utime(file, (second, second))
        state = app.run().session_state
        seen.append((state["current"].run.kernel, state["refusal"]))
    assert seen == [
        ("first", None),
        ("second", None),
        ("second", "It does not build."),
        ("fixed", None),
    ]
