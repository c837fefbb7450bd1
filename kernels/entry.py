"""One kernel of the catalogue, described without loading tvm."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from warpsight.sim.errors import InputError, unknown
from warpsight.sim.launch import Param

_OTHER_NAMES = {"float16": "fp16", "f16": "fp16", "half": "fp16", "bfloat16": "bf16"}


@dataclass(frozen=True)
class Entry:
    name: str
    summary: str
    factory: str  # "package.module:function", which takes the parameters and returns a Launch
    gpu: str  # the chip that it runs on unless another is asked for
    defaults: Mapping[str, Param]  # None stands for a whole number that the kernel chooses
    check: Callable[..., None]  # takes every parameter; raises InputError for a bad combination
    choices: Mapping[str, tuple[Param, ...]] = field(default_factory=dict)
    # The defaults of `verify`: quick, yet a ring wraps and a persistent CTA gets a second tile.
    small: Mapping[str, Param] = field(default_factory=dict)
    # What other kernels take as a parameter and this one does not, and what to tell whoever asks.
    fixed: Mapping[str, str] = field(default_factory=dict)

    def complete(self, given: Mapping[str, Any]) -> dict[str, Param]:
        """Every parameter, with `given` over the defaults. Raises InputError for a bad one."""
        given = {name: self._as_listed(name, value) for name, value in given.items()}
        for name, value in given.items():
            if name in self.fixed:
                raise InputError(f"{self.name} has no parameter {name}. {self.fixed[name]}")
            if name not in self.defaults:
                raise unknown(f"{self.name} parameter", name, self.defaults)
            if value not in (None, "auto"):
                self._check_value(name, value)
        params = {**self.defaults, **{k: v for k, v in given.items() if v not in (None, "auto")}}
        self.check(**params)
        return params

    def _as_listed(self, name: str, value: Any) -> Any:
        """`FP16` and `torch.float16` are the type that the catalogue calls `fp16`."""
        if name != "dtype":
            return value
        word = str(value).lower().removeprefix("torch.")
        return _OTHER_NAMES.get(word, word) if value is not None else None

    def _check_value(self, name: str, value: Any) -> None:
        if isinstance(self.defaults[name], bool):
            if not isinstance(value, bool):
                raise InputError(f"{name} must be true or false, not {value!r}.")
        elif type(value) is int and value in self.choices.get(name, ()):
            return  # a choice may be 0
        elif not isinstance(self.defaults[name], str) and (type(value) is not int or value <= 0):
            raise InputError(f"{name} must be a positive whole number, not {value!r}.")
        if name in self.choices and value not in self.choices[name]:
            options = ", ".join(map(str, self.choices[name]))
            raise InputError(f"{name} must be one of {options}, not {value!r}.")


def require_multiple(name: str, value: int, step: int, reason: str = "the tile") -> None:
    """Refuse a size that the kernel would silently round."""
    if value % step:
        below = value // step * step
        nearest = f"{below} or {below + step}" if below else str(step)
        raise InputError(f"{name}={value} is not a multiple of {step} ({reason}). Try {nearest}.")
