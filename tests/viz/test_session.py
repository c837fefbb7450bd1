"""The sidebar, the tab's history and the address, with no browser and no build."""

import ast
import os
import re
import sys
from pathlib import Path

import pytest
from streamlit.testing.v1 import AppTest

import warpsight
from tests.ring_run import ring_run
from warpsight.kernels.upstream.registry import labels
from warpsight.viz.app import session
from warpsight.viz.app.text import naming_controls
from warpsight.viz.start import Choice, Start

OWN = """
DEPTH = 2
def build(rows, wide=False, mode="fast", tile=2 * 64):
    return DEPTH
"""


def tab():
    import streamlit as st

    from warpsight.viz.app import address, session, sidebar

    session.follow(address.arrive(""))
    sidebar.choose_kernel()
    session.catch_up()
    sidebar.choose_from_history()
    st.button("Apply", key="apply", on_click=session.apply, args=({"stages": 4}, {"tma_rate": 9}))
    st.session_state["row is"] = address.bound("row", st.slider, "Row", range(0, 32, 2), 4)


class Unbuilt:
    def check(self, *_):
        return ring_run()

    simulate = check


@pytest.fixture
def start(monkeypatch):
    monkeypatch.setattr(session, "prepare", lambda *_: Unbuilt())
    # AppTest leaves its script as __main__, which processes spawned by later tests would run.
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])

    def started(choice=None, **query):
        monkeypatch.setattr(sys, "argv", ["app.py", Start(choice).as_argument()])
        app = AppTest.from_function(tab, default_timeout=60)
        app.query_params.update(query)
        assert not app.run().exception
        return app

    return started


def field(app, label):
    every = *app.selectbox, *app.number_input, *app.text_input
    return next(each for each in every if each.label == label)


def simulate(app):
    next(button for button in app.button if button.label == "Simulate").click().run()
    return app.session_state["current"]


def test_runs_of_one_title_all_stay_in_the_history(start):
    app = start(kernel="gemm", params="M:512")
    simulate(app)
    app.button(key="apply").click().run()
    applied = app.session_state["current"]
    assert applied.query == {"kernel": "gemm", "params": "M:512,stages:4", "set": "tma_rate:9"}
    names = ["gemm M=512 stages=4 tma_rate=9", "gemm M=512 (2)", "gemm M=512"]
    assert field(app, "Runs of this tab").options == names
    assert field(app, "stages").value == 4

    field(app, "Runs of this tab").select(names[2]).run()
    assert app.session_state["current"].name == names[2]
    assert field(app, "stages").value is None


def test_a_kernel_of_tirx_kernels_is_offered_with_its_configs(start):
    app, configs = start(), labels("rmsnorm")
    field(app, "Kernel").select("rmsnorm").run()
    assert field(app, "config").options == configs
    field(app, "config").select(configs[1])
    query = simulate(app).query
    assert query == {"kernel": "rmsnorm", "params": f"config:{configs[1]}"}
    assert field(start(**query), "config").value == configs[1]


def test_all_of_a_users_parameters_are_offered_and_only_the_changed_are_passed(start, tmp_path):
    (file := tmp_path / "mine.py").write_text(OWN)
    own = Choice(f"{file}:build", {"rows": 8})
    app = start(own)
    shown = {name: field(app, name).value for name in ("rows", "wide", "mode", "tile", "DEPTH")}
    assert shown == {"rows": 8, "wide": False, "mode": "fast", "tile": "", "DEPTH": 2}
    field(app, "tile").set_value("64")
    field(app, "mode").set_value("a,b")
    kept = simulate(app)
    assert kept.choice.params == {"rows": 8, "mode": "a,b", "tile": 64}
    assert start(own, **kept.query).session_state["current"].choice == kept.choice

    file.write_text(OWN.replace("DEPTH = 2", "DEPTH = 3"))
    assert field(app.run(), "DEPTH").value == 3


def test_a_reload_keeps_the_history_and_simulates_a_file_that_was_edited_since(start, tmp_path):
    (file := tmp_path / "mine.py").write_bytes(f"# coding: cp1252{OWN}# µs".encode("cp1252"))
    own = Choice(f"{file}:build", {"rows": 8})
    app = start(own)
    field(app, "DEPTH").set_value(4)
    kept, before = simulate(app), app.session_state["history"]
    query = kept.query | {"tab": app.session_state["tab"]}
    assert start(own, **query).session_state["history"] == before
    assert len(start(own, **query | {"tab": "another"}).session_state["history"]) == 1

    os.utime(file, (0, 0))
    assert start(own, **query).session_state["history"][1:] == before


@pytest.mark.parametrize(("text", "row"), [("30", 30), ("31", 4), ("", 4), ("<b>", 4)])
def test_a_control_takes_from_a_link_only_what_it_offers(start, text, row):
    app = start(row=text)
    assert app.slider[0].value == app.session_state["row is"] == row
    assert app.slider[0].set_value(8).run().session_state["row is"] == 8


def messages(file):
    """The text of every string in a file, but its docstrings."""
    nodes = list(ast.walk(ast.parse(file.read_bytes())))
    skipped = {node.value for node in nodes if isinstance(node, ast.Expr)}
    skipped |= {part for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in (node for node in nodes if node not in skipped):
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        texts = (part.value if isinstance(part, ast.Constant) else "x" for part in parts)
        yield "".join(text for text in texts if isinstance(text, str))


def test_no_message_of_the_simulator_names_a_flag_in_the_app():
    files = (Path(warpsight.__file__).parent / "sim").rglob("*.py")
    flag = re.compile(r"(?<=[ (`])--(?!json)[a-z]")  # --json is named only in printed reports
    with_flags = [text for file in files for text in messages(file) if flag.search(text)]
    assert len(with_flags) > 5
    assert [text for text in map(naming_controls, with_flags) if flag.search(text)] == []
