"""What each step of the GEMM ladder changes, and the share of its gain that each change has.

Several steps change more than one thing. Each change then has a kernel of its own on the way from
one step to the next, so its share is simulated and not guessed.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from warpsight.sim.launch import Param
from warpsight.sim.params import spell_call
from warpsight.sim.run import Run


class Variant(NamedTuple):
    """A step's kernel, with the parameters that differ from its defaults."""

    step: int
    params: Mapping[str, Param] = {}

    @property
    def kernel(self) -> str:
        return f"gemm-step{self.step}"

    def __str__(self) -> str:
        return spell_call(self.kernel, dict(self.params))


class Change(NamedTuple):
    name: str
    why: str  # it helps
    in_turn: Variant  # has this change, and those of its step that come before it
    alone: Variant | None = None  # has only this one. The first change is alone in its turn


class Gain(NamedTuple):
    """Speed is work in a given time, so that the small problems of steps 1 and 2 compare too."""

    change: Change
    before_us: float
    after_us: float
    speed_up: float  # over the change before it. Those of a step multiply to the step's own
    alone_us: float | None
    alone_speed_up: float | None  # over the step before


# fmt: off
CHANGES: dict[int, tuple[Change, ...]] = {
    1: (),
    2: (
        Change("A loop over K",
               "The MMAs of eight steps along K add up in TMEM. Setting up and writing the result "
               "happen once for eight times the work.",
               Variant(2)),
    ),
    3: (
        Change("A longer K",
               "K grows from 512 to 4,096, so setting up and writing the result matter still less.",
               Variant(2, {"K": 4096})),
        Change("A CTA for each tile",
               "Step 2 used one SM. Now each of the 1,024 tiles of D has its own CTA, so all the "
               "SMs work. One launch serves all the tiles too, so the gain can pass the number of "
               "SMs.",
               Variant(3), Variant(3, {"K": 512})),
    ),
    4: (
        Change("TMA loads",
               "One thread asks for a tile, in place of 128 that carry it through their registers. "
               "The tensor core still waits for every load, and a copy's trip is a little "
               "longer than a thread's, so nothing is gained yet. But the thread is now free to "
               "ask for the next tile early.",
               Variant(4, {"tma_store": False})),
        Change("TMA stores",
               "The result goes out through shared memory in one copy, which fills whole sectors. "
               "That can save time only when other work overlaps the store, as it will in step 7.",
               Variant(4)),
    ),
    5: (
        Change("A ring of two stages",
               "A load takes several times as long as the MMAs that use it. With two stages, two "
               "loads are on their way at once, so tiles arrive about twice as often.",
               Variant(5)),
    ),
    6: (
        Change("Tiles in groups",
               "Tiles that run at the same time now lie close together in D, and find each other's "
               "rows of A and B in L2. That matters most for matrices far larger than L2.",
               Variant(6, {"ctas": 1024})),
        Change("Persistent CTAs",
               "One CTA stays on each SM and takes tile after tile. No SM waits for a new CTA to "
               "start, set up its mbarriers and get its TMEM.",
               Variant(6)),
    ),
    7: (
        Change("Warps with roles",
               "Loads, MMAs and the epilogue, or write-back, each get their own warps, which meet "
               "only at mbarriers. The next tile's loads and MMAs now start while the last tile is "
               "still being stored.",
               Variant(7)),
    ),
    8: (
        Change("CTA pairs",
               "Two CTAs share each MMA, and each loads only half of the tile of B. A smaller load "
               "has just as far to go, so this gains little by itself. It makes a stage smaller, "
               "and without that the other two changes would not fit in shared memory together.",
               Variant(8, {"stages": 2, "tile_n": 128})),
        Change("Four stages",
               "Twice as many loads are on their way, so the tensor core waits far less for them.",
               Variant(8, {"tile_n": 128}), Variant(7, {"stages": 4})),
        Change("Tiles twice as wide",
               "A stage now holds twice the work, which keeps the tensor core busy for twice as "
               "long while the others load.",
               Variant(8), Variant(7, {"tile_n": 256})),
    ),
    9: (
        Change("A second consumer",
               "Two MMA warps multiply different rows of A by the same tile of B. A stage grows by "
               "half and holds twice the work, so fewer bytes are loaded for each MMA.",
               Variant(9)),
    ),
}
# fmt: on


def gains(step: int, simulate: Callable[[Variant], Run]) -> Iterator[Gain]:
    """In the order of the step's changes."""
    if not CHANGES[step]:
        return
    start = before = _timed(simulate(Variant(step - 1)))
    for change in CHANGES[step]:
        after = _timed(simulate(change.in_turn))
        alone = after if before is start else change.alone and _timed(simulate(change.alone))
        by_itself = (alone.us, alone.tflops / start.tflops) if alone else (None, None)
        yield Gain(change, before.us, after.us, after.tflops / before.tflops, *by_itself)
        before = after


class _Timed(NamedTuple):
    us: float
    tflops: float


def _timed(run: Run) -> _Timed:
    if not (run.time_us and run.tflops):
        raise ValueError(f"{run.title} is not a finished simulation of a GEMM.")
    return _Timed(run.time_us, run.tflops)
