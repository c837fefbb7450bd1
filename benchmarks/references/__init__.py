"""What takes the place of a GPU library in the tests of tirx-kernels, by the kernel's name.

Each formula here covers the options that its kernel's smallest configuration uses.
"""

from references import (
    attention,
    deep_gemm,
    delta_rule,
    elementwise,
    flex_attention,
    gemms,
    mamba,
    norms,
    sparse_attention,
    top_k,
)
from references.reference import Reference

_FAMILIES = (
    attention,
    deep_gemm,
    delta_rule,
    elementwise,
    flex_attention,
    gemms,
    mamba,
    norms,
    sparse_attention,
    top_k,
)
REFERENCES: dict[str, Reference] = {
    name: reference for family in _FAMILIES for name, reference in family.REFERENCES.items()
}
