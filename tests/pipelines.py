"""A whole warp-specialised kernel written as a Program, with a dial for each way to be slow."""

from msgspec.structs import replace

from tests.programs import (
    BLOCK,
    TILE_BYTES,
    init,
    load_tile,
    mma,
    on_warp,
    one_lane,
    op,
    program,
    round_gpu,
    shared,
)
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.ops import (
    BarSync,
    BulkCommit,
    BulkWait,
    MbarrierArrive,
    MbarrierWait,
    Tcgen05Commit,
    Tcgen05Ld,
    Tcgen05WaitLd,
    TmaStore,
)
from warpsight.sim.ir.program import Region, Work
from warpsight.sim.launch import Tensor, TensorMap
from warpsight.sim.simulation import simulate_program

FULL, EMPTY, SCORES, WEIGHTS, SUMMED, DRAINED, RING = 0, 128, 256, 264, 272, 280, 1024
ROWS = 128 * 300  # each CTA loads its own
SOURCE = """\
def loader():
    empty.wait()
    load()
def first():
    full.wait()
    mma()
def second():
    weights.wait()
    mma()
def middle():
    exp()
def writer():
    convert()
    drained.wait()
"""
WAIT_EMPTY, LOAD, WAIT_FULL, FIRST, WAIT_WEIGHTS, SECOND, EXP, CONVERT, WAIT_DRAINED = (
    2, 3, 5, 6, 8, 9, 11, 13, 14,
)  # fmt: skip


def at(line, statement):
    return replace(statement, site=line)


def wait(barrier, phase, line=1):
    return op(MbarrierWait, shared(barrier), phase % 2, line=line)


def arrive(barrier, size=0):
    return one_lane(op(MbarrierArrive, shared(barrier), 1, size))


def commit(barrier):
    return op(Tcgen05Commit, shared(barrier), 0)


def pipeline(stages=2, steps=32, tiles=1, mmas=4, n=128, softmax=0, epilogue=50, ctas=148):
    """Each step loads a tile for `mmas` MMAs. With `softmax` instructions, as many again follow."""
    loader, issuer, middle, writer = [], [], [], []
    staging = RING + stages * TILE_BYTES
    read_tmem = op(Tcgen05Ld, 32, 32, (0,)), op(Tcgen05WaitLd)
    for tile in range(tiles):
        issuer.append(wait(DRAINED, tile + 1, WAIT_DRAINED))
        for step in range(tile * steps, (tile + 1) * steps):
            turn, slot = divmod(step, stages)
            full, empty, stage = FULL + 8 * slot, EMPTY + 8 * slot, RING + slot * TILE_BYTES
            load = at(LOAD, load_tile(stage, full, 64 * step, apply("mul", BLOCK, 128)))
            loader += wait(empty, turn + 1, WAIT_EMPTY), arrive(full, TILE_BYTES), one_lane(load)
            multiply = mma(n=n, count=mmas, a=stage, b=stage)
            issuer += wait(full, turn, WAIT_FULL), at(FIRST, multiply)
            if softmax:
                issuer += commit(SCORES), wait(WEIGHTS, step, WAIT_WEIGHTS), at(SECOND, multiply)
                middle += wait(SCORES, step), *read_tmem, Work(EXP, alu=softmax), arrive(WEIGHTS)
            issuer.append(commit(empty))
        issuer.append(commit(SUMMED))
        store = op(TmaStore, shared(staging), 0, (0, 0)), op(BulkCommit)
        writer += wait(SUMMED, tile), *read_tmem, Work(CONVERT, alu=epilogue), arrive(DRAINED)
        writer.append(one_lane(*store, op(BulkWait, 0, 1)))

    slots = [first + 8 * slot for first in (FULL, EMPTY) for slot in range(stages)]
    single = {"scores": SCORES, "weights": WEIGHTS, "summed": SUMMED, "drained": DRAINED}
    return program(
        on_warp(0, *(init(barrier, 1) for barrier in (*slots, *single.values()))),
        op(BarSync, 0, 0),
        on_warp(0, *loader),
        on_warp(1, one_lane(*issuer)),
        on_warp(2, *middle),
        on_warp(3, *writer),
        warps=4,
        ctas=ctas,
        shared_bytes=staging + 100_000,
        roles={"loader": [0], "mma": [1], "softmax": [2], "writer": [3]},
        tensors={"A": Tensor((ROWS, 4096), "float16")},
        maps=[TensorMap("A", "float16", (4096, ROWS), (8192,), (64, 128), swizzle=3)],
        sources={"scenario.py": SOURCE},
        regions=[
            Region("full", FULL, 8 * stages, stages, "uint64"),
            Region("empty", EMPTY, 8 * stages, stages, "uint64"),
            *(Region(name, offset, 8, 1, "uint64") for name, offset in single.items()),
        ],
    )


def run_pipeline(full=False, settings=(), **dials):
    return simulate_program(pipeline(**dials), round_gpu(**dict(settings)), full=full)
