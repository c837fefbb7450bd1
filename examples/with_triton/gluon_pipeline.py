"""A pipeline in Gluon: one warp fills a ring of tiles by TMA, and four others square them.

Each stage has two mbarriers. `full` says that its tile has landed, and `empty` that it was read.
"""

import torch
import triton
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, mbarrier, tma
from triton.experimental.gluon.nvidia.hopper import TensorDescriptor

ROWS, COLUMNS = 32, 128  # of a tile


@gluon.jit
def producer(x, ring, full, empty, steps):
    stages: gl.constexpr = ring.shape[0]
    for step in range(steps):
        stage, lap = step % stages, step // stages
        mbarrier.wait(empty.index(stage), (lap & 1) ^ 1)  # passes at once on the first lap
        mbarrier.expect(full.index(stage), x.block_type.nbytes)
        corner = [gl.program_id(0) * ring.shape[1], step * ring.shape[2]]
        tma.async_copy_global_to_shared(x, corner, full.index(stage), ring.index(stage))


@gluon.jit
def consumer(out, ring, full, empty, steps):
    stages: gl.constexpr = ring.shape[0]
    layout: gl.constexpr = gl.BlockedLayout([1, 4], [1, 32], [4, 1], [1, 0])
    row = gl.arange(0, ring.shape[1], gl.SliceLayout(1, layout))[:, None]
    column = gl.arange(0, ring.shape[2], gl.SliceLayout(0, layout))[None, :]
    out += (gl.program_id(0) * ring.shape[1] + row) * steps * ring.shape[2] + column
    for step in range(steps):
        stage, lap = step % stages, step // stages
        mbarrier.wait(full.index(stage), lap & 1)
        tile = ring.index(stage).load(layout)
        fence_async_shared()  # the reads must be over before TMA writes here again
        mbarrier.arrive(empty.index(stage))
        gl.store(out + step * ring.shape[2], tile * tile)


@gluon.jit
def square(x, out, steps, STAGES: gl.constexpr):
    ring = gl.allocate_shared_memory(x.dtype, [STAGES] + x.block_type.shape, x.layout)  # noqa: RUF005
    full = gl.allocate_shared_memory(gl.int64, [STAGES, 1], mbarrier.MBarrierLayout())
    empty = gl.allocate_shared_memory(gl.int64, [STAGES, 1], mbarrier.MBarrierLayout())
    for stage in gl.static_range(STAGES):
        mbarrier.init(full.index(stage), count=1)
        mbarrier.init(empty.index(stage), count=1)
    gl.warp_specialize(
        [(consumer, (out, ring, full, empty, steps)), (producer, (x, ring, full, empty, steps))],
        [1],
        [24],
    )


def main(rows=256, columns=1024, num_stages=3):
    x = torch.randn(rows, columns, device="cuda")
    out = torch.empty_like(x)
    layout = gl.NVMMASharedLayout.get_default_for([ROWS, COLUMNS], gl.float32)
    described = TensorDescriptor.from_tensor(x, [ROWS, COLUMNS], layout)
    square[(triton.cdiv(rows, ROWS),)](described, out, columns // COLUMNS, num_stages)
    torch.testing.assert_close(out, x * x)


if __name__ == "__main__":
    main()
