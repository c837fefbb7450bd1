"""An estimate of a thread's registers, which decide how many CTAs an SM holds."""

import math
from collections import Counter
from itertools import accumulate

from warpsight.sim.ir.expr import Ref, parts
from warpsight.sim.ir.ops import Op
from warpsight.sim.ir.ops.op import Role
from warpsight.sim.ir.program import Assign, Block, For, Program, While, blocks_of, inputs_of

REGISTER_FILE = 65536  # the most that ptxas gives one CTA, on every chip since Kepler
SCHEDULERS = 4  # each has a quarter of it
TEMPORARIES = 16  # what a thread needs beside its variables: addresses, partial results
# ptxas tries hard to stay within the 32 that let an SM hold all its warps, and does up to here.
FULL_OCCUPANCY, SQUEEZED = 32, 42


def estimate_registers(program: Program) -> int:
    needed = TEMPORARIES + _most_alive(program.body, program.array_sizes)
    on_busiest = math.ceil(program.warps * program.min_ctas / SCHEDULERS)
    share = REGISTER_FILE // SCHEDULERS // (32 * on_busiest) // 8 * 8
    return min(FULL_OCCUPANCY if needed <= SQUEEZED else needed, share, program.max_registers)


def _most_alive(body: Block, array_sizes: dict[int, int]) -> int:
    """The most variables and array elements that hold a value at once, in unrolled code."""
    lives: list[list[int]] = []  # from a value's assignment to its last use, and its registers
    holds: dict[tuple[int, int | None], list[int]] = {}
    loops: list[tuple[int, list[list[int]]]] = []  # each one's start, and the older values it uses
    now = 0

    def place(ref: Ref) -> tuple[int, int | None]:
        return ref.var, ref.index if isinstance(ref.index, int) else None

    def visit(block: Block) -> None:
        nonlocal now
        for s in block:
            now += 1
            if is_loop := isinstance(s, For | While):
                loops.append((now, []))
            for part in parts(
                *inputs_of(s), *(s.operands(Role.SOURCE) if isinstance(s, Op) else ())
            ):
                if isinstance(part, Ref) and (life := holds.get(place(part))):
                    life[1] = now
                    next((used for start, used in loops if start > life[0]), []).append(life)
            if isinstance(s, Assign):
                var, index = place(s.target)
                holds[var, index] = life = [
                    now,
                    now,
                    array_sizes.get(var, 1) if index is None else 1,
                ]
                lives.extend([] if isinstance(s.value, int) else [life])
            for inner in blocks_of(s):
                visit(inner)
            for life in loops.pop()[1] if is_loop else ():
                life[1] = now  # the next trip needs it again

    visit(body)
    changes: Counter[int] = Counter()
    for born, last_used, size in lives:
        changes[born] += size
        changes[last_used] -= size
    return max(accumulate(change for _, change in sorted(changes.items())), default=0)
