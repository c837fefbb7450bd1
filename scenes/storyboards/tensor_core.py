"""What an MMA does, why its sums live in TMEM, and what two SMs save by sharing it."""

import math

from warpsight.scenes.figures.products import COLUMNS, STEPS, WARPS, Dials, Products
from warpsight.scenes.figures.reel import Reel
from warpsight.scenes.lettering import byte_size, percent
from warpsight.scenes.script import Script
from warpsight.scenes.storyboard import Source, Storyboard
from warpsight.scenes.subject import Subject, gemm_of, is_finished_simulation
from warpsight.sim.run import Run
from warpsight.sim.tables import Action, Space, Table

SUM_BYTES = 4


def fits(run: Run) -> bool:
    return is_finished_simulation(run) and bool(gemm_of(run)) and len(_sums_of(run)) > 0


def _mmas(run: Run) -> Table:
    return run.ops[run.ops["action"] == Action.MMA]


def _sums_of(run: Run) -> Table:
    """The range of TMEM that the first MMA writes."""
    ranges = run.ranges[(run.ranges["space"] == Space.TMEM) & (run.ranges["writes"] == 1)]
    return ranges[ranges["footprint"] == next(iter(_mmas(run)["footprint"]), -1)]


def storyboard(subject: Subject) -> Storyboard:
    run, say = subject.run, subject.say
    figure = _figure(run, say)
    reel = Reel(figure.draw, Dials())
    reel.chapter(say("mma_title"), Source.of(run, say("mma_caveat")))
    _mma(reel, figure)
    reel.chapter(say("tmem_title"), Source.of(run, say("tmem_caveat")))
    _tmem(reel, figure)
    reel.chapter(say("pair_title"), Source.of(run, say("pair_caveat")))
    _pair(reel, figure)
    reel.chapter(say("conclusion"), reel.source)
    mmas = _mmas(run)
    paired = len(set(mmas["sm"][mmas["span"] == mmas["span"][0]])) > 1
    use = percent(run.tensor_utilization or 0)
    reel.beat(say("with_pairs" if paired else "without_pairs", use=use), {"shared": STEPS + 1})
    return reel.storyboard()


def _figure(run: Run, say: Script) -> Products:
    gemm, mma, sums = gemm_of(run), _mmas(run)[0], _sums_of(run)[0]
    assert gemm and run.gpu
    m, n = int(sums["row_high"] - sums["row_low"]), int(sums["high"] - sums["low"])
    k = max(int(mma["flops"]) // (2 * m * n), 1)
    return Products(
        say,
        m,
        n,
        k,
        steps=math.ceil(gemm.k / k),
        core_cycles=math.ceil(m * n * k / run.gpu["fma_rate"]),
        mma_cycles=int(mma["free"] - mma["start"]),
        register_share=m * n / run.gpu["registers"],
        columns=run.gpu.whole("tmem_columns"),
    )


def _mma(reel: Reel, figure: Products) -> None:
    say = figure.say
    reel.beat(say("question", products=figure.m * figure.n * figure.k), {"marked": COLUMNS + 4})
    reel.beat(say("cores", cycles=figure.core_cycles), {"by_cores": 1})
    reel.beat(say("mma", cycles=figure.mma_cycles), {"by_mma": 1}, defines=("MMA",))


def _tmem(reel: Reel, figure: Products) -> None:
    say, size = figure.say, byte_size(figure.m * figure.n * SUM_BYTES)
    summing = say("accumulator", steps=figure.steps)
    reel.beat(summing, {"queue": 1}, {"steps": 2}, {"steps": 4}, defines=("accumulator",))
    reel.beat(
        say("registers", size=size, share=percent(figure.register_share)), {"in_registers": 1}
    )
    kept = say("tmem", used=figure.n, columns=figure.columns)
    reel.beat(kept, {"in_tmem": 1}, defines=("TMEM",))
    moves = {"issuer": 1, "steps": 5}, {"steps": 6.5}, {"steps": STEPS}
    reel.beat(say("tcgen05"), *moves, defines=("tcgen05",))
    reel.beat(say("epilogue", warps=WARPS), {"read": 1}, {"stored": 1}, defines=("epilogue",))


def _pair(reel: Reel, figure: Products) -> None:
    say = figure.say
    reel.beat(say("neighbour"), {"second": 1}, {"loaded": 0.45}, {"loaded": 1})
    reel.beat(say("cluster"), {"paired": 1}, defines=("cluster", "CTA pair"))
    reel.beat(say("halves"), {"halved": 1}, {"shared": 1}, {"shared": 2})
    saving = say("saving", alone=figure.m + figure.n, paired=figure.m + figure.n // 2)
    reel.beat(saving, {"counted": 1, "shared": 4.5}, poster=True)
