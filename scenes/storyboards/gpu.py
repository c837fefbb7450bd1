"""Threads, warps, CTAs and SMs; the memories; and why the tensor core has to wait."""

import math

from warpsight.scenes.figures.chip import WARP, Chip, Dials
from warpsight.scenes.figures.reel import Reel
from warpsight.scenes.lettering import byte_size, percent
from warpsight.scenes.script import Script
from warpsight.scenes.storyboard import Source, Storyboard
from warpsight.scenes.subject import Subject, is_finished_simulation
from warpsight.sim.run import Run
from warpsight.sim.tables import Action
from warpsight.sim.teaching.hierarchy import levels

LEVELS = {"Registers": "registers", "Shared memory": "shared", "L2": "l2", "HBM": "hbm"}


def fits(run: Run) -> bool:
    return is_finished_simulation(run) and bool(run.threads and run.grid)


def storyboard(subject: Subject) -> Storyboard:
    run, say = subject.run, subject.say
    chip = _chip(run, say)
    reel = Reel(chip.draw, Dials())
    _threads(reel, say)
    _ctas(reel, chip, run)
    _memories(reel, chip, run)
    if chip.load and chip.multiply:
        _tensor_core(reel, chip, run)
    else:
        reel.chapter(say("conclusion"), reel.source)
        reel.beat(say("keep_near"), {"contest": 2})
    return reel.storyboard()


def _chip(run: Run, say: Script) -> Chip:
    assert run.gpu and run.threads and run.grid
    loads, mmas = (run.ops[run.ops["action"] == each] for each in (Action.TMA_LOAD, Action.MMA))
    times = loads["end"] - loads["issue"], mmas["free"] - mmas["start"]
    load, multiply = (round(float(each.mean())) if len(each) else 0 for each in times)
    return Chip(
        say,
        warps=math.ceil(run.threads / WARP),
        sms=run.gpu.whole("sm_count"),
        ctas=math.prod(run.grid),
        first_wave=run.blocks["sm"][run.blocks["start"] < run.blocks["end"].min()].tolist() or [0],
        latencies={LEVELS[m.name]: max(m.latency, 1) for m in levels(run.gpu) if m.name in LEVELS},
        load=load,
        multiply=multiply,
    )


def _threads(reel: Reel, say: Script) -> None:
    reel.chapter(say("threads_title"), Source("simulated", say("example"), say("example_caveat")))
    reel.beat(say("question"), {"listed": 1})
    reel.beat(say("alone"), {"alone": 7}, defines=("cycle",))
    reel.beat(say("threads"), {"spread": 1}, defines=("kernel", "thread"))
    reel.beat(say("warp", threads=WARP), {"warp": 1}, {"together": 1}, defines=("warp",))


def _ctas(reel: Reel, chip: Chip, run: Run) -> None:
    say = chip.say
    reel.chapter(say("ctas_title"), Source.of(run))
    team = say("cta", warps=chip.warps, threads=run.threads or 0)
    reel.beat(team, {"team": 1}, defines=("CTA",))
    reel.beat(say("grid", ctas=chip.ctas), {"grid": 1}, defines=("grid",))
    reel.beat(say("sms", sms=chip.sms), {"chip": 1}, {"dealt": 1}, defines=("SM",))
    reel.beat(say("cores"), {"zoom": 1}, {"turns": 4}, defines=("CUDA core",))


def _memories(reel: Reel, chip: Chip, run: Run) -> None:
    assert run.gpu
    say, cycles = chip.say, chip.latencies
    reel.chapter(say("memories_title"), Source.of(run, say("memories_caveat")))
    values = {"shared": {"size": byte_size(run.gpu["shared_size"])}}
    terms = {
        "registers": ("register",),
        "shared": ("shared memory",),
        "hbm": ("HBM", "latency"),
        "l2": ("L2",),
    }
    for name, defined in terms.items():
        caption = say(name, cycles=cycles[name], **values.get(name, {}))
        reel.beat(caption, {name: 1}, {name: 2}, defines=defined)
    reel.beat(say("contest", reads=cycles["hbm"] // cycles["shared"]), {"contest": 1})


def _tensor_core(reel: Reel, chip: Chip, run: Run) -> None:
    say = chip.say
    reel.chapter(say("tensor_title"), Source.of(run, say("tensor_caveat")))
    reel.beat(say("tensor"), {"tensor": 1}, {"cut": 1}, defines=("tensor core", "tile"))
    load = say("tma", cycles=chip.load)
    reel.beat(load, {"tma": 1, "load": 0.1}, {"load": 1}, defines=("TMA",), poster=True)
    reel.beat(say("multiply", cycles=chip.multiply), {"multiply": 1})
    reel.chapter(say("conclusion"), reel.source)
    share = percent(chip.multiply / (chip.load + chip.multiply))
    reel.beat(say("in_turn", share=share), {"rounds": 2})
    reel.beat(say("moral", use=percent(run.tensor_utilization or 0)), {"rounds": 4})
