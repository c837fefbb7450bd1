"""The Chrome JSON that Triton's Proton writes for scopes inside a kernel.

Proton takes the clock to be 1 GHz, so a "microsecond" of the file is 1,000 cycles.
"""

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Annotated

import msgspec
from msgspec import Meta

from warpsight.sim.errors import InputError
from warpsight.sim.formats.ranges import NamedRange, Warps, WarpTrace, choose_launch, run_of_ranges
from warpsight.sim.run import Run

_CTA = re.compile(r"(.*) Core([0-9]{1,4}) CTA([0-9]{1,10})( \[[^\]]*\])?")  # 3.5 adds the note
_WARP = re.compile(r"warp ([0-9]{1,4})\b")
# Work that one warp starts, and that warp or another one later finds done. It is no warp's time.
_ASYNCHRONOUS = ("async", "flow")
MAX_NAMES = 8
Microseconds = Annotated[float, Meta(ge=-1e15, le=1e15)]


class _Arguments(msgspec.Struct):
    finalization: float | None = msgspec.field(default=None, name="Finalization Time (ns)")
    init: float | None = msgspec.field(default=None, name="Init Time (ns)")


class _Event(msgspec.Struct, gc=False):
    ph: str = ""
    cat: str = ""
    name: str = ""
    pid: str | int = ""
    tid: str | int = ""
    ts: Microseconds | None = None
    dur: Microseconds | None = None
    args: _Arguments | None = None
    bind_id: int | str | None = None  # the two ends of a "flow" share one


class _File(msgspec.Struct, rename="camel"):
    trace_events: list[_Event]


@dataclass
class _Launch:
    kernel: str
    starts_together: bool  # Triton 3.5 does not record when a CTA starts
    warps: Warps = field(default_factory=dict)
    # The cycles of each asynchronous event, by its name.
    in_flight: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))


def read_proton(text: str, name: str, launch: int | None) -> Run:
    launches = _launches(msgspec.json.decode(text, type=_File).trace_events, name)
    if not launches:
        raise InputError(
            f"{name} is a Chrome trace, but not one of warps: no event has a pid like "
            "'kernel Core0 CTA0'. Record it with Proton's instrumentation backend."
        )
    number = choose_launch([each.kernel for each in launches], launch, name)
    chosen = launches[number]
    run = run_of_ranges(chosen.kernel, f"Proton trace, launch {number}", chosen.warps, name)
    if chosen.starts_together:
        run.notes.append("This Proton does not record when a CTA starts, so each is shown from 0.")
    if len(set(run.ctas["sm"].tolist())) == len(run.ctas):
        run.cycles = int(run.ctas["end"].max())
        run.notes.append("The cycles run from the first scope's start to the last one's end.")
    elif chosen.starts_together:
        run.notes.append("Some CTAs shared an SM, so the total is unknown.")
    else:
        run.notes.append(
            "Proton counts cycles inside a CTA, but nanoseconds up to its start. So CTAs that "
            "followed one another may overlap here, and the total is unknown."
        )
    if chosen.in_flight:
        run.notes.append(_about_asynchronous(chosen.in_flight))
    return run


def _about_asynchronous(in_flight: dict[str, list[int]]) -> str:
    longest = sorted(in_flight.items(), key=lambda item: -sum(item[1]))[:MAX_NAMES]
    parts = [
        f"{len(cycles):,} of {label!r} take {sum(cycles) / len(cycles):,.0f} cycles on average "
        f"and {max(cycles):,} at most"
        for label, cycles in longest
    ]
    others = [f"{len(in_flight) - MAX_NAMES:,} shorter kinds"] * (len(in_flight) > MAX_NAMES)
    return (
        "Asynchronous events overlap a warp's scopes, so they are not in its lane or its time: "
        f"{'; '.join([*parts, *others])}."
    )


def _launches(events: list[_Event], name: str) -> list[_Launch]:
    """Launches have no number. They are written in turn, so one ends when a warp comes again."""
    launches: list[_Launch] = []
    previous = None
    flows: dict[int | str | None, int] = {}  # where each began
    for event in events:
        cta, warp = _CTA.fullmatch(str(event.pid)), _WARP.match(str(event.tid))
        if event.ph != "X" or not cta or not warp:
            continue
        if not event.name or event.ts is None or event.dur is None:
            raise InputError(f"{name} is damaged: an event lacks its name, ts or dur.")
        kernel, key = cta[1], (int(cta[3]), int(warp[1]))
        start, cycles = round(event.ts * 1000), round(event.dur * 1000)
        # A scope's category is its kernel's name. The other events follow each CTA's scopes.
        is_scope = event.cat == kernel or event.cat not in _ASYNCHRONOUS
        writer = event.pid, key, event.args
        is_same_kernel = launches and launches[-1].kernel == kernel
        if not is_same_kernel or (is_scope and writer != previous and key in launches[-1].warps):
            launches.append(_Launch(kernel, starts_together=bool(cta[4])))
        previous = writer if is_scope else None
        if is_scope:
            trace = launches[-1].warps.setdefault(key, WarpTrace(int(cta[2])))
            trace.ranges.append(NamedRange(start, start + cycles, event.name))
        elif event.cat == "async":
            launches[-1].in_flight[event.name].append(cycles)
        elif event.bind_id in flows:
            launches[-1].in_flight[event.name].append(abs(start - flows.pop(event.bind_id)))
        else:
            flows[event.bind_id] = start
    return launches
