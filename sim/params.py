"""Parameters as text: on the command line, in links and in titles."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress

from warpsight.sim.launch import Param


def parse_value(text: str) -> Param:
    """4k is 4096, and 1e3 is a whole number. JSON has no NaN or infinity, so those stay words."""
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    with suppress(ValueError):
        return int(text)
    if kilo := re.fullmatch(r"(\d{1,12})[kK]", text):
        return 1024 * int(kilo[1])
    if re.fullmatch(r"\d(\.\d+)?[eE]\d", text) and float(text).is_integer():
        return int(float(text))
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            return number
    return text


def spell_value(value: Param) -> str:
    """As it is typed. None leaves the choice to the kernel."""
    if isinstance(value, bool):
        return str(value).lower()
    return "auto" if value is None else str(value)


def spell_call(kernel: str, params: Mapping[str, Param]) -> str:
    """Such as "fa4 heads=8 causal=true"."""
    pairs = (f"{name}={spell_value(value)}" for name, value in params.items() if value is not None)
    return " ".join([kernel, *pairs])
