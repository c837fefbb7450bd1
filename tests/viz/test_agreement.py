"""The views of a run say the same, whatever the kernel. tests/agreement.py has the rules.

The gallery's kernels are held to them where they are run anyway: in test_faults_in_app.py, and in
tests/kernels/test_value_bugs.py.
"""

import pytest

import warpsight
from tests.agreement import assert_views_agree
from warpsight.kernels.bugs import BUGS
from warpsight.kernels.catalogue import CATALOGUE

QUICK = ("gemm-step9", "simt-gemm-tiled")
REGISTRY = (
    "nvfp4_gemm",
    "deepgemm_sm100_fp8_gemm_1d1d",
    "deepgemm_sm100_tf32_hc_prenorm_gemm",
    "deepgemm_sm100_fp8_mqa_logits",
    "cudnn_sm100_bsa_forward_blk64",  # whose buffers overlap
    "cudnn_sm100_dense_blockscaled_gemm_persistent_amax",
    "selective_state_update_stp_vertical",
    "flashinfer_rmsnorm",
    "merge_state",
    "rmsnorm",
)
SMALLER = {
    "simt-gemm-naive": {"M": 128, "N": 128, "K": 128},
    "simt-gemm-tiled": {"M": 128, "N": 128, "K": 128},
    "triton-gemm": {"K": 512, "style": "pointers"},
    "triton-attention": {"seq_len": 512},
    "hopper-gemm": {"K": 512},
    "hopper-attention": {"seq_len": 1024},
    "deepgemm_sm100_fp8_gemm_1d1d": {"config": "m4096_n576_k7168"},
    "rmsnorm": {"config": "hs128_bs32"},
}
KERNELS = [*(name for name in CATALOGUE if name not in BUGS), *REGISTRY]


def marks_of(name):
    if name.startswith("triton-"):
        return [pytest.mark.triton]
    return [pytest.mark.slow] * (name not in QUICK)


@pytest.mark.parametrize("name", [pytest.param(n, marks=marks_of(n)) for n in KERNELS])
def test_the_views_agree(name):
    assert_views_agree(warpsight.simulate(name, **SMALLER.get(name, {})))
