"""The Chrome JSON that Triton's Proton writes for scopes inside a kernel.

Proton takes the clock to be 1 GHz, so a "microsecond" of the file is 1,000 cycles.
"""

import re
from typing import Annotated

import msgspec
from msgspec import Meta

from warpsight.sim.errors import InputError
from warpsight.sim.formats.ranges import NamedRange, Warps, WarpTrace, choose_launch, run_of_ranges
from warpsight.sim.run import Run

_CTA = re.compile(r"(.*) Core([0-9]{1,4}) CTA([0-9]{1,10})")
_WARP = re.compile(r"warp ([0-9]{1,4})\b")
Microseconds = Annotated[float, Meta(ge=-1e15, le=1e15)]


class _Arguments(msgspec.Struct):
    finalization: float | None = msgspec.field(default=None, name="Finalization Time (ns)")


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    name: str = ""
    pid: str | int = ""
    tid: str | int = ""
    ts: Microseconds | None = None
    dur: Microseconds | None = None
    args: _Arguments | None = None


class _File(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]


def read_proton(text: str, name: str, launch: int | None) -> Run:
    launches = _launches(msgspec.json.decode(text, type=_File).trace_events, name)
    if not launches:
        raise InputError(
            f"{name} is a Chrome trace, but not one of warps: no event has a pid like "
            "'kernel Core0 CTA0'. Record it with Proton's instrumentation backend."
        )
    number = choose_launch([kernel for kernel, _ in launches], launch, name)
    kernel, warps = launches[number]
    run = run_of_ranges(kernel, f"Proton trace, launch {number}", warps, name)
    if len(set(run.ctas["sm"].tolist())) == len(run.ctas):
        run.cycles = int(run.ctas["end"].max())
        run.notes.append("The cycles run from the first scope's start to the last one's end.")
    else:
        run.notes.append(
            "Proton counts cycles inside a CTA, but nanoseconds up to its start. So CTAs that "
            "followed one another may overlap here, and the total is unknown."
        )
    return run


def _launches(events: list[_Event], name: str) -> list[tuple[str, Warps]]:
    """Launches have no number. They are written in turn, so one ends when a warp comes again."""
    launches: list[tuple[str, Warps]] = []
    previous = None
    for event in events:
        cta, warp = _CTA.fullmatch(str(event.pid)), _WARP.match(str(event.tid))
        if event.ph != "X" or not cta or not warp:
            continue
        if not event.name or event.ts is None or event.dur is None:
            raise InputError(f"{name} is damaged: an event lacks its name, ts or dur.")
        kernel, key = cta[1], (int(cta[3]), int(warp[1]))
        writer = event.pid, key, event.args
        is_same_kernel = launches and launches[-1][0] == kernel
        if not is_same_kernel or (writer != previous and key in launches[-1][1]):
            launches.append((kernel, {}))
        previous, start = writer, round(event.ts * 1000)
        trace = launches[-1][1].setdefault(key, WarpTrace(int(cta[2])))
        trace.ranges.append(NamedRange(start, start + round(event.dur * 1000), event.name))
    return launches
