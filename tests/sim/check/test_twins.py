"""Hopper's rules, on the kernels that benchmarks/twins runs on an H100."""

import csv
import runpy
from pathlib import Path

import pytest

import warpsight
from warpsight.kernels.bugs.bug import marked_lines

BENCHMARKS = Path(__file__).parents[3] / "benchmarks"
FILE = BENCHMARKS / "twins/broken.py"
TWINS = runpy.run_path(str(FILE))["TWINS"]
KERNELS = {factory.__name__: factory for factory, _ in TWINS.values()}


@pytest.mark.parametrize("fault", TWINS)
def test_a_broken_twin_is_found_at_its_line(fault):
    factory, code = TWINS[fault]
    first = warpsight.check(factory, gpu="h100", fault=fault, ctas=12).findings[0]
    assert first.code == code
    assert code == "launch-limit" or first.line in marked_lines(FILE)[fault]


@pytest.mark.parametrize("factory", KERNELS.values(), ids=KERNELS)
def test_a_corrected_twin_is_clean(factory):
    assert warpsight.check(factory, gpu="h100", ctas=12).findings == []


def test_the_card_ran_them_all_and_got_every_corrected_twin_right():
    with (BENCHMARKS / "data/h100_twins.csv").open() as file:
        outcomes = {row["name"]: row["outcome"] for row in csv.DictReader(file)}
    assert outcomes.keys() == {*TWINS, *KERNELS}
    assert {outcomes[name] for name in KERNELS} == {"right"}
