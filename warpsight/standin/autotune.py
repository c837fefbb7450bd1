"""Timing one configuration for an autotuner. It is simulated, and neither computed nor checked."""

import math
from dataclasses import replace
from typing import Any

from warpsight.sim.errors import InputError
from warpsight.sim.frontends.arrays import MAX_ELEMENTS
from warpsight.sim.frontends.tirx.tracer import trace
from warpsight.sim.launch import Launch
from warpsight.sim.simulation import simulate_program

BY_SIMULATION = "Autotuning chooses by simulated time. A card may prefer another configuration."


class Tuning:
    """It takes the launches in place of the stand-in, and adds up their time."""

    def __init__(self, stand_in: Any) -> None:
        self.stand_in, self.milliseconds = stand_in, 0.0
        stand_in.tell(BY_SIMULATION)

    def submit(self, launch: Launch, places: object) -> None:
        gpu = self.stand_in.gpu
        arrays = {name: a for name, a in launch.arrays.items() if a.size <= MAX_ELEMENTS}
        try:
            run = simulate_program(trace(replace(launch, arrays=arrays), gpu.arch), gpu)
            time_us, why = run.time_us, " ".join(found.message for found in run.findings[:1])
        except InputError as refusal:
            time_us, why = None, str(refusal)
        if time_us is None:
            self.stand_in.tell(f"Autotuning ranks a configuration last, as it has no time. {why}")
        self.milliseconds += math.inf if time_us is None else time_us / 1e3
