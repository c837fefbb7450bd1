"""The corpus in benchmarks/. These tests never simulate a time, so they may see every kernel."""

import csv
import lzma
import runpy
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import pytest

import warpsight

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
corpus = SimpleNamespace(**runpy.run_path(str(BENCHMARKS / "corpus/configurations.py")))


def test_the_kernels_set_aside_never_change():
    assert sorted(corpus.SET_ASIDE) == ["column_sum", "row_softmax", "vector_add", "wgmma_gemm"]


@pytest.mark.parametrize(
    ("stem", "aside"), [("h100_corpus", False), ("h100_corpus_set_aside", True)]
)
def test_the_files_hold_their_side_of_the_split_and_no_more(stem, aside):
    with (BENCHMARKS / f"data/{stem}.csv").open(encoding="utf-8") as file:
        samples = {(r["kernel"], r["params"]): int(r["samples"]) for r in csv.DictReader(file)}
    assert list(samples) == [
        (kernel, corpus.spelt(params))
        for kernel, configurations in corpus.CONFIGURATIONS.items()
        for params in configurations
        if (kernel in corpus.SET_ASIDE) == aside
    ]
    by_instruction = Counter()
    with lzma.open(BENCHMARKS / f"data/{stem}_stalls.csv.xz", "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            by_instruction[row["kernel"], row["params"]] += int(row["samples"])
    assert by_instruction == samples


@pytest.mark.parametrize("kernel", corpus.UNSEEN)
def test_check_finds_no_fault(kernel):
    build = runpy.run_path(corpus.target(kernel).removesuffix(":build"))["build"]
    assert not warpsight.check(build, "h100", **corpus.CONFIGURATIONS[kernel][0]).findings


def test_the_triton_files_keep_their_split():
    def kernels_in(stem):
        with (BENCHMARKS / f"data/{stem}.csv").open(encoding="utf-8") as file:
            return {row["kernel"] for row in csv.DictReader(file)}

    aside = kernels_in("h100_triton_set_aside")
    assert aside == {"column_sum", "softmax", "vector_add"}
    assert not aside & kernels_in("h100_triton")
