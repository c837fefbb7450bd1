"""The lessons with no browser: Streamlit's controls then give their defaults."""

import pkgutil

import pytest

import warpsight
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.teaching.traffic import gemm_loads
from warpsight.viz.app.lessons.lesson import SMALL_SIDE, in_bytes
from warpsight.viz.app.pages.lessons import LESSONS


def run_of(ending):
    if not ending.kernel.startswith("simt"):
        return warpsight.simulate(ending.kernel, **ending.params)
    entry = CATALOGUE[ending.kernel]  # traced here, which saves a build
    params = entry.complete(ending.params | {"M": 64, "N": 64})
    return warpsight.simulate(pkgutil.resolve_name(entry.factory), entry.gpu, **params)


def evidence_of(lesson):
    ending = LESSONS[lesson].show()
    return ending.evidence(run_of(ending))


def number(text):
    return float(text.split()[0].replace(",", "").removesuffix("%"))


@pytest.mark.parametrize(
    ("lesson", "figure", "value"),
    [  # these follow from the kernel's source, whatever the model's timing
        ("1 Warps", "In a cluster", "2"),
        ("5 Layouts", "TMEM columns held", "512"),
        ("6 Tiling", "Loaded from L2", in_bytes(gemm_loads(64, 64, SMALL_SIDE, 16, "fp32"))),
        ("9 Waves", "Tiles on the busiest SM", "2"),
    ],
)
def test_a_lesson_reads_its_evidence_from_the_run(lesson, figure, value):
    assert evidence_of(lesson)[figure] == value


@pytest.mark.parametrize("lesson", ["3 Coalescing", "4 Banks"])
def test_the_real_kernel_wastes_what_the_lesson_says(lesson):
    taken, needed = map(number, evidence_of(lesson).values())
    assert taken > 4 * needed


def test_the_real_gemm_is_under_its_roof_and_l2_carries_more_than_hbm():
    of_l2, of_hbm, percent = map(number, evidence_of("7 Roofline").values())
    assert of_l2 < of_hbm
    assert 0 < percent < 100


def test_l2_serves_the_repeated_reads_of_attention():
    from_l2, from_hbm = map(number, evidence_of("8 Fusion").values())
    assert 1.5 <= from_hbm < from_l2 <= 8.5  # MiB: Q, K and V once, and all that is asked for


def test_sizes():
    sizes = [0, 1023, 1024, 1.5 * 2**20, 2**41]
    assert list(map(in_bytes, sizes)) == ["0 B", "1023 B", "1 KiB", "1.5 MiB", "2048 GiB"]
