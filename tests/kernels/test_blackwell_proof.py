"""The ladder cannot run here, so its traces are replayed with labels in place of numbers.

Each 16-byte chunk carries where it came from, through shared memory, TMEM and registers. At the
end, every chunk of D must have been stored once, and hold each of its K-steps once.
"""

from collections import defaultdict, deque
from functools import cache

import msgspec
import numpy as np
import pytest

import warpsight
from warpsight.kernels.catalogue import CATALOGUE
from warpsight.kernels.hardware.compile import assemble, cuda_source, find_nvcc, generate
from warpsight.sim.frontends.tirx.target import load_launch
from warpsight.sim.tables import Action, Space

CHUNK_BYTES, CHUNK_ELEMENTS = 16, 8
ROW_CHUNKS = 8  # in a row of a shared-memory tile, which is one K-step
A, B, D = range(3)
LEFT_OVER = (-1, -1, -1, -1)  # what TMEM held before the kernel
TAKES_EFFECT = {Action.TMA_LOAD: "end", Action.TMA_STORE: "start", Action.MMA: "start"}


class Replay:
    """It takes on trust that a thread stores its registers in the order that it loaded them."""

    def __init__(self, run):
        self.run = run
        (self.M, self.K), (self.N, _), _ = (tensor.shape for tensor in run.tensors.values())
        self.shared = defaultdict(dict)  # by CTA, then by chunk before the swizzle
        self.tmem = defaultdict(dict)  # by CTA, then by eight columns: the terms summed there
        self.registers = defaultdict(deque)  # by warp: one chunk a lane for each load
        self.stored = defaultdict(list)  # by chunk of D
        self.ranges = grouped(run.ranges, "footprint")
        self.lane_offsets = {n: p["offset"] for n, p in grouped(run.patterns, "pattern").items()}

        events = []
        for number, ops in grouped(run.ops[run.ops["action"] != Action.MMA_COMMIT], "span").items():
            moment = TAKES_EFFECT.get(ops[0]["action"], "issue")
            events.append((ops[0][moment], number, ops))
        writes = (run.spans["action"] == Action.SHARED_STORE) & (run.spans["footprint"] >= 0)
        events += [(run.spans["start"][number], number, None) for number in np.flatnonzero(writes)]
        for _, number, ops in sorted(events, key=lambda event: event[:2]):
            span = run.spans[number]
            warp = int(span["warp"])
            step = getattr(self, Action(span["action"]).name.lower())
            step(int(run.warps["cta"][warp]), warp, [span] if ops is None else ops)

    def tma_load(self, cta, _, ops):
        (op,) = ops
        (into,) = self.ranges[op["footprint"]]
        labels = [(op["tensor"], chunk) for chunk in self.box(op)]
        self.shared[cta].update(zip(chunks(into), labels, strict=True))

    def tma_store(self, cta, _, ops):
        (op,) = ops
        (source,) = self.ranges[op["footprint"]]
        for target, chunk in zip(self.box(op), chunks(source), strict=True):
            self.stored[op["tensor"], target].append(self.shared[cta].get(chunk))

    def global_load(self, _, warp, ops):
        (op,) = ops
        for lanes in self.accesses(op, op["offset"]):
            self.registers[warp].append([(op["tensor"], chunk) for chunk in lanes])

    def global_store(self, _, warp, ops):
        (op,) = ops
        for lanes in self.accesses(op, op["offset"]):
            for chunk, label in zip(lanes, self.registers[warp].popleft(), strict=True):
                self.stored[op["tensor"], chunk].append(label)

    def shared_store(self, cta, warp, spans):
        for lanes in self.accesses(spans[0]):
            unswizzled = (chunk ^ chunk // ROW_CHUNKS % 8 for chunk in lanes)
            self.shared[cta].update(zip(unswizzled, self.registers[warp].popleft(), strict=True))

    def tmem_load(self, cta, warp, ops):
        for read in self.ranges[ops[0]["footprint"]]:
            rows = range(read["row_low"], read["row_high"])
            for column in range(read["low"], read["high"], CHUNK_ELEMENTS):
                terms = self.tmem[cta].get(column)
                self.registers[warp].append([(row, terms) for row in rows])

    def mma(self, leader, _, ops):
        """One operation for each CTA: its own rows of A, against the B rows of all, by rank."""
        shares = sorted(((self.ranges[op["footprint"]], op) for op in ops), key=rank_of)
        b_rows = []
        for (_, b, _), _ in shares:
            top, b_step, count = self.operand(leader + b["rank"], b, B)
            b_rows += [(row, b_step) for row in range(top, top + count, CHUNK_ELEMENTS)]
        for (a, _, sums), op in shares:
            cta = leader + a["rank"]
            a_top, a_step, count = self.operand(cta, a, A)
            assert sums["space"] == Space.TMEM
            assert op["flops"] == 2 * count * (sums["high"] - sums["low"]) * 64
            columns = range(sums["low"], sums["high"], CHUNK_ELEMENTS)
            for column, (b_row, b_step) in zip(columns, b_rows, strict=True):
                before = self.tmem[cta].get(column, (LEFT_OVER,)) if op["accumulates"] else ()
                self.tmem[cta][column] = (*before, (a_top, a_step, b_row, b_step))

    def operand(self, cta, place, tensor):
        """The first row, the K-step and the height of the tile that lies at `place`."""
        labels = [self.shared[cta].get(chunk) for chunk in chunks(place)]
        assert None not in labels, "an MMA reads shared memory that nothing has filled"
        pitch, count = self.K // CHUNK_ELEMENTS, len(labels) // ROW_CHUNKS
        first = labels[0][1]
        tile = [(tensor, first + r * pitch + c) for r in range(count) for c in range(ROW_CHUNKS)]
        assert labels == tile and first % ROW_CHUNKS == 0, "an MMA's operand is not one tile"
        return first // pitch, first % pitch // ROW_CHUNKS, count

    def box(self, op):
        """The chunks of a tiled copy in global memory, in the order of shared memory."""
        tiling = self.run.maps[op["map"]]
        assert tiling.swizzle == 3 and tiling.box[0] == ROW_CHUNKS * CHUNK_ELEMENTS
        offsets = op["offset"] + np.arange(ROW_CHUNKS) * CHUNK_BYTES
        for extent, stride in zip(tiling.box[1:], tiling.strides, strict=True):
            offsets = np.add.outer(np.arange(extent) * stride, offsets).ravel()
        return (offsets // CHUNK_BYTES).tolist()

    def accesses(self, row, origin=0):
        """For each instruction of a thread's own access, the chunk of each lane."""
        for access in self.ranges[row["footprint"]]:
            assert access["width"] == CHUNK_BYTES
            addresses = origin + access["low"] + self.lane_offsets[access["pattern"]]
            yield (addresses // CHUNK_BYTES).tolist()


def grouped(table, column):
    table = table[np.argsort(table[column], kind="stable")]
    keys, starts = np.unique(table[column], return_index=True)
    return dict(zip(keys.tolist(), np.split(table, starts[1:]), strict=False))


def chunks(place):
    return range(place["low"] // CHUNK_BYTES, place["high"] // CHUNK_BYTES)


def rank_of(share):
    return share[0]["rank"][0]


def prove_gemm(run):
    replay = Replay(run)
    pitch, steps = replay.N // CHUNK_ELEMENTS, range(replay.K // 64)
    for chunk in range(replay.M * pitch):
        row, column = chunk // pitch, chunk % pitch * CHUNK_ELEMENTS
        labels = replay.stored.pop((D, chunk), [])
        assert len(labels) == 1, f"D[{row}, {column}] is stored {len(labels)} times"
        lane, terms = labels[0]
        wanted = [(row - lane, k, column, k) for k in steps]
        assert sorted(terms) == wanted, f"D[{row}, {column}] holds the wrong sum"
    assert not replay.stored, "something is stored outside D"


# K wraps every ring and leaves it part-way through a lap, the last group of tile rows is short
# in steps 6 and 7, and the persistent CTAs take unequal numbers of tiles.
SHAPES = {
    1: {},
    2: {"K": 192},
    3: {"M": 256, "N": 384, "K": 192},
    4: {"M": 256, "N": 512, "K": 192, "tile_n": 256},
    5: {"M": 384, "N": 256, "K": 320},
    6: {"M": 1280, "N": 128, "K": 320, "tile_n": 64, "stages": 3, "ctas": 3},
    7: {"M": 1280, "N": 256, "K": 320, "ctas": 3},
    8: {"M": 768, "N": 768, "K": 320, "ctas": 4},
    9: {"M": 1536, "N": 256, "K": 320, "ctas": 4},
}


@cache
def build(name, **params):
    """Built in this process, which saves loading tvm again for each kernel."""
    entry = CATALOGUE[name]
    return load_launch(entry.factory, entry.complete(params))


@cache
def simulate(name, full=False, **params):
    return warpsight.simulate(build(name, **params), full=full)


def small_run(step):
    return simulate(f"gemm-step{step}", full=True, **SHAPES[step])


@pytest.mark.parametrize("step", SHAPES)
def test_every_output_is_stored_once_and_sums_each_tile_pair_once(step):
    run = small_run(step)
    assert run.findings == []
    assert run.flops == run.useful_flops
    prove_gemm(run)


def test_a_ring_of_one_stage_works_too():
    prove_gemm(simulate("gemm-step7", full=True, M=256, N=128, K=192, stages=1, ctas=1))


@pytest.mark.parametrize(
    ("action", "column", "change", "complaint"),
    [
        (Action.MMA, "accumulates", lambda _: 0, "wrong sum"),
        (Action.TMA_LOAD, "offset", lambda offset: offset - 128, "wrong sum"),  # the K-step before
        (Action.TMA_LOAD, "offset", lambda offset: offset - 16, "not one tile"),
        (Action.TMA_STORE, "offset", lambda _: 0, "stored 2 times"),
    ],
)
def test_the_proof_fails_if_one_operation_is_changed(action, column, change, complaint):
    run = small_run(8)
    ops = run.ops.copy()
    last = np.flatnonzero(ops["action"] == action)[-1]
    ops[column][last] = change(ops[column][last])
    with pytest.raises(AssertionError, match=complaint):
        prove_gemm(msgspec.structs.replace(run, ops=ops))


def test_the_proof_fails_for_a_kernel_that_reads_its_sum_too_early():
    prove_gemm(simulate("bug-old-phase", full=True, fixed=True))
    with pytest.raises(AssertionError, match="wrong sum"):
        prove_gemm(simulate("bug-old-phase", full=True))


@pytest.mark.parametrize(("earlier", "later"), [(3, 7), (4, 7), (7, 8), (8, 9)])
def test_a_later_step_is_faster_at_4096_cubed(earlier, later):
    assert simulate(f"gemm-step{later}").time_us < simulate(f"gemm-step{earlier}").time_us


@pytest.mark.parametrize(("step", "published_us"), [(7, 230), (8, 104), (9, 94)])
def test_the_last_steps_come_near_the_books_times(step, published_us):
    assert simulate(f"gemm-step{step}").time_us == pytest.approx(published_us, rel=0.15)


@pytest.mark.slow
@pytest.mark.skipif(not find_nvcc(), reason="needs nvcc")
def test_every_step_compiles_for_blackwell_without_spills():
    # One file for all nine, because nvcc spends most of its time on the headers.
    headers = "cuda/barrier cooperative_groups.h cstdint type_traits cuda.h cuda_fp16.h"
    source = "".join(f"#include <{header}>\n" for header in headers.split())
    for step in SHAPES:
        own = cuda_source(generate(build(f"gemm-step{step}").kernel, "sm_100a"))
        source += f"namespace step{step} {{\n{own.replace('main_kernel', f'kernel{step}')}\n}}\n"
    compiled = assemble(source, "sm_100a")
    assert compiled.log.count("spill stores") == len(SHAPES)
    assert compiled.spill_bytes == 0
