"""The rules that a kernel can break. docs/findings.md explains each under its code.

Users write these codes in their kernels and scripts: add new ones, and never rename one.
"""

from typing import Literal

Kind = Literal["deadlock", "race", "barrier", "fence", "resource", "bounds", "memory", "value"]
Severity = Literal["error", "warning"]

_CODES: dict[Kind, tuple[str, ...]] = {
    "deadlock": ("hang", "endless-loop"),
    "race": (
        *("race", "other-thread", "lane-race", "global-race", "relaxed", "early-exit"),
        *("tmem-wait", "mma-order", "wgmma-wait"),
    ),
    "barrier": (
        *("barrier-init", "arrival-count", "expect-tx", "barrier-size", "role-sync"),
        *("wrong-phase", "missed-phase"),
    ),
    "fence": (
        *("proxy-fence", "reuse-fence", "init-fence", "tensormap-fence"),
        *("fence-before-sync", "fence-after-sync", "wgmma-fence"),
    ),
    "resource": ("launch-limit", "setmaxnreg", "tmem-alloc", "cta-pair", "partial-warp"),
    "bounds": ("out-of-bounds", "tmem-lanes", "unwritten-output"),
    "memory": ("uninitialized", "swizzle", "alignment", "tensor-map"),
    "value": ("wrong-value",),
}
KIND_OF: dict[str, Kind] = {code: kind for kind, codes in _CODES.items() for code in codes}
