"""A transpose. Triton passes each tile through shared memory, so that both sides are coalesced."""

import torch
import triton
import triton.language as tl


@triton.jit
def transpose_tile(x, out, rows, columns, BLOCK: tl.constexpr):
    row = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    inside = (row < rows) & (column < columns)
    tile = tl.load(x + row * columns + column, inside)
    tl.store(out + column * rows + row, tile, inside)


def main(rows=400, columns=528, block=64, num_warps=4):
    x = torch.randn(rows, columns, device="cuda")
    out = torch.empty(columns, rows, device="cuda")
    grid = triton.cdiv(rows, block), triton.cdiv(columns, block)
    transpose_tile[grid](x, out, rows, columns, block, num_warps=num_warps)
    torch.testing.assert_close(out, x.T)


if __name__ == "__main__":
    main()
