"""TIRx kernels made of loops whose kind and length are given as data."""

from tvm.script import tirx as T

KINDS = ("chain", "two chains", "exp", "store", "load", "load, chain, store", "shared")
ROWS = 1024  # more than any loop has trips
# A loop's trips in block `b` of `blocks`, given the most that it has.
SHAPES = {
    "even": lambda b, blocks, most: most,
    "rising": lambda b, blocks, most: most * (b + 1) // blocks,
    "falling": lambda b, blocks, most: most * (blocks - b) // blocks,
    "one heavy": lambda b, blocks, most: T.if_then_else(b == blocks * 2 // 3, most, 1),
    "every third": lambda b, blocks, most: T.if_then_else(b % 3 == 1, most, most // 8),
}


def step(kind, x, y, v, tile, b, t, j):
    @T.inline
    def body():
        if kind == "chain":
            v[0] = v[0] * v[0] + T.float32(0.5)
        elif kind == "two chains":
            v[0] = v[0] * v[0] + T.float32(0.5)
            v[1] = v[1] * v[1] + T.float32(0.25)
        elif kind == "exp":
            v[0] = T.exp2(v[0])
        elif kind == "store":
            y[b, j, t] = v[0]
        elif kind == "load":
            v[0] = v[0] + x[b, j, t]
        elif kind == "shared":
            v[0] = v[0] + tile[(t + j * 33) % 1024]
        else:
            y[b, j, t] = x[b, j, t] * x[b, j, t] + v[0]

    body()


def kernel(blocks, threads, first, second=("chain", "even", 1), repeats=1):
    """Two loops, each given as (kind, shape, most trips), inside a third that runs `repeats`."""
    shape = (blocks, ROWS, threads)

    @T.prim_func
    def main(x: T.Buffer(shape, "float32"), y: T.Buffer(shape, "float32")):
        T.device_entry()
        b = T.cta_id([blocks])
        t = T.thread_id([threads])
        v = T.alloc_local((2,), "float32")
        tile = T.alloc_buffer((1024,), "float32", scope="shared")
        for i in T.serial(repeats):
            v[0] = x[b, ROWS - 1 - i, t]
            v[1] = v[0] + T.float32(1)
            for j in T.serial(SHAPES[first[1]](b, blocks, first[2])):
                step(first[0], x, y, v, tile, b, t, j)
            for j in T.serial(SHAPES[second[1]](b, blocks, second[2])):
                step(second[0], x, y, v, tile, b, t, j)
            y[b, ROWS - 1 - i, t] = v[0] + v[1]

    return main
