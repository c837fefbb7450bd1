"""Every bug of the gallery is found, and no correct kernel is blamed."""

import pytest

import warpsight
from warpsight.kernels.bugs import BUGS
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.frontends.tirx.target import load_launch

UPSTREAM = ("gemm", "fa4")
TRITON = ("triton-gemm", "triton-attention")  # which tests/triton checks
OURS = [name for name in CATALOGUE if name not in (*BUGS, *UPSTREAM, *TRITON)]
FOUND_BY_CHECK = {name: bug for name, bug in BUGS.items() if not bug.changes_only_values}
ONE_FOR_EACH_KERNEL = {bug.kernel: bug for bug in BUGS.values()}  # fixed, a kernel's bugs are one


def check(name, **params):
    """Traced in this process, which is quicker than by name."""
    entry = CATALOGUE[name]
    return warpsight.check(
        lambda: load_launch(entry.factory, entry.complete(params)), gpu=entry.gpu
    )


@pytest.mark.parametrize("bug", FOUND_BY_CHECK.values(), ids=FOUND_BY_CHECK)
def test_the_first_finding_is_the_bug(bug):
    run = check(bug.name)
    first = run.findings[0]
    assert (first.code, first.severity) == (bug.code, bug.severity)
    assert bug.file.samefile(first.file)
    assert first.line in bug.lines
    assert run.failed == (bug.severity == "error")


@pytest.mark.parametrize("bug", ONE_FOR_EACH_KERNEL.values(), ids=ONE_FOR_EACH_KERNEL)
def test_a_fixed_kernel_is_clean(bug):
    assert check(bug.name, fixed=True).findings == []


@pytest.mark.parametrize("name", OURS)
def test_our_kernels_keep_every_rule(name):
    run = check(name, **({"M": 128, "N": 128, "K": 128} if name.startswith("simt") else {}))
    assert run.findings == []
    assert run.coverage.gaps == []


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("gemm", {}),
        ("gemm", CATALOGUE["gemm"].small),  # its start-up has a relaxed barrier
        ("fa4", {}),
        ("fa4", {"seq_len": 1024, "causal": True}),
    ],
)
def test_upstream_gets_only_the_warnings_that_the_manual_lists(name, params):
    run = warpsight.check(name, **params)  # by name, to share the builds of other tests
    assert not run.failed
    own = {"tmem-wait", "mma-order"} if name == "fa4" else {"early-exit"} if params else set()
    assert {f.code for f in run.findings} == {"fence-before-sync", "fence-after-sync", *own}
