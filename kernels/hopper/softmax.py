"""Online softmax on a wgmma accumulator, with FlashAttention-4's conditional rescaling."""

import math
from typing import no_type_check

from tvm.script import tirx as T

from warpsight.kernels.hopper.shapes import BLOCK
from warpsight.kernels.hopper.wgmma import column_of, row_of

THRESHOLD = 8.0  # weights may grow to 2⁸ before a row is rescaled; fp16 holds that with ease
ALL_LANES = 0xFFFFFFFF
SCORES = BLOCK // 2  # a thread's share of a block


@T.inline
@no_type_check
def _from_neighbour(result, value, hop):
    T.ptx.shfl_sync.bfly.b32(result, value, T.Cast("uint32", hop + 1), 31, T.uint32(ALL_LANES))


@T.meta_class
class OnlineSoftmax:
    """The state of a thread's two rows. Four neighbouring lanes share each row."""

    def __init__(self, head_dim: int) -> None:
        self.alpha = math.log2(math.e) / math.sqrt(head_dim)  # turns a score into a power of two
        self.reference = T.alloc_local((2,), "float32")  # stands in for the maximum, times alpha
        self.total = T.alloc_local((2,), "float32")  # this thread's part of the sum of weights
        self.factor = T.alloc_local((2,), "float32")  # what the output must be multiplied by

    @T.inline
    @no_type_check
    def start(self):
        for row in T.unroll(2):
            self.reference[row] = T.float32(-math.inf)
            self.total[row] = T.float32(0)

    @T.inline
    @no_type_check
    def weigh(self, scores):
        """Turn a block of scores into weights, in place."""
        alpha = T.meta_var(T.float32(self.alpha))
        peak = T.alloc_local((2,), "float32")
        other: T.float32
        for row in T.unroll(2):
            peak[row] = T.float32(-math.inf)
        for i in T.unroll(SCORES):
            T.ptx.max.f32(peak[row_of(i)], peak[row_of(i)], scores[i])
        for row in T.unroll(2):
            for hop in T.unroll(2):
                _from_neighbour(other, peak[row], hop)
                T.ptx.max.f32(peak[row], peak[row], other)
            old: T.float32 = self.reference[row]
            new: T.float32 = peak[row] * alpha
            self.reference[row] = T.Select(new - old > T.float32(THRESHOLD), new, old)
            T.ptx.ex2.approx.ftz.f32(self.factor[row], old - self.reference[row])
            self.total[row] = self.total[row] * self.factor[row]
        for i in T.unroll(SCORES):
            T.ptx.fma.rn.f32(scores[i], scores[i], alpha, -self.reference[row_of(i)])
            T.ptx.ex2.approx.ftz.f32(scores[i], scores[i])
            self.total[row_of(i)] = self.total[row_of(i)] + scores[i]

    @T.inline
    @no_type_check
    def rescale(self, out):
        """Bring the output to the new references, unless none of the warp's 16 rows has moved."""
        if T.cuda.any_sync(T.uint32(ALL_LANES), T.min(self.factor[0], self.factor[1]) < 1.0) != 0:
            self._multiply(out)

    @T.inline
    @no_type_check
    def normalize(self, out):
        other: T.float32
        for row in T.unroll(2):
            for hop in T.unroll(2):
                _from_neighbour(other, self.total[row], hop)
                self.total[row] = self.total[row] + other
            T.ptx.rcp.approx.ftz.f32(self.factor[row], self.total[row])
        self._multiply(out)

    @T.inline
    @no_type_check
    def _multiply(self, out):
        for i in T.unroll(int(out.shape[0])):
            T.ptx.mul.f32(out[i], out[i], self.factor[row_of(i)])


@T.inline
@no_type_check
def mask_future(scores, first_row, lane):
    """In the block on the diagonal, hide the keys that come after each query."""
    for i in T.unroll(SCORES):
        row = T.meta_var(first_row + lane // 4 + 8 * row_of(i))
        scores[i] = T.Select(column_of(i, lane) > row, T.float32(-math.inf), scores[i])


@T.inline
@no_type_check
def mask_past_end(scores, keys, lane):
    """In the last block, hide all but the first `keys`. TMA has filled the others with zeros."""
    for i in T.unroll(SCORES):
        scores[i] = T.Select(column_of(i, lane) >= keys, T.float32(-math.inf), scores[i])
