"""Online softmax, block by block, in FlashAttention-4's number formats.

Each row keeps a reference r, a sum and O, all relative to 2^(α·r). The classic rule moves r to
every new maximum. FA4 leaves it until a score is `threshold` doublings above it, so the classic
rule is FA4's with a threshold of 0.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from warpsight.sim.tables import Table

BLOCK = 128  # keys in a block, rows in a Q tile, and the head dimension
Q_TILES, WARP_ROWS = 2, 32
ALPHA = math.log2(math.e) / math.sqrt(BLOCK)  # from a score to a power of two
CLASSIC, FA4 = 0.0, 8.0  # thresholds
INPUTS = ("normal", "rising", "one outlier")


class Inputs(NamedTuple):
    """One task of FA4: two Q tiles, and the keys and values in the order that it visits them."""

    q: Table
    k: Table
    v: Table

    @property
    def scores(self) -> Table:
        return self.q.astype(np.float32) @ self.k.astype(np.float32).T


class State(NamedTuple):
    """What each row keeps after a block, and the factor that the block rescaled it by."""

    reference: Table
    total: Table
    output: Table
    factor: Table


def make_inputs(kind: str, blocks: int, seed: int = 0) -> Inputs:
    """Unit normal values, changed as `kind` says."""
    random = np.random.default_rng(seed)
    rows, keys = Q_TILES * BLOCK, blocks * BLOCK
    q, k, v = (random.standard_normal((count, BLOCK)) for count in (rows, keys, keys))
    if kind == "rising":  # one feature grows from key to key, and later rows weigh it more
        q[:, 0], k[:, 0] = np.linspace(2, 6, rows), np.linspace(0, 3 * blocks, keys)
    elif kind == "one outlier":  # one late key points the same way as one query
        k[keys * 3 // 5] = 1.1 * q[rows // 3]
    elif kind != "normal":
        raise ValueError(f"{kind!r} is not one of {INPUTS}")
    return Inputs(*(each.astype(np.float16) for each in (q, k, v)))


def advance(
    state: State | None, scores: Table, values: Table, threshold: float, alpha: float = ALPHA
) -> State:
    """Take in one block. The first has no state before it, and so nothing to rescale."""
    highest = scores.max(axis=1)
    if state is None:
        nothing = np.zeros_like(highest)
        state = State(highest, nothing, nothing[:, None], nothing)
    candidate = np.maximum(state.reference, highest)
    delta = (state.reference - candidate) * alpha
    stays = delta >= -threshold
    reference = np.where(stays, state.reference, candidate)
    factor = np.where(stays, 1, np.exp2(delta))
    weights = np.exp2((scores - reference[:, None]) * alpha)
    # The tensor core takes P in fp16, which ends just below 2¹⁶. That bounds the threshold.
    with np.errstate(over="ignore", invalid="ignore"):
        product = weights.astype(np.float16).astype(np.float32) @ values.astype(np.float32)
        output = state.output * factor[:, None] + product
    return State(reference, state.total * factor + weights.sum(axis=1), output, factor)


def exact_attention(inputs: Inputs) -> Table:
    """All of a row at once, in double precision."""
    q, k, v = (each.astype(np.float64) for each in inputs)
    scores = q @ k.T * ALPHA
    weights = np.exp2(scores - scores.max(axis=1, keepdims=True))
    return weights @ v / weights.sum(axis=1, keepdims=True)


def relative_error(result: Table, exact: Table) -> float:
    """‖result − exact‖ / ‖exact‖, or infinity if P overflowed."""
    if not np.isfinite(result).all():
        return math.inf
    return float(np.linalg.norm(result - exact) / np.linalg.norm(exact))


@dataclass(frozen=True)
class Walk:
    """One rule's way through all the blocks."""

    states: list[State]

    @property
    def result(self) -> Table:
        return self.states[-1].output / self.states[-1].total[:, None]

    @property
    def rescaled(self) -> Table:
        """By block and row."""
        return np.array([state.factor < 1 for state in self.states])

    @property
    def votes(self) -> Table:
        """By block, Q tile and correction warp: a warp rescales if any of its rows must."""
        return self.rescaled.reshape(len(self.states), Q_TILES, -1, WARP_ROWS).sum(axis=-1) > 0

    def error(self, exact: Table) -> float:
        return relative_error(self.result, exact)


def walk(inputs: Inputs, threshold: float) -> Walk:
    scores, states = inputs.scores, list[State]()
    for first in range(0, len(inputs.k), BLOCK):
        block = slice(first, first + BLOCK)
        before = states[-1] if states else None
        states.append(advance(before, scores[:, block], inputs.v[block], threshold))
    return Walk(states)
