import re
from pathlib import Path

import pytest

from warpsight import InputError
from warpsight.sim import gpu
from warpsight.sim.gpu import load_gpu, shipped_gpus

MINE = """format = 1
name = "Mine é"
arch = "sm_100a"
[parameters]
sm_count = { value = 100, unit = "count", status = "assumed", source = "a guess" }
"""
REORDERED = """arch = "sm_100a"
name = "Mine é"
format = 1
[parameters.sm_count]
source = "a guess"
status = "assumed"
unit = "count"
value = 100
"""


def test_the_model_reads_every_shipped_parameter():
    model = (Path(gpu.__file__).with_name(folder) for folder in ("hardware", "sampling"))
    code = "".join(path.read_text() for folder in model for path in folder.glob("*.py"))
    for name in shipped_gpus():
        parameters = load_gpu(name).parameters
        assert set(parameters) <= set(re.findall(r'"(\w+)"', code))
        assert all(parameter.source for parameter in parameters.values())


@pytest.mark.parametrize("name", ["B200", "H100"])
def test_the_manual_lists_the_fitted_parameters(name):
    page = (Path(__file__).parents[2] / "docs/accuracy.md").read_text("utf-8")
    cells = re.findall(rf"^\| {name} \| (`.*?) \|", page, re.M)
    fitted = {key for key, each in load_gpu(name).parameters.items() if each.status == "fitted"}
    assert set(re.findall(r"\w+", " ".join(cells))) == fitted


@pytest.mark.parametrize("saved", [MINE, "\ufeff" + MINE, MINE.replace("\n", "\r\n"), REORDERED])
def test_a_file_takes_what_it_leaves_out_from_the_shipped_chip(tmp_path, saved):
    path = tmp_path / "mon gpu à moi.toml"
    path.write_bytes(saved.encode())
    mine = load_gpu(path)
    assert (mine.name, mine["sm_count"], mine["tensor_rate"]) == ("Mine é", 100, 8192)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("sm_count", "sm_cont", "'sm_cont'. Did you mean 'sm_count'"),
        ("status", "satus", "in sm_count: 'satus'. Did you mean 'status'"),
        ("[parameters]", "[parameter]", "'parameter'. Did you mean 'parameters'"),
        ('name = "Mine é"', "", "missing required field `name`"),
        ("sm_count = {", "sm_count = 100 # {", "Write sm_count as { value = …"),
        ("sm_count", "a." * 50_000 + "a", "Line 5 has over 100 dots"),
        ("100,", "[" * 50_000, "nested hundreds of levels"),
        ("100,", "0,", "whole number from 1"),
        ("100,", "nan,", "not nan"),
        ("100,", '"100",', "sm_count: Expected `float`"),
        ('"count"', '"SMs"', "counted in 'count'"),
        ("format = 1", "format = 2", "format 2"),
        ("format = 1", "format =\xa01", "TOML.*no-break spaces"),
        ("sm_100a", "sm_80", "sm_80"),
        ("[parameters]", "[parameters", "line 4"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_in_a_file_is_named(tmp_path, old, new, message):
    path = tmp_path / "gpu.toml"
    path.write_text(MINE.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_gpu(path)


def test_a_huge_file_is_refused(tmp_path):
    path = tmp_path / "gpu.toml"
    path.write_text("#" * (gpu.MAX_FILE_BYTES + 1))
    with pytest.raises(InputError, match="over 1 MB"):
        load_gpu(path)


@pytest.mark.parametrize("value", [0, -1, float("inf"), "fast", True])
def test_a_rate_must_be_a_positive_number(value):
    with pytest.raises(InputError, match="tma_rate must be"):
        load_gpu("b200").with_values({"tma_rate": value})


def test_what_the_b200_takes_from_the_h100_is_what_was_measured_there():
    source = "as measured on the H100"
    h100 = load_gpu("h100").parameters
    taken = {n: p for n, p in load_gpu("b200").parameters.items() if p.source == source}
    assert len(taken) > 20
    for name, parameter in taken.items():
        assert (h100[name].value, h100[name].status) == (parameter.value, "measured"), name
