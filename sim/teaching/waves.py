"""Output tiles dealt to SMs: whole waves, and fixed shares against taking the next tile."""

import math

import numpy as np

from warpsight.sim.sampling.schedule import Floats, Schedule, list_schedule

TILE_M, TILE_N = 256, 128
USUAL_STEPS = 10


def tile_grid(size: int) -> tuple[int, int]:
    """The rows and columns of tiles that cover a square output. A part of one costs a whole."""
    return math.ceil(size / TILE_M), math.ceil(size / TILE_N)


def steps_of(tile: int, uneven: bool) -> int:
    """A tile's work. If uneven, it looks random: from 3 to 17 steps."""
    return 3 + (tile % 251 * (tile % 241) + 7 * tile) % 101 % 15 if uneven else USUAL_STEPS


def durations(tiles: int, uneven: bool) -> Floats:
    """In units of a usual tile."""
    return np.array([steps_of(tile, uneven) / USUAL_STEPS for tile in range(tiles)])


def static_schedule(times: Floats, sms: int) -> Schedule:
    """SM i takes tiles i, i + sms, and so on, however long they turn out to be."""
    ends = np.zeros_like(times)
    for sm in range(sms):
        ends[sm::sms] = np.cumsum(times[sm::sms])
    return Schedule(np.arange(len(times)) % sms, ends - times, ends)


def clc_schedule(times: Floats, sms: int) -> Schedule:
    """Whichever SM is free first takes the next tile."""
    return list_schedule(times, sms, 1)


SCHEDULES = {"static": static_schedule, "clc": clc_schedule}


def sm_use(plan: Schedule, sms: int) -> float:
    return float((plan.end - plan.start).sum() / (sms * plan.end.max()))
