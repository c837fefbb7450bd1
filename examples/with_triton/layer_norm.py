"""Layer normalisation in two passes over each row, a block at a time."""

import torch
import triton
import triton.language as tl


@triton.jit
def normalise_row(x, weight, bias, out, columns, epsilon, BLOCK: tl.constexpr):
    first = tl.program_id(0) * columns
    sums, squares = tl.zeros((BLOCK,), tl.float32), tl.zeros((BLOCK,), tl.float32)
    for start in range(0, columns, BLOCK):
        column = start + tl.arange(0, BLOCK)
        part = tl.load(x + first + column, column < columns, 0).to(tl.float32)
        sums, squares = sums + part, squares + part * part
    mean = tl.sum(sums) / columns
    scale = tl.rsqrt(tl.sum(squares) / columns - mean * mean + epsilon)
    for start in range(0, columns, BLOCK):
        column = start + tl.arange(0, BLOCK)
        inside = column < columns
        part = (tl.load(x + first + column, inside).to(tl.float32) - mean) * scale
        part = part * tl.load(weight + column, inside) + tl.load(bias + column, inside)
        tl.store(out + first + column, part, inside)


def main(rows=128, columns=4000, block=1024, num_warps=4):
    x = torch.randn(rows, columns, dtype=torch.float16, device="cuda")
    weight, bias = (torch.randn(columns, dtype=x.dtype, device="cuda") for _ in range(2))
    out = torch.empty_like(x)
    normalise_row[(rows,)](x, weight, bias, out, columns, 1e-5, block, num_warps=num_warps)
    expected = torch.nn.functional.layer_norm(x, (columns,), weight, bias)
    torch.testing.assert_close(out, expected, atol=1e-2, rtol=1e-2)


if __name__ == "__main__":
    main()
