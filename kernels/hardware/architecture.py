"""Which architecture to compile a kernel for."""

from typing import Any

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.tirx.lower import BLACKWELL, HOPPER, required_arch

_FAMILIES = {
    HOPPER: ("an H100 or H200", {HOPPER}),
    BLACKWELL: ("a B200", {BLACKWELL, "sm_103a", "sm_110a"}),
}


def choose_arch(func: Any, wanted: str | None) -> str:
    """`wanted`, if the unlowered kernel can run there. Without one, the chip that it needs."""
    needed = required_arch(func)
    if needed is None:
        return wanted or str(func.attrs.get("tirx.cuda_arch", HOPPER))
    chip, archs = _FAMILIES[needed]
    if wanted and wanted not in archs:
        raise InputError(
            f"Wrong GPU: the kernel's instructions need {needed}, not {wanted}. "
            f"Use --bundle DIR and run that on {chip}, or simulate the kernel."
        )
    return wanted or needed
