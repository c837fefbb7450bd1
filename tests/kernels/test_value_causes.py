"""Mistakes near the gallery's, made by editing its GEMM: each must get its own cause."""

import runpy

import pytest

import warpsight
from warpsight.kernels.bugs import BUGS

A_LOAD, B_LOAD = "A, m, k, full", "b_rows, n, b_step, full"
# The edits, the code on the finding's line, and what its message must say.
MISTAKES = {
    "A's K offset": ({A_LOAD: "A, m, 0, full"}, "A, m, 0", "K offset of A's load"),
    "both K offsets": (
        {A_LOAD: "A, m, k + 1, full", B_LOAD: "b_rows, n, k + 1, full"},
        "A, m, k + 1",
        "96 of the 160 columns of K: see the K offsets",
    ),
    "B's rows": ({B_LOAD: "b_rows, 0, k, full"}, "b_rows, 0", "needs row 128 of B"),
    "A's rows move": ({A_LOAD: "A, k % 2 * 128, k, full"}, "A, k % 2", "from step to step"),
    "one accumulator, never cleared": (
        {"n : n + TILE_N]": "0:TILE_N]", "(k > 0)": "(k + tile_column > 0)", "else n)": "else 0)"},
        "gemm_async",
        "more than one output tile",
    ),
    "unwritten TMEM columns": (
        {"else n)": "else TILE_N - n)"},
        "read_accumulator",
        "reads TMEM column 128",
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(("edits", "code", "phrase"), MISTAKES.values(), ids=MISTAKES)
def test_the_cause_follows_the_mistake(tmp_path, edits, code, phrase):
    text = BUGS["bug-k-offset"].file.read_text()
    for old, new in edits.items():
        assert text.count(old) == 1
        text = text.replace(old, new)
    (file := tmp_path / "edited.py").write_text(text)
    run = warpsight.verify(runpy.run_path(str(file))["build"](None))
    (finding,) = [found for found in run.findings if found.kind == "value"]
    assert code in text.splitlines()[finding.line - 1]
    assert phrase in finding.message
