"""Ordinary Triton kernels are right and clean on both chips, and planted mistakes are found."""

from functools import partial

import pytest

import warpsight

pytestmark = pytest.mark.triton
on_both_chips = pytest.mark.parametrize("chip", ["h100", "b200"])
SMALL = {
    "vector_add": {"n": 5000},
    "softmax": {"rows": 8},
    "layer_norm": {"rows": 4},
    "transpose": {"rows": 80, "columns": 144},
    "column_sum": {"rows": 200, "columns": 160},
    "gluon_pipeline": {"rows": 64},
}


def line_of(file, text):
    return next(n for n, line in enumerate(file.read_text().splitlines(), 1) if text in line)


@on_both_chips
@pytest.mark.parametrize("name", SMALL)
def test_an_example_passes_its_own_check(name, chip, example, main_of):
    with warpsight.virtual_gpu(chip) as gpu:
        main_of(example(name))(**SMALL[name])
    (run,) = gpu.runs
    assert run.findings == [] and run.time_us > 0
    assert {site.file for site in run.sites.values()} == {str(example(name))}


@on_both_chips
@pytest.mark.parametrize(
    ("kernel", "params"),
    [
        ("triton-gemm", {"style": "pointers", "M": 200, "N": 272, "K": 304}),
        ("triton-gemm", {"style": "descriptors", "M": 200, "N": 272, "K": 304}),
        ("triton-gemm", {"style": "persistent", "num_warps": 4}),
        ("triton-attention", {"causal": True, "seq_len": 256}),
    ],
)
def test_the_catalogues_kernels_are_right(kernel, params, chip):
    run = warpsight.verify(kernel, chip, **params)
    assert run.verification.status == "right" and run.findings == []
    if params.get("style") == "persistent":
        assert {"loader", "mma"} <= set(run.roles)
        assert {"a_tile", "b_tile"} <= {region.name for region in run.regions}


def test_two_ctas_share_a_tile():
    from warpsight.kernels.triton.matmul import matmul

    tile = {"block_m": 128, "block_n": 256, "block_k": 64, "num_ctas": 2}
    run = warpsight.verify(partial(matmul, 256, 256, 256, "fp16", style="descriptors", **tile))
    assert (run.grid, run.cluster) == ((4, 1, 1), (2, 1, 1))
    assert run.verification.status == "right" and run.findings == []


def test_gluons_own_names_are_kept(example, main_of):
    run = warpsight.simulate(main_of(example("gluon_pipeline")), "h100")
    assert run.roles == ["consumer", "producer", "idle"]
    assert {r.name: r.slots for r in run.regions} == {"ring": 3, "full": 3, "empty": 3}


@pytest.mark.parametrize(
    ("name", "right", "wrong", "code"),
    [
        ("vector_add", "total, inside)", "total)", "out-of-bounds"),
        ("softmax", 'at, inside, -float("inf"))', "at)", "out-of-bounds"),
        ("transpose", "x + row * columns", "x + row * (columns + 16)", "out-of-bounds"),
        ("gluon_pipeline", "stage), (lap & 1) ^ 1)", "stage), lap & 1 | 0)", "hang"),
    ],
)
def test_a_planted_mistake_is_found_at_its_line(name, right, wrong, code, example, main_of):
    file = example(name, right, wrong)
    first = warpsight.check(partial(main_of(file), **SMALL[name]), "h100").findings[0]
    assert (first.severity, first.code, first.file) == ("error", code, str(file))
    assert first.line == line_of(file, wrong)


def test_a_consumer_that_never_flips_its_phase_is_named(example, main_of):
    file = example("gluon_pipeline", "stage), lap & 1)", "stage), 0)")
    run = warpsight.check(main_of(file), "h100")
    assert run.failed
    assert f"gluon_pipeline.py:{line_of(file, 'stage), 0)')} " in run.findings[0].message


def test_a_wrong_stride_inside_the_tensor_is_found_at_its_store(example, main_of):
    file = example("transpose", "column * rows + row", "column * (rows - 16) + row")
    call = partial(main_of(file), **SMALL["transpose"])
    run = warpsight.verify(warpsight.Launch(call, outputs=("out",), reference=lambda x: x.T))
    assert run.verification.status == "wrong"
    assert line_of(file, "rows - 16") in [f.line for f in run.findings if f.code == "wrong-value"]
