"""Softmax of each row, with the whole row in one program instance's registers."""

import torch
import triton
import triton.language as tl


@triton.jit
def softmax_row(x, out, stride, columns, BLOCK: tl.constexpr):
    column = tl.arange(0, BLOCK)
    at, inside = tl.program_id(0) * stride + column, column < columns
    row = tl.load(x + at, inside, -float("inf"))
    weights = tl.exp(row - tl.max(row))
    tl.store(out + at, weights / tl.sum(weights), inside)


def main(rows=256, columns=1000, num_warps=4):
    x = torch.randn(rows, columns, device="cuda")
    out, block = torch.empty_like(x), triton.next_power_of_2(columns)
    softmax_row[(rows,)](x, out, x.stride(0), columns, block, num_warps=num_warps)
    torch.testing.assert_close(out, x.softmax(1))


if __name__ == "__main__":
    main()
