"""The real FlashAttention-4 running on online softmax's inputs, and what it keeps in TMEM.

Its 512 columns of TMEM hold four tiles of 128: the scores S of each Q tile, and then the O of
each. The weights P are in fp16, two to a cell, and overwrite the second half of their S.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from warpsight.sim.errors import InputError
from warpsight.sim.gpu import GpuFile
from warpsight.sim.ir.expr import Data, Expr
from warpsight.sim.ir.passes.timing import for_timing
from warpsight.sim.ir.program import Block, Program, blocks_of, with_blocks, with_inputs
from warpsight.sim.launch import Param
from warpsight.sim.run import Run
from warpsight.sim.simulation import simulate_program
from warpsight.sim.tables import Table
from warpsight.sim.teaching.correction import votes_of
from warpsight.sim.teaching.softmax import BLOCK, FA4, Q_TILES, WARP_ROWS, Inputs
from warpsight.sim.values.execution import Executable
from warpsight.sim.values.machine import TmemAccess
from warpsight.sim.values.memory import TMEM_SHAPE

ROWS = Q_TILES * BLOCK  # of a task


@dataclass(frozen=True)
class Computed:
    """The first task's values. The tiles are by block in the order of its visit, row and column."""

    scores: Table  # S, as the softmax warps load it
    weights: Table  # P, as they store it
    outputs: Table  # O once the block is added, not yet divided by the sum
    result: Table  # what the kernel writes to global memory
    run: Run  # simulated, with every branch going as the values said

    @property
    def votes(self) -> Table:
        """By block, Q tile and correction warp."""
        return votes_of(self.run)


class Fa4:
    """A non-causal fa4 with one head, whose threshold can be chosen."""

    def __init__(self, decoded: Program, gpu: GpuFile, params: dict[str, Param]) -> None:
        self.decoded, self.gpu, self.params = decoded, gpu, params
        self.timed = for_timing(decoded, {})
        self.blocks = decoded.tensors["K"].shape[1] // BLOCK
        self._executables: dict[float, Executable] = {}

    def compute(self, inputs: Inputs, threshold: float) -> Computed:
        """Every task gets the same queries, so any SM's timeline goes with these values."""
        if threshold not in self._executables:
            self._executables[threshold] = Executable(with_threshold(self.decoded, threshold))
        queries = np.tile(inputs.q, (len(inputs.k) // ROWS, 1))
        tensors = {
            "Q": queries,
            "K": _last_block_first(inputs.k),
            "V": _last_block_first(inputs.v),
            "O": np.full_like(queries, np.nan),
        }
        memory = {name: tensor.reshape(-1).view(np.uint8) for name, tensor in tensors.items()}
        tiles = _Tiles(self.blocks, self.decoded.roles["softmax"])
        execution = self._executables[threshold].run(memory, self.gpu, on_tmem=tiles.note)
        if execution.fault:
            raise InputError(f"fa4 cannot be computed. {execution.fault.message}")
        run = simulate_program(self.timed, self.gpu, "fa4", self.params, False, execution.branches)
        return Computed(tiles.scores, tiles.weights, tiles.outputs, tensors["O"][:ROWS], run)


def with_threshold(decoded: Program, threshold: float) -> Program:
    """fa4 has no parameter for it, so change the constant in its test `δ >= -8`."""
    changed = 0

    def change(condition: Expr) -> Expr:
        nonlocal changed
        match condition:
            case Data("le", (Data("constant", modifiers=(value,)) as limit, delta)):
                if float.fromhex(value) == -FA4:
                    changed += 1
                    limit = replace(limit, modifiers=(float(-threshold).hex(),))
                    return replace(condition, args=(limit, delta))
        return condition

    def rewrite(block: Block) -> Block:
        statements = (with_inputs(statement, change) for statement in block)
        return tuple(with_blocks(s, [rewrite(b) for b in blocks_of(s)]) for s in statements)

    body = rewrite(decoded.body)
    if not changed:
        raise InputError(f"{decoded.name} does not compare with a threshold of {FA4:g}.")
    return replace(decoded, body=body)


def _last_block_first(keys: Table) -> Table:
    """fa4 visits the blocks backwards, so this makes it meet them in the walk's order."""
    return keys.reshape(-1, BLOCK, BLOCK)[::-1].copy()


class _Tiles:
    """Copies S, P and O out of the first CTA's TMEM as its warps come to them."""

    def __init__(self, blocks: int, softmax_warps: list[int]) -> None:
        shape = 3, blocks, ROWS, BLOCK
        self.scores, self.weights, self.outputs = np.full(shape, np.nan, np.float32)
        self.softmax_warps = softmax_warps
        self.begun = Counter[int]()  # blocks, by softmax warp

    def note(self, access: TmemAccess) -> None:
        if access.block != 0:
            return
        row, column = divmod(int(access.at[0, 0]), TMEM_SHAPE[1])
        tile = column // BLOCK % Q_TILES
        own = access.cells[row : row + WARP_ROWS].view(np.float32).reshape(WARP_ROWS, -1, BLOCK)
        s, o = own[:, tile], own[:, Q_TILES + tile]
        rows = slice(tile * BLOCK + row, tile * BLOCK + row + WARP_ROWS)
        block = self.begun[access.warp]
        if access.warp not in self.softmax_warps:
            if column % BLOCK == 0:  # the last such access is the epilogue's load
                self.outputs[-1, rows] = o
        elif access.is_store:  # P comes in parts, and the last copy has them all
            self.weights[block - 1, rows] = s[:, BLOCK // 2 :].view(np.float16)
        elif column % BLOCK == 0:
            self.scores[block, rows] = s
            if block:  # MMAs end in order, so the P·V of the block before is in O by now
                self.outputs[block - 1, rows] = o
            self.begun[access.warp] += 1
