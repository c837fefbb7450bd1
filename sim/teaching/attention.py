"""Attention on one short sentence, and the blocks of scores that a long one needs."""

from typing import NamedTuple

import numpy as np

from warpsight.sim.tables import Table
from warpsight.sim.teaching.softmax import BLOCK
from warpsight.sim.teaching.traffic import HEAD_DIM, Q_ROWS

# A model learns these. Ours are made up: the first number stands for "a thing", the second for
# "an action". Each word has its query, its key and its value.
WORDS = {
    "The": ((1, 0), (0, 0), (0, 0)),
    "cat": ((0, 2), (2, 0), (9, 0)),
    "slept": ((2, 0), (0, 2), (0, 7)),
    "and": ((0, 1), (0, 0), (0, 0)),
    "it": ((3, 0), (1, 0), (1, 0)),
    "purred": ((1, 1), (0, 2), (0, 3)),
}
BLOCK_FLOPS = 2 * 2 * BLOCK * BLOCK * HEAD_DIM  # Q·Kᵀ and P·V


class Attended(NamedTuple):
    """Each has a row for each query."""

    scores: Table  # −∞ where the mask hides a key
    weights: Table
    outputs: Table


def attend(causal: bool) -> Attended:
    q, k, v = np.array(list(WORDS.values()), float).transpose(1, 0, 2)
    scores = q @ k.T / np.sqrt(q.shape[1])
    if causal:
        scores[np.triu_indices(len(q), 1)] = -np.inf
    weights = np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)
    return Attended(scores, weights, weights @ v)


def needed_blocks(length: int, causal: bool) -> Table:
    """Which blocks of scores FlashAttention-4 computes. Q_ROWS queries skip keys together."""
    row, column = np.indices((length // BLOCK,) * 2) * BLOCK
    return (column // Q_ROWS <= row // Q_ROWS) | (not causal)
