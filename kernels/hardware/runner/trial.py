"""Checking and timing one configuration."""

import json
import math
import time
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from warpsight.kernels.hardware.runner.card import Call, Card, missed_launches
from warpsight.kernels.hardware.runner.checking import Problem
from warpsight.kernels.hardware.runner.clocks import Clocks
from warpsight.kernels.hardware.runner.faults import Unfit
from warpsight.kernels.hardware.runner.layout import (
    MANIFEST,
    RECORD,
    STAMP,
    TILE,
    WARP_ENTRY,
    WARP_EXIT,
)
from warpsight.kernels.hardware.runner.timeline import (
    Recording,
    decode,
    hidden_by_probes,
    measure_floors,
)
from warpsight.sim.tables import Table

# A short burst, as in the published B200 times. In a longer one the clock sinks further.
WARM_UP_SECONDS, TIMED_SECONDS = 0.025, 0.1
FEWEST_ROUNDS, MAX_ROUNDS = 9, 49
PROBED_ROUNDS = 9
SLOW_SECONDS = 0.01


class Trial:
    """`watch(launching)` is called often, to show that nothing hangs and whose turn it is."""

    def __init__(self, folder: Path, card: Card, watch: Callable[[bool], None]) -> None:
        self.folder, self.card, self.watch = folder, card, watch
        self.manifest = json.loads((folder / MANIFEST).read_bytes())
        if self.manifest["arch"] != card.arch:
            raise Unfit(
                f"Wrong GPU: this was compiled for {self.manifest['arch']}, and the {card.name} is "
                f"{card.arch}. Run it on that chip, or build the bundle again with --gpu."
            )
        self.problem = Problem.of_bundle(folder, self.manifest, card.device)
        self.blocks = math.prod(self.manifest["run"]["grid"])
        self.plain = self._load("plain")
        self.checked_on: list[str] = []
        self.error: float | None = None
        self.notes: list[str] = []
        self.seconds = 0.0  # that one launch takes, roughly
        self.restores = False  # the given arrays before each launch, since the kernel changes them

    def check(self) -> None:
        """Run the kernel on each kind of input. Random ones come last, and stay for the timing."""
        usual = _listed(list(self.problem.fillings()))
        for inputs, harden in [*self.problem.hard_inputs.items(), (usual, None)]:
            self.problem.draw(harden)
            error = self._checked(self.plain, f"on {inputs}")
            self.restores |= self.problem.arrays_changed()
            if error is not None:
                self.error = max(error, self.error or 0)
                self.checked_on.insert(0, inputs)

    def measure(self, events: int) -> tuple[dict[str, Any], dict[str, Table]]:
        """The fields of RunInfo, and the tables. A warp logs `events` at most. Check first."""
        stamped = self._load("stamped")
        spare = self._zeros(self.blocks, STAMP)
        self._checked(partial(stamped, spare.data_ptr()), "with stamps added")
        library = self._library()
        rounds = self._warm_up()
        stamps = [self._zeros(self.blocks, STAMP) for _ in range(rounds)]
        # Taking turns, all see the same clock and temperature.
        turns: list[list[Call]] = [
            [partial(stamped, s.data_ptr()), *library, self.plain] for s in stamps
        ]
        calls = [call for turn in turns for call in turn]
        self.problem.poison()
        parts = 1 + self.restores  # of each call's turn, of which the last is the call
        times = self.card.time(partial(self._in_turn, calls), parts * len(calls))
        times = times[parts - 1 :: parts]
        self.problem.check("after repeated launches, though the first was right")
        by_call = np.reshape(times, (rounds, -1)).T
        if library and not by_call[1].any():
            self.notes.append("The reference launches no kernel, as with a view, so has no time.")
            by_call, library = by_call[[0, -1]], []
        if not by_call.all():
            raise missed_launches(int(np.count_nonzero(by_call)), by_call.size)
        clocks = sorted((Clocks(_download(s, STAMP)) for s in stamps), key=lambda c: c.cycles)
        median = clocks[rounds // 2]
        speeds = [clock.mhz for clock in clocks if clock.mhz]
        plain = self.manifest["variants"]["plain"]
        if plain["serialized"]:
            self.notes.append("ptxas serialised the wgmma instructions (C7510).")
        info = self.manifest["run"] | {
            "origin": self._origin(rounds),
            "time_us": float(np.median(by_call[-1])),
            "cycles": median.cycles,
            "clock_mhz": float(np.median(speeds)) if speeds else None,
            "notes": self.notes,
            "measurement": {
                "launches": rounds,
                "spread_us": _spread(by_call[-1]),
                "spread_cycles": round(_spread([clock.cycles for clock in clocks])),
                "stamped_time_us": float(np.median(by_call[0])),
                "library": self.problem.library[0] if library and self.problem.library else None,
                "library_time_us": float(np.median(by_call[1])) if library else None,
                "error": self.error,
                "checked_on": self.checked_on,
                "registers": plain["registers"],
                "spill_bytes": plain["spill_bytes"],
            },
        }
        if "probes" not in self.manifest:
            return info, {"blocks": median.blocks()}
        tables, findings = self._record(stamped, events)
        info["measurement"] |= findings
        return info | self.manifest["probes"]["run"], tables

    def _record(
        self, stamped: Callable[..., None], events: int
    ) -> tuple[dict[str, Table], dict[str, Any]]:
        """The timeline of the probed build's median launch, and what the probes cost."""
        plan = self.manifest["probes"]
        rehearsal, read_rehearsal = self._probed(self._load("rehearsed"), events)
        self._checked(rehearsal, "with probes added, though right without (--no-timeline)")
        rehearsed = read_rehearsal()
        logged = rehearsed.log["event"]
        if np.count_nonzero(logged == WARP_ENTRY) == np.count_nonzero(logged == WARP_EXIT):
            # Twice what that launch needed, because a CTA may win more tiles next time.
            events = min(events, 2 * int(np.nonzero(logged)[2].max(initial=0) + 1))
        probed = self._load("probed")
        launches = [self._probed(probed, events) for _ in range(PROBED_ROUNDS)]
        stamps = [self._zeros(self.blocks, STAMP) for _ in launches]
        self._launch(self._probed(probed, events)[0])  # the first launch loads the code
        calls: list[Call] = []
        for table, (launch, _) in zip(stamps, launches, strict=True):
            calls += [partial(stamped, table.data_ptr()), launch]
        self.problem.poison()
        self._in_turn(calls)
        self.problem.check("with probes added, though right without (--no-timeline)")

        unprobed = [Clocks(_download(table, STAMP)) for table in stamps]
        recordings = sorted((read() for _, read in launches), key=lambda r: r.clocks.cycles)
        median = recordings[PROBED_ROUNDS // 2]
        floors = measure_floors(plan, rehearsed)
        tables, notes = decode(plan, median, floors)
        self.notes += plan["notes"] + notes
        cost = probe_cost([r.clocks for r in recordings], unprobed, plan["recorded"])
        return tables, {"probe_cost": cost, "probe_floors": hidden_by_probes(plan, rehearsed)}

    def _probed(
        self, build: Callable[..., None], events: int
    ) -> tuple[Call, Callable[[], Recording]]:
        """A launch with buffers of its own, and a function that reads them afterwards."""
        plan = self.manifest["probes"]
        ctas, warps = len(plan["recorded"]), len(plan["role_of_warp"][0])
        log = self._zeros(ctas * warps * events, RECORD)
        tiles = self._zeros(self.blocks * warps * plan["notes_tiles"], TILE)
        stamps = self._zeros(self.blocks, STAMP)

        def read() -> Recording:
            return Recording(
                Clocks(_download(stamps, STAMP)),
                _download(log, RECORD).reshape(ctas, warps, events),
                _download(tiles, TILE).reshape(-1, warps),
            )

        def launch() -> None:  # it holds the buffers, not just their addresses, to keep them alive
            build(log.data_ptr(), events, tiles.data_ptr(), stamps.data_ptr())

        return launch, read

    def _load(self, variant: str) -> Callable[..., None]:
        return self.card.load(
            self.folder / variant, self.manifest["arguments"], self.problem.tensors
        )

    def _zeros(self, rows: int, layout: np.dtype[Any]) -> Any:
        return torch.zeros(rows * layout.itemsize, dtype=torch.uint8, device=self.card.device)

    def _launch(self, call: Call) -> float:
        """Launch once under the time-out. Returns the seconds that it took."""
        self.problem.restore_arrays()
        self.card.synchronize()
        self.watch(True)
        began = time.perf_counter()
        call()
        self.card.synchronize()
        seconds = time.perf_counter() - began
        self.watch(False)
        return seconds

    def _checked(self, call: Call, occasion: str) -> float | None:
        self.problem.poison()
        self._launch(call)
        return self.problem.check(occasion)

    def _library(self) -> list[Call]:
        """The library's call for the same work, if there is one and it takes these inputs."""
        if self.problem.library is None:
            return []
        name, function = self.problem.library
        call = partial(function, *self.problem.inputs)
        try:
            call()
        except RuntimeError as error:
            self.notes.append(f"{name} refused the same work: {str(error).splitlines()[0]}")
            return []
        return [call]

    def _warm_up(self) -> int:
        """Returns how many rounds to time: an odd number, so that the median is a real launch."""
        self.seconds = seconds = self._launch(self.plain)
        for _ in range(min(int(WARM_UP_SECONDS / seconds), 2 * MAX_ROUNDS)):
            self._launch(self.plain)
        return min(max(int(TIMED_SECONDS / seconds), FEWEST_ROUNDS), MAX_ROUNDS) | 1

    def _in_turn(self, calls: list[Call]) -> None:
        """Launch each with a cold L2. Slow ones are waited for, or they add up to a hang."""
        for call in calls:
            self.watch(True)
            if self.restores:
                self.card.flush()  # which tells the copies from the call before them
                self.problem.restore_arrays()
            self.card.flush()
            call()
            if self.seconds > SLOW_SECONDS:
                self.card.synchronize()
        self.card.synchronize()
        self.watch(False)

    def _origin(self, rounds: int) -> dict[str, Any]:
        fillings = self.problem.fillings().items()
        inputs = _listed([f"{words} ({', '.join(names)})" for words, names in fillings])
        return {
            "kind": "measured",
            "device": self.card.name,
            "date": datetime.now(UTC).date().isoformat(),
            "versions": self.manifest["versions"] | self.card.versions,
            "method": (
                f"Profiler kernel time, median of {rounds} launches on {inputs}, L2 "
                "flushed before each, clocks not locked. Cycles and clock from a build with stamps "
                "at entry and exit, launched in turn with it."
            ),
        }


def probe_cost(probed: list[Clocks], unprobed: list[Clocks], recorded: list[int]) -> float:
    """How much longer the grid takes, or the recorded CTAs do if that is more: only they store."""

    def lengths(launches: list[Clocks]) -> Any:
        return np.median([(c.cycles, (c.end - c.start)[recorded].sum()) for c in launches], axis=0)

    return float((lengths(probed) / lengths(unprobed)).max() - 1)


def _listed(inputs: list[str]) -> str:
    *first, last = inputs or ["no inputs"]
    return f"{', '.join(first)} and {last}" if first else last


def _download(tensor: Any, layout: np.dtype[Any]) -> Table:
    table: Table = tensor.cpu().numpy().view(layout)
    return table


def _spread(values: Any) -> float:
    """The distance between the quartiles."""
    low, high = np.percentile(values, [25, 75])
    return float(high - low)
