"""Producer-consumer rings built as Programs, correct or with one mutation. No tvm needed."""

from dataclasses import dataclass

from tests.programs import (
    THREAD,
    TILE_BYTES,
    WARP,
    descriptor,
    init,
    on_warp,
    one_lane,
    op,
    program,
    shared,
    when,
)
from warpsight.sim.ir.expr import Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    BarSync,
    BulkCommit,
    BulkStore,
    BulkWait,
    FenceProxy,
    MbarrierArrive,
    MbarrierWait,
    Store,
    Tcgen05Alloc,
    Tcgen05Commit,
    Tcgen05Dealloc,
    Tcgen05FenceAfter,
    Tcgen05FenceBefore,
    Tcgen05Ld,
    Tcgen05Mma,
    Tcgen05WaitLd,
    TmaLoad,
    Wgmma,
    WgmmaCommit,
    WgmmaWait,
)
from warpsight.sim.ir.program import For, Work

# Shared memory, and the line of each instruction that a finding may name.
FULL, EMPTY, DONE, DRAINED, OUT, STAGES = 64, 128, 192, 200, 1024, 2048
WAIT_EMPTY, EXPECT, LOAD, WAIT_FULL, MMA, RELEASE, WAIT_DONE, READ, DRAIN = range(10, 19)
WAIT_DRAINED, FINISH, WRITE, STORE, SYNC, FREE = range(19, 25)
TILE, K = Ref(0), Ref(1)
MMA_WARP, TMA_WARP = 5, 4
RESULT = (1 << 40) + (1 << 24)  # rows of the tensor that no load reads

# Each mutation, with the kinds of error that it may show as. Timing decides between several.
BROKEN = {"deadlock", "race", "barrier"}
MUTATIONS = {
    "same phase": {"deadlock"},
    "more bytes": {"barrier"},
    "fewer bytes": {"barrier"},
    "higher count": BROKEN,
    "no init": {"barrier"},
    "no sync after init": {"barrier"},
    "short producer": {"deadlock"},
    "phase never flips": BROKEN,
    "no wait for full": {"race"},
    "no wait for empty": {"race"},
    "early release": {"race"},
    "release by all lanes": {"barrier"},
    "no proxy fence": {"fence"},
    "no store wait": {"race"},
    "no sync before store": {"race"},
}
BLACKWELL_MUTATIONS = {
    "no wait for done": {"race"},
    "no wait for drained": {"race"},
    "early drain": {"race"},
    "no sync before free": {"race"},
}


@dataclass(frozen=True)
class Ring:
    """Warp 4 loads. Warps 0 to 3 write back, and on Hopper multiply too; else warp 5 does."""

    blackwell: bool = True
    stages: int = 2
    steps: int = 5  # of each tile; more than twice `stages`, so that every phase comes again
    tiles: int = 2
    copies: int = 2  # for each stage
    expect_first: bool = True
    epilogue: int = 0  # instructions of arithmetic
    mutation: str = ""

    def unless(self, mutation, *statements):
        return () if self.mutation == mutation else statements

    def program(self):
        set_up = [init(FULL + 8 * stage, 1) for stage in range(self.stages)]
        releases = (1 if self.blackwell else 4) + (self.mutation == "higher count")
        set_up += [init(EMPTY + 8 * stage, releases) for stage in range(self.stages)]
        set_up += [init(DONE, 1), init(DRAINED, 128)]
        if self.mutation == "no init":
            del set_up[self.stages - 1]
        allocate = [on_warp(0, op(Tcgen05Alloc, shared(0), 128))] * self.blackwell
        free = [on_warp(0, op(Tcgen05Dealloc, 0, 128, line=FREE))] * self.blackwell
        return program(
            on_warp(0, *set_up, op(FenceProxy)),
            *allocate,
            *self.unless("no sync after init", op(BarSync, 0, 0)),
            on_warp(TMA_WARP, one_lane(self.each_tile(self.producer()))),
            *[on_warp(MMA_WARP, self.each_tile(*self.issuer()))] * self.blackwell,
            when(apply("lt", WARP, 4), self.each_tile(*self.writer())),
            *self.unless("no sync before free", op(BarSync, 0, 0)),
            *free,
            warps=6,
            shared_bytes=STAGES + self.stages * self.copies * TILE_BYTES,
        )

    def each_tile(self, *body):
        return For(0, TILE.var, 0, self.tiles, 1, body)

    def each_step(self, *body, short=False):
        last = apply("eq", TILE, self.tiles - 1)
        return For(0, K.var, 0, apply("sub", self.steps, last) if short else self.steps, 1, body)

    @property
    def step(self):
        return apply("add", apply("mul", TILE, self.steps), K)

    def slot(self, base, size):
        return apply("add", base, apply("mul", apply("mod", self.step, self.stages), size))

    def parity(self, first):
        return apply("and_", apply("add", apply("floordiv", self.step, self.stages), first), 1)

    def producer(self):
        full, size = shared(self.slot(FULL, 8)), self.copies * TILE_BYTES
        expected = size + {"more bytes": 16, "fewer bytes": -16}.get(self.mutation, 0)
        expect = op(MbarrierArrive, full, 1, expected, line=EXPECT)
        places = (shared(self.slot(STAGES + i * TILE_BYTES, size)) for i in range(self.copies))
        loads = [
            op(TmaLoad, to, full, 0, 1, 0, (apply("mul", K, 64), 0), line=LOAD) for to in places
        ]
        parity = self.parity(int(self.mutation != "same phase"))
        wait = op(MbarrierWait, shared(self.slot(EMPTY, 8)), parity, line=WAIT_EMPTY)
        return self.each_step(
            *self.unless("no wait for empty", wait),
            *([expect, *loads] if self.expect_first else [*loads, expect]),
            short=self.mutation == "short producer",
        )

    def wait_for_full(self):
        parity = 0 if self.mutation == "phase never flips" else self.parity(0)
        wait = op(MbarrierWait, shared(self.slot(FULL, 8)), parity, line=WAIT_FULL)
        return self.unless("no wait for full", wait)

    def operands(self):
        stride = self.copies * TILE_BYTES >> 4
        b = STAGES + (self.copies - 1) * TILE_BYTES
        return (self.slot(descriptor(STAGES), stride),), (self.slot(descriptor(b), stride),), (K,)

    def release(self, kind):
        arguments = (0,) if kind is Tcgen05Commit else (1, 0)
        signal = op(kind, shared(self.slot(EMPTY, 8)), *arguments, line=RELEASE)
        return signal if self.mutation == "release by all lanes" else one_lane(signal)

    def issuer(self):
        parity = apply("and_", apply("add", TILE, 1), 1)
        wait = op(MbarrierWait, shared(DRAINED), parity, line=WAIT_DRAINED)
        yield from self.unless("no wait for drained", wait)
        yield self.each_step(
            *self.wait_for_full(),
            op(Tcgen05FenceAfter),
            one_lane(op(Tcgen05Mma, 1, 16, 0, 8 << 24 | 16 << 17, 0, *self.operands(), line=MMA)),
            self.release(MbarrierArrive if self.mutation == "early release" else Tcgen05Commit),
        )
        yield one_lane(op(Tcgen05Commit, shared(DONE), 0, line=FINISH))

    def accumulate(self):
        if not self.blackwell:
            ending = [op(WgmmaWait, 0), self.release(MbarrierArrive)]
            yield self.each_step(
                *self.wait_for_full(),
                op(Wgmma, 128, 16, 0, 0, 0, *self.operands(), line=MMA),
                op(WgmmaCommit),
                *(ending[::-1] if self.mutation == "early release" else ending),
            )
            return
        wait = op(MbarrierWait, shared(DONE), apply("and_", TILE, 1), line=WAIT_DONE)
        yield from self.unless("no wait for done", wait)
        yield op(Tcgen05FenceAfter)
        yield op(Tcgen05Ld, 32, 128, (0,), line=READ)
        drain = op(MbarrierArrive, shared(DRAINED), 1, 0, line=DRAIN)
        ending = [op(Tcgen05WaitLd), op(Tcgen05FenceBefore), drain]
        yield from ending[::-1] if self.mutation == "early drain" else ending

    def writer(self):
        yield from self.accumulate()
        yield Work(0, fma=self.epilogue)
        yield Store(WRITE, 8, (shared(apply("add", OUT, apply("mul", THREAD, 8))),))
        yield from self.unless("no proxy fence", op(FenceProxy))
        yield from self.unless("no sync before store", op(BarSync, 1, 128, line=SYNC))
        store = op(
            BulkStore, shared(OUT), apply("add", RESULT, apply("mul", TILE, 1024)), 1024, line=STORE
        )
        wait = self.unless("no store wait", op(BulkWait, 0, 1))
        yield on_warp(0, one_lane(store, op(BulkCommit), *wait))
        if self.mutation != "no sync before free":
            yield op(BarSync, 1, 128, line=SYNC)
