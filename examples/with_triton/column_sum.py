"""A reduction with atomics: each program instance adds its tile's columns into the totals."""

import torch
import triton
import triton.language as tl


@triton.jit
def sum_tile(x, totals, rows, columns, BLOCK_ROWS: tl.constexpr, BLOCK_COLUMNS: tl.constexpr):
    row = tl.program_id(1) * BLOCK_ROWS + tl.arange(0, BLOCK_ROWS)[:, None]
    column = tl.program_id(0) * BLOCK_COLUMNS + tl.arange(0, BLOCK_COLUMNS)
    inside = column < columns
    tile = tl.load(x + row * columns + column[None, :], (row < rows) & inside[None, :], 0)
    tl.atomic_add(totals + column, tl.sum(tile, 0), inside, sem="relaxed")


def main(rows=1000, columns=512, block_rows=64, block_columns=128, num_warps=4):
    x, totals = torch.randn(rows, columns, device="cuda"), torch.zeros(columns, device="cuda")
    grid = triton.cdiv(columns, block_columns), triton.cdiv(rows, block_rows)
    sum_tile[grid](x, totals, rows, columns, block_rows, block_columns, num_warps=num_warps)
    torch.testing.assert_close(totals, x.sum(0), atol=1e-4 * rows**0.5, rtol=1e-4)


if __name__ == "__main__":
    main()
