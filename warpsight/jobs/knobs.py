"""What can be tuned in a kernel, and the values worth trying for each.

A knob is a parameter, or a constant of the kernel's file. Knobs are told from the problem's own
sizes by their names. That is a guess, which `vetting.py` tests before a change is recommended.
"""

import difflib
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.util import decode_source
from pathlib import Path

from warpsight.jobs.lookup import look_up
from warpsight.kernels.catalogue import CATALOGUE, find_entry
from warpsight.sim.analysis.stalls.rings import main_ring, room_for_stages
from warpsight.sim.frontends.tirx.constants import Constant, constants_of, defaults_of, with_values
from warpsight.sim.launch import Param
from warpsight.sim.run import Run

DEPTH = re.compile(r"stage|depth|pipe|ring|slots|n(um)?_?buf", re.IGNORECASE)
TILE = re.compile(r"tile(?!s)|block(?!s)|blk|^[bt][mnk]$", re.IGNORECASE)
CTAS = re.compile(r"^(num_|n_)?(ctas|sms)$|sm_count", re.IGNORECASE)
PADDING = re.compile(r"pad|skew", re.IGNORECASE)
TUNING = re.compile(r"thread|warps|unroll|vec|group|split|cluster|chunk|epi", re.IGNORECASE)
PROBLEM = re.compile(
    r"^[mnk]$|batch|head|seq|causal|seed|launch|_id$|bytes|bits|^(b?f|fp|dtype|elem|warp)\d*_size$",
    re.IGNORECASE,
)
Values = Mapping[str, int]


@dataclass(frozen=True)
class Knobs:
    kernel: str
    run: Run

    @cached_property
    def source(self) -> tuple[str, str, str]:
        """The kernel's file, its text, and the kernel's name in it. None of its code runs here."""
        if find_entry(self.kernel):
            return "", "", ""  # the run has all of its parameters
        where, _, name = look_up(self.kernel, {}).target.rpartition(":")
        if where.endswith(".py"):
            with suppress(OSError, SyntaxError, UnicodeError):
                return where, decode_source(Path(where).read_bytes()), name
        own = (file for file in self.run.sources if Path(file).stem == where.rpartition(".")[2])
        file = next(own, "")
        return file, self.run.sources.get(file, ""), name

    @cached_property
    def constants(self) -> dict[str, Constant]:
        return constants_of(*self.source[1:])

    @cached_property
    def values(self) -> dict[str, Param]:
        """Of everything that `name=value` can set, as the run had it."""
        defaults = {name: value for name, (value, _) in defaults_of(*self.source[1:]).items()}
        return defaults | {name: c.value for name, c in self.constants.items()} | self.run.params

    @cached_property
    def sizes(self) -> dict[str, int]:
        """Those that give the problem's size, because a tensor has them in its shape."""
        extents = {extent for tensor in self.run.tensors.values() for extent in tensor.shape}
        return {
            name: value
            for name, value in self.values.items()
            if type(value) is int and value in extents
            if not any(kind.search(name) for kind in (DEPTH, TILE, CTAS, PADDING, TUNING))
        }

    @cached_property
    def now(self) -> dict[str, int]:
        """Each knob's value. It is 0 where the kernel chooses, and a switch's is a bool."""
        found = {}
        for name, value in self.values.items():
            if name in self.sizes or not isinstance(value, int | None):
                continue
            if DEPTH.search(name) and value is None:
                found[name] = ring.stages if (ring := main_ring(self.run)) else 0
            elif self._choices(name) or (value is not None and self._may_tune(name, value)):
                found[name] = 0 if value is None else value
        return found

    def _may_tune(self, name: str, value: int) -> bool:
        if any(kind.search(name) for kind in (DEPTH, TILE, CTAS, PADDING)):
            return True
        is_likely = TUNING.search(name) or isinstance(value, bool) or name in self.constants
        return bool(is_likely) and not PROBLEM.search(name)

    def _choices(self, name: str) -> list[int]:
        entry = CATALOGUE.get(self.kernel)
        return [c for c in (entry.choices.get(name, ()) if entry else ()) if type(c) is int]

    def is_guess(self, name: str) -> bool:
        """Whether nothing in a constant's name says that it tunes the kernel."""
        return name in self.constants and not (name == self.depth or TILE.search(name))

    @cached_property
    def depth(self) -> str | None:
        """The knob that gives the number of stages in the main ring."""
        ring = main_ring(self.run)
        fitting = [n for n, v in self.now.items() if ring and type(v) is int and v == ring.stages]
        named = [name for name in fitting if DEPTH.search(name)]
        return next(iter(named or (fitting if len(fitting) == 1 else ())), None)

    def steps(self, name: str, now: int) -> list[int]:
        """The values next to `now`."""
        assert self.run.gpu
        near: list[int]
        if self._choices(name):
            near = self._choices(name)
        elif isinstance(self.values[name], bool):
            return [not now]
        elif name == self.depth or DEPTH.search(name):
            near = [now - 1, now + 1] if now else []
        elif CTAS.search(name):
            sms = self.run.gpu.whole("sm_count")
            near = [sms] if now != sms else [2 * sms]
        elif PADDING.search(name):
            return [padding for padding in (0, 1, 4, 8) if padding != now]
        else:
            near = [now // 2, now * 2]
        return [value for value in near if value > 0 and value != now]

    def diff(self, values: Values) -> str:
        """The edit that makes these the file's own values. Given arguments are not in it."""
        file, text, kernel = self.source
        defaults = defaults_of(text, kernel).items()
        places = self.constants | {n: c for n, (_, c) in defaults if c and n not in self.run.params}
        # A constant that was set for this run is part of the kernel that the gain is promised for.
        wanted = {n: v for n, v in {**self.run.params, **values}.items() if n in places}
        edited, name = with_values(text, places, wanted), Path(file).name
        lines = difflib.unified_diff(
            text.split("\n"), edited.split("\n"), f"a/{name}", f"b/{name}", n=1, lineterm=""
        )
        return "\n".join(lines)


def other_depths(kernel: str, run: Run) -> list[Values]:
    """Rings to set beside the run's own: the deepest that fits first, and else a shallow one."""
    knobs, room = Knobs(kernel, run), room_for_stages(run)
    if not (knobs.depth and room):
        return []
    now = room.ring.stages
    depths = [room.most, now + 1] * (room.most > now) + [min(2, now - 1), now - 1]
    return [{knobs.depth: depth} for depth in dict.fromkeys(depths) if depth]
