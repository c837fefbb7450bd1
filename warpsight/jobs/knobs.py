"""The parameters of a kernel that tune it, and the values worth trying for each.

They are told from the problem's own sizes by their names: a depth, or the size of a tile.
"""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from warpsight.jobs.lookup import look_up
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.sim.analysis.stalls.rings import main_ring
from warpsight.sim.launch import Param
from warpsight.sim.run import Run

DEPTH = re.compile(r"stage|depth", re.IGNORECASE)
TILE = re.compile(r"tile(?!s)|block(?!s)|blk|^b[mnk]$", re.IGNORECASE)


@dataclass(frozen=True)
class KnobStep:
    name: str
    value: int
    obstacle: str | None = None  # why it cannot work, where that is plain without a build


def knob_steps(kernel: str, run: Run) -> Iterator[KnobStep]:
    """One parameter at a time, each a step from the value that `run` had."""
    entry = CATALOGUE.get(kernel)
    for name, value in (_defaults(kernel, run) | run.params).items():
        now = value if type(value) is int else None
        choices = entry.choices.get(name, ()) if entry else ()
        if DEPTH.search(name) and (now or value is None):
            yield from _depths(name, now, run)
        elif choices:
            yield from (KnobStep(name, c) for c in choices if type(c) is int and c != now)
        elif TILE.search(name) and now:
            yield from (KnobStep(name, size) for size in (now // 2, now * 2) if size)


def _depths(name: str, now: int | None, run: Run) -> Iterator[KnobStep]:
    """One stage fewer, one more, and as many as the SM holds."""
    ring = main_ring(run)
    now = now or (ring.stages if ring else None)  # None left it to the kernel
    if not now:
        return
    if now > 1:
        yield KnobStep(name, now - 1)
    if not (ring and ring.stages == now and run.gpu and run.shared_bytes):
        yield KnobStep(name, now + 1)
        return
    free = run.gpu.whole("shared_size") - run.gpu.whole("shared_reserved") - run.shared_bytes
    room = free // ring.stage_bytes
    if room:
        yield from (KnobStep(name, now + more) for more in sorted({1, room}))
    else:
        needs = f"A stage takes {ring.stage_bytes / 1024:.0f} KB of shared memory"
        yield KnobStep(name, now + 1, f"{needs}, and the SM has {free // 1024} KB left.")


def _defaults(kernel: str, run: Run) -> dict[str, Param]:
    """A factory's literal defaults, read from its source so that none of its code runs here."""
    if kernel in CATALOGUE:
        return {}  # the run has them all
    where, _, name = look_up(kernel, {}).target.rpartition(":")
    stem = where.rpartition(".")[2]
    texts = [text for file, text in run.sources.items() if Path(file).stem == stem]
    with suppress(OSError, SyntaxError):
        for source in [Path(where).read_bytes()] if where.endswith(".py") else texts:
            module = ast.parse(source)
            for node in module.body:
                if isinstance(node, ast.FunctionDef) and node.name == name:
                    return _literal_defaults(node.args, module)
    return {}


def _literal_defaults(arguments: ast.arguments, module: ast.Module) -> dict[str, Param]:
    constants = {
        target.id: node.value
        for node in module.body
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    given = [
        *zip(reversed(arguments.args), reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    values = {
        argument.arg: constants.get(node.id) if isinstance(node, ast.Name) else node
        for argument, node in given
    }
    return {
        name: node.value
        for name, node in values.items()
        if isinstance(node, ast.Constant) and isinstance(node.value, Param)
    }
