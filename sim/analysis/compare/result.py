"""What comparing two runs gives. The fields are the keys of `compare --json`."""

from typing import Any

import msgspec
import numpy as np

from warpsight.sim.launch import Param
from warpsight.sim.run import Origin


class Side(msgspec.Struct, frozen=True):
    kernel: str
    params: dict[str, Param]
    origin: Origin
    bottleneck: str | None = None


class Figure(msgspec.Struct, frozen=True):
    """One quantity in both runs. What a run cannot know is None."""

    first: float | None
    second: float | None
    error: float | None  # second / first − 1

    @classmethod
    def of(cls, first: float | None, second: float | None) -> "Figure":
        return cls(first, second, second / first - 1 if first and second is not None else None)


class Fraction(msgspec.Struct, frozen=True):
    """A share of a role's time, from 0 to 1, in both runs."""

    first: float | None
    second: float | None
    difference: float | None  # second − first

    @classmethod
    def of(cls, first: float | None, second: float | None) -> "Fraction":
        return cls(first, second, None if first is None or second is None else second - first)


class RoleRow(msgspec.Struct, frozen=True):
    role: str
    waiting: Fraction
    cycles: Figure  # that one warp waits, in the life of one CTA
    run_cycles: Figure  # and in the whole run, if both are simulations


class SiteRow(msgspec.Struct, frozen=True):
    """A role's waits on one source line, or its time in one named range."""

    role: str
    name: str
    file: str | None
    line: int | None
    share: Fraction
    cycles: Figure  # of one warp, in the life of one CTA
    run_cycles: Figure  # and in the whole run, if both are simulations


class BreakdownRow(msgspec.Struct, frozen=True):
    name: str  # a key of `breakdown` in `simulate --json`
    cycles: Figure


class Changed(msgspec.Struct, frozen=True):
    name: str
    first: Param  # None if it is not given
    second: Param


class Changes(msgspec.Struct, frozen=True):
    params: list[Changed]
    gpu: list[Changed]  # its parameters, if both runs are simulations of one chip
    diff: str  # of the source, in unified form
    other_problem: bool  # whether their tensors differ in size


class Drift(msgspec.Struct, frozen=True):
    """The operation from which one run stays ahead of the other."""

    role: str
    name: str
    file: str | None
    line: int | None
    block: int
    warp: int
    occurrence: int  # from 0
    cycles: Figure  # when it ends, since its CTA's entry


class Comparison(msgspec.Struct, frozen=True, kw_only=True):
    first: Side
    second: Side
    time_us: Figure
    cycles: Figure
    iteration_cycles: Figure
    roles: list[RoleRow]
    waits: list[SiteRow]  # the largest difference first
    ranges: list[SiteRow]  # in their place, if one run is another tool's trace
    matched: int  # operations
    drift: Drift | None
    notes: list[str]
    changes: Changes
    breakdown: list[BreakdownRow]  # if both are simulations. The largest difference first

    @property
    def tests_the_model(self) -> bool:
        """Whether this is a measurement against a simulation, and not a before and an after."""
        return (self.first.origin.kind == "simulated") != (self.second.origin.kind == "simulated")

    def summary(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return msgspec.to_builtins(self, enc_hook=np.generic.item)

    def __repr__(self) -> str:
        from warpsight.sim.analysis.compare.text import as_text  # it builds on this module

        return as_text(self)
