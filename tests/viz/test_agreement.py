"""The views of a run say the same, whatever the kernel. tests/agreement.py has the rules."""

import pytest

import warpsight
from tests.agreement import assert_views_agree
from warpsight.jobs.checked import checked_run
from warpsight.jobs.prepare import prepare
from warpsight.kernels.bugs import BUGS
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.frontends.tirx.target import load_launch

QUICK = ("gemm-step9", "simt-gemm-tiled", "bug-early-release", "bug-same-phase")
REGISTRY = {
    "nvfp4_gemm": {},
    "deepgemm_sm100_fp8_gemm_1d1d": {"config": "m4096_n576_k7168"},
    "deepgemm_sm100_tf32_hc_prenorm_gemm": {},
    "deepgemm_sm100_fp8_mqa_logits": {},
    "cudnn_sm100_bsa_forward_blk128": {},
    "cudnn_sm100_dense_blockscaled_gemm_persistent_amax": {},
    "selective_state_update_stp_vertical": {},
    "flashinfer_rmsnorm": {},
    "merge_state": {},
    "rmsnorm": {},
}


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=[pytest.mark.slow] * (n not in QUICK)) for n in CATALOGUE]
)
def test_a_kernel_of_the_catalogue(name):
    entry = CATALOGUE[name]
    job = prepare(lambda: load_launch(entry.factory, entry.complete({})), {}, entry.gpu)
    assert_views_agree(checked_run(job) if name in BUGS else job.simulate())


@pytest.mark.slow
@pytest.mark.parametrize("name", REGISTRY)
def test_a_kernel_of_the_registry(name):
    assert_views_agree(warpsight.simulate(name, **REGISTRY[name]))
