"""A file's named whole numbers: which ones count, and setting them without touching the file."""

import sys

import pytest

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.constants import constants_of, defaults_of, with_values
from warpsight.sim.frontends.tirx.target import load_launch, notes_of

FILE = """\
DEPTH = 9
DEPTH = 2  # the last one counts
HIDDEN, UNUSED, WIDTH, n = 1, 2, 128, 3
def other():
    BLK_M = 7
def helper():
    µ = "µ"; EPI: int = 0x40
def make(M, tile=WIDTH, stages=3):
    BLK_M, BLK_N, HIDDEN = 128, 64, 5
    TILES, FAST = M // BLK_M, True
    @T.prim_func
    def kernel(n: T.int32):
        phase = 0
        phase ^= DEPTH + n + HIDDEN + helper()
def anything(**options):
    BLK_M = 128
made = other()
"""
SCALE = """\
from tvm.script import tirx as T
THREADS = 32
def scale(rows=4):
    COLUMNS = 64
    @T.prim_func
    def kernel(x: T.Buffer((rows, COLUMNS), "float32")):
        STEP = 1
        T.device_entry()
        row = T.cta_id([rows])
        column = T.thread_id([THREADS])
        x[row, column * STEP] = T.float32(2)
    return kernel
"""


def values(kernel, text=FILE):
    return {name: constant.value for name, constant in constants_of(text, kernel).items()}


def test_a_factory_has_its_own_constants_and_those_of_what_it_uses():
    assert values("make") == {"DEPTH": 2, "BLK_M": 128, "BLK_N": 64, "HIDDEN": 5, "EPI": 64}
    assert values("made") == values("__main__") == {"BLK_M": 7}
    assert values("anything") == values("missing") == values("make", "def make(:") == {}
    assert {k: v for k, (v, _) in defaults_of(FILE, "make").items()} == {"tile": 128, "stages": 3}


def test_only_the_digits_change():
    edited = with_values(
        FILE, constants_of(FILE, "make"), {"BLK_M": 8, "BLK_N": 1024, "DEPTH": 6, "EPI": 32}
    )
    pairs = zip(FILE.split("\n"), edited.split("\n"), strict=True)
    assert [new for old, new in pairs if new != old] == [
        "DEPTH = 6  # the last one counts",
        '    µ = "µ"; EPI: int = 32',
        "    BLK_M, BLK_N, HIDDEN = 8, 1024, 5",
    ]
    with pytest.raises(InputError, match="line 2, and must be a whole number, not 'x'"):
        with_values(FILE, constants_of(FILE, "make"), {"DEPTH": "x"})


@pytest.mark.parametrize("where", ["file", "module"])
def test_a_pair_sets_a_constant_for_one_build(where, tmp_path, monkeypatch):
    (file := tmp_path / "scaling.py").write_text(SCALE)
    monkeypatch.syspath_prepend(tmp_path)
    target = f"{file}:scale" if where == "file" else "scaling:scale"
    plain = load_launch(target, {}).kernel.script()
    launch = load_launch(target, {"THREADS": 17, "COLUMNS": 99, "STEP": 5, "rows": 3})
    assert all(text in launch.kernel.script() for text in ("[17]", "(3, 99)", "5"))
    assert "THREADS is 17, and not 32 as line 2 has it. The file is unchanged." in notes_of(launch)
    assert (load_launch(target, {}).kernel.script(), file.read_text()) == (plain, SCALE)
    with pytest.raises(InputError, match="Did you mean 'THREADS'"):
        load_launch(target, {"THREAD": 64})
    sys.modules.pop("scaling", None)
