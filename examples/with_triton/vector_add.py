"""The smallest Triton program: each program instance adds one block of two vectors."""

import torch
import triton
import triton.language as tl


@triton.jit
def add_blocks(x, y, out, n, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < n
    total = tl.load(x + at, inside) + tl.load(y + at, inside)
    tl.store(out + at, total, inside)


def main(n=100_000, block=1024, num_warps=4):
    x, y = torch.randn(n, device="cuda"), torch.randn(n, device="cuda")
    out = torch.empty_like(x)
    add_blocks[(triton.cdiv(n, block),)](x, y, out, n, block, num_warps=num_warps)
    torch.testing.assert_close(out, x + y)


if __name__ == "__main__":
    main()
