"""GPU files: every number of the model, each with its unit, status and source."""

import re
import tomllib
from collections.abc import Mapping
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec.structs import replace

from warpsight.sim.errors import InputError, too_deep, unknown

FORMAT = 1
SHIPPED = Path(__file__).parent / "gpus"
# A file takes the parameters that it leaves out from here, so that it outlives their addition.
REFERENCE_GPU = {"sm_100a": "b200", "sm_90a": "h100"}
FAMILY = {"sm_100a": "Blackwell", "sm_90a": "Hopper"}
MAX_FILE_BYTES = 2**20
MAX_DOTS = 100  # in a line, because tomllib's memory grows with the square of a key's parts
SET_BY_USER = "set by the user"
_MAY_BE_ZERO = ("cycles", "µs", "ns", "factor")
_WHOLE = ("count", "bytes")
_RANGE = {"count": (1, 2**17), "cycles": (0, 1e7), "factor": (0, 1e3)}
Part = TypeVar("Part", bound=msgspec.Struct)


class Parameter(msgspec.Struct, frozen=True):
    value: float
    unit: str
    status: Literal["measured", "published", "fitted", "assumed"]
    source: str


class GpuFile(msgspec.Struct, frozen=True):
    format: int
    name: str
    arch: str
    parameters: dict[str, Parameter] = {}

    def __getitem__(self, name: str) -> float:
        return self.parameters[name].value

    def whole(self, name: str) -> int:
        """A count, a size or a number of cycles."""
        return round(self.parameters[name].value)

    @property
    def settings(self) -> dict[str, float]:
        """The parameters that `with_values` changed."""
        return {name: p.value for name, p in self.parameters.items() if p.source == SET_BY_USER}

    def with_values(self, values: Mapping[str, object]) -> "GpuFile":
        """A copy with some parameters changed."""
        changed = {}
        for name, value in values.items():
            if isinstance(value, bool) or not isinstance(value, int | float):
                raise InputError(f"The GPU parameter {name} must be a number, not {value!r}.")
            changed[name] = Parameter(value, self._get(name).unit, "assumed", SET_BY_USER)
        return self._with(changed)

    def _get(self, name: str) -> Parameter:
        if name not in self.parameters:
            raise unknown(f"{self.name} parameter", name, self.parameters)
        return self.parameters[name]

    def _with(self, changed: Mapping[str, Parameter]) -> "GpuFile":
        for name, new in changed.items():
            unit = self._get(name).unit
            if new.unit != unit:
                raise InputError(f"{name} is counted in {unit!r}, not {new.unit!r}.")
            low, high = _RANGE.get(unit, (0 if unit in _MAY_BE_ZERO else 1e-3, 1e12))
            if not low <= new.value <= high or (unit in _WHOLE and new.value % 1):
                kind = "a whole number" if unit in _WHOLE else "a number"
                raise InputError(
                    f"{name} must be {kind} from {low:g} to {high:g}, not {new.value}."
                )
        return replace(self, parameters={**self.parameters, **changed})


def shipped_gpus() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_gpu(gpu: str | PathLike[str]) -> GpuFile:
    """A shipped GPU by its name, or a user's TOML file."""
    name = str(gpu)
    if name.lower() in shipped_gpus():
        path = SHIPPED / f"{name.lower()}.toml"
    elif name.lower().endswith(".toml") or Path(name).is_file():
        path = Path(name)
    else:
        raise InputError(f"Unknown GPU {name!r}. Choose {', '.join(shipped_gpus())} or FILE.toml.")
    text = _read_text(path)
    try:
        given = _parse(text)
        return replace(_reference(given.arch)._with(given.parameters), name=given.name)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def completed(saved: GpuFile) -> GpuFile:
    """A run file's GPU, with the parameters that releases since then have added."""
    reference = _reference(saved.arch)
    known = {name: p for name, p in saved.parameters.items() if name in reference.parameters}
    return replace(saved, parameters=reference._with(known).parameters | saved.parameters)


def _reference(arch: str) -> GpuFile:
    if arch not in REFERENCE_GPU:
        raise unknown("arch", arch, REFERENCE_GPU)
    return _shipped(REFERENCE_GPU[arch])


@cache
def _shipped(name: str) -> GpuFile:
    return _parse(_read_text(SHIPPED / f"{name}.toml"))


def _read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(
                f"{path} is over {MAX_FILE_BYTES >> 20} MB, the limit for a GPU file. "
                "It needs only the parameters that differ from the shipped chip's."
            )
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from error


def _parse(text: str) -> GpuFile:
    for number, line in enumerate(text.split("\n"), 1):
        if len(re.findall(r"\.[^.]", line)) > MAX_DOTS:
            raise InputError(f"Line {number} has over {MAX_DOTS} dots. Shorten its key or text.")
    try:
        table = tomllib.loads(text)
    except ValueError as error:
        pasted = " It has no-break spaces, as from a web page: retype them." * ("\xa0" in text)
        raise InputError(f"This is not valid TOML: {error}.{pasted}") from error
    except RecursionError as error:
        raise too_deep("It") from error
    if type(version := table.get("format")) is int and version != FORMAT:
        raise InputError(f"It has format {version}, and this Warpsight reads {FORMAT}.")
    if isinstance(parameters := table.get("parameters"), dict):
        table["parameters"] = {name: _convert(p, Parameter, name) for name, p in parameters.items()}
    return _convert(table, GpuFile, "the file")


def _convert(table: Any, kind: type[Part], name: str) -> Part:
    keys = kind.__struct_fields__
    if not isinstance(table, dict):
        raise InputError(f"Write {name} as {{ {', '.join(f'{key} = …' for key in keys)} }}.")
    if stray := [key for key in table if key not in keys]:
        raise unknown(f"key in {name}:", stray[0], keys)
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"In {name}: {error}.") from error
