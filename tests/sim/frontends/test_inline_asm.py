import pytest
import torch
from tvm.script import tirx as T

import warpsight

SHIFT = r"""
__device__ __forceinline__ unsigned int shift(unsigned int value, unsigned int by) {
  unsigned int r;
  asm("shl.b32 %0, %1, %2;" : "=r"(r) : "r"(value), "r"(by));
  return r;
}
"""
TIMES_POWER = r"""
__device__ float times_power(float x, unsigned n) {
  // adds to the exponent
  float out;
  asm volatile("{\n\t" ".reg .s32 bits, e;\n\t"
    "mov.b32 bits, %1; shl.b32 e, %2, 23; add.s32 bits, bits, e; mov.b32 %0, bits;\n\t" "}"
    : "=f"(out) : "f"(x), "r"(n) : "memory");
  return out;
}
"""


def build(source):
    @T.prim_func
    def kernel(x: T.Buffer((32,), "float32"), y: T.Buffer((32,), "float32")):
        T.device_entry()
        T.cta_id([1])
        lane = T.thread_id([32])
        n = T.cuda.func_call(
            "shift", T.uint32(1), T.uint32(lane % 2 * 32), source_code=SHIFT, return_type="uint32"
        )
        y[lane] = T.cuda.func_call(
            "times_power", x[lane], n, source_code=source, return_type="float32"
        )

    factors = torch.tensor([2.0, 1.0] * 16)  # a shift by 32 gives 0
    return warpsight.Launch(kernel, outputs=("y",), reference=lambda x: x * factors)


def test_the_instructions_of_a_wrapper_are_computed():
    assert warpsight.verify(build, source=TIMES_POWER).verification.status == "right"


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("return out;", "return 2 * out;", "function times_power"),
        ('"f"(x)', '"f"(x + 1)', "function times_power"),
        ("shl.b32 e,", "bra done; shl.b32 e,", "instruction bra"),
    ],
)
def test_any_other_cuda_is_refused(old, new, named):
    with pytest.raises(warpsight.InputError, match=named):
        warpsight.simulate(build, source=TIMES_POWER.replace(old, new))
