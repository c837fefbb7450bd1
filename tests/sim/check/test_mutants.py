"""Some of the mutants of benchmarks/mutation, with what each must be told."""

import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from warpsight.jobs.prepare import prepare
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.frontends.tirx.target import load_launch

mutants = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/mutation/mutants.py"))[
    "mutants"
]
SHAPES = {
    "hopper-gemm": {"M": 256, "N": 256, "K": 320},
    "hopper-attention": {"seq_len": 384, "heads": 1},
    "gemm-step1": {},
    "gemm-step7": {"M": 256, "N": 128, "K": 256, "ctas": 1},
}


@cache
def job_of(kernel):
    entry = CATALOGUE[kernel]
    job = prepare(lambda: load_launch(entry.factory, entry.complete(SHAPES[kernel])), {}, entry.gpu)
    return job, list(mutants(job.program, set(job.program.sites)))


@pytest.mark.parametrize(
    ("kernel", "line", "change", "code", "words"),
    [
        ("hopper-gemm", "must outlive the peer's", "deleted", "early-exit", "cluster_sync"),
        ("hopper-gemm", "must outlive the stores", "deleted", "early-exit", "TMA store"),
        ("hopper-gemm", "wgmma.wait(1)", "one more group", "race", "lets 2 groups run on"),
        ("hopper-gemm", "wgmma.wait(0)", "deleted", "wgmma-wait", "left room for 1 group"),
        ("hopper-attention", "pass_turn()", "one more warp", "barrier-size", "288"),
        ("gemm-step1", "parts.sync_cta()", "deleted", "race", "tmem_address"),
        ("gemm-step7", "mma2tma.wait", "deleted", "race", "no wait for it to be emptied"),
        ("gemm-step7", "ld2mma.wait", "deleted", "race", "ld2mma"),
        ("gemm-step7", "tma2mma.wait", "the other parity", "race", "must be for parity 0"),
        ("gemm-step7", "ld2mma.wait", "the other parity", "hang", "No MMA has run yet"),
    ],
)
def test_the_first_finding_names_the_cause(kernel, line, change, code, words):
    job, every = job_of(kernel)
    mutant = next(
        each
        for each in every
        if each.change == change
        and line in job.program.sources[each.file].split("\n")[each.line - 1]
    )
    first = replace(job, program=mutant.program).check().findings[0]
    assert (first.severity, first.code) == ("error", code)
    assert words in first.message
