"""What each warp executes: the integer part of a kernel, with its arithmetic only counted.

A Program is plain data. Control flow, addresses and phases are concrete; tensor data is not.
"""

from collections.abc import Iterator
from typing import Literal

import msgspec

from warpsight.sim.launch import Tensor, TensorMap

# Pointers are integers. Shared ones look as they do on the chip: a cluster rank above an offset.
RANK_SHIFT = 24
OFFSET_MASK = (1 << RANK_SHIFT) - 1
TENSOR_SHIFT = 40  # tensor number i starts at (i + 1) << TENSOR_SHIFT
WEIGHT_STATIONARY = 1 << 32  # marks the instruction descriptor of a tcgen05.mma.ws


class Site(msgspec.Struct, frozen=True):
    """A place in the kernel's source. `label` is the profiler range that encloses it, if any."""

    file: str
    line: int
    label: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.file else "an unknown line"


class Region(msgspec.Struct, frozen=True):
    """A named buffer in shared memory, made of `slots` equal parts: stages, or barriers."""

    name: str
    offset: int
    size: int
    slots: int
    dtype: str


class Node(msgspec.Struct, frozen=True, array_like=True, tag=True):
    pass


class Ref(Node, frozen=True):
    """A variable, or one element of an array in registers."""

    var: int
    index: "Expr | None" = None


class Apply(Node, frozen=True):
    """An operator of `sim/ir/operators.py`. `unit` is what computes it; "" costs nothing."""

    op: str
    args: "tuple[Expr, ...]" = ()
    unit: str = ""


class Missing(Node, frozen=True):
    """A value that the tracer cannot know. It is an error only if an operation depends on it."""

    why: str
    args: "tuple[Expr, ...]" = ()
    unit: str = ""


Expr = int | Ref | Apply | Missing
DATA = Apply("data")


class Assign(Node, frozen=True):
    site: int
    target: Ref
    value: Expr


class Op(Node, frozen=True):
    """An instruction that the model carries out: an entry of `model/operations.py`."""

    site: int
    name: str
    args: tuple[Expr, ...] = ()
    data: tuple[Expr, ...] = ()  # registers that it only needs to be ready
    space: str = ""  # of a thread's load or store, where known: "shared" or "global"
    may_alias: bool = False  # a load that the compiler cannot move ahead of a store


class Work(Node, frozen=True):
    """A stretch of arithmetic, as instruction counts."""

    site: int
    alu: int = 0  # integer, logic, compare, min and max
    fma: int = 0  # fp32 add and multiply
    packed: int = 0  # two fp32 operations in one instruction
    convert: int = 0
    special: int = 0  # ex2, rcp and the like
    depth: int = 0  # the longest chain of dependent instructions
    needs: tuple[str, ...] = ()  # it reads loads from these: "shared", "global", "tmem", "mma"
    shuffles: int = 0  # those of `alu` that move a value between lanes


class If(Node, frozen=True):
    site: int
    condition: Expr
    then: "Block"
    otherwise: "Block" = ()


class For(Node, frozen=True):
    site: int
    var: int
    start: Expr
    stop: Expr
    step: Expr
    body: "Block"
    unroll: bool | None = None  # None leaves it to the compiler


class While(Node, frozen=True):
    site: int
    head: "Block"  # computes the condition
    condition: Expr
    body: "Block"


class Jump(Node, frozen=True):
    site: int
    kind: Literal["break", "continue", "return"]


Statement = Assign | Op | Work | If | For | While | Jump
Block = tuple[Statement, ...]


class Program(msgspec.Struct, kw_only=True):
    body: Block
    grid: tuple[int, int, int] = (1, 1, 1)
    cluster: tuple[int, int, int] = (1, 1, 1)
    threads: int = 32
    shared_bytes: int = 0
    registers: int = 32  # a thread
    arch: str | None = None  # set if its instructions exist on one architecture only
    array_sizes: dict[int, int] = {}  # of the variables that are arrays
    tensors: dict[str, Tensor] = {}
    maps: list[TensorMap] = []
    arrays: dict[str, list[int]] = {}  # the tensors whose values are known
    given: list[str] = []  # the tensors with an array, whether or not it is needed
    shared_arrays: list[str] = []  # those of them that its CTAs change, to tell each other things
    roles: dict[str, list[int]] = {}
    regions: list[Region] = []
    sites: dict[int, Site] = {}
    sources: dict[str, str] = {}
    useful_flops: int | None = None
    outputs: tuple[str, ...] = ()
    notes: list[str] = []  # what a reader must know about how it was built
    name: str = ""  # of the kernel's function
    then: "list[Program]" = []  # the later launches of its workload

    @property
    def data_branches(self) -> set[int]:
        """The sites of the branches and loops that tensor data decides."""
        tests = (s for s in walk(self.body) if isinstance(s, If | While))
        return {test.site for test in tests if test.condition == DATA}


def blocks_of(statement: Statement) -> tuple[Block, ...]:
    match statement:
        case If():
            return statement.then, statement.otherwise
        case For():
            return (statement.body,)
        case While():
            return statement.head, statement.body
    return ()


def with_blocks(statement: Statement, blocks: list[Block]) -> Statement:
    """The inverse of `blocks_of`."""
    match statement:
        case If():
            return msgspec.structs.replace(statement, then=blocks[0], otherwise=blocks[1])
        case For():
            return msgspec.structs.replace(statement, body=blocks[0])
        case While():
            return msgspec.structs.replace(statement, head=blocks[0], body=blocks[1])
    return statement


def walk(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in blocks_of(statement):
            yield from walk(inner)


def jumps(block: Block, *kinds: str) -> bool:
    """Whether a Jump of these kinds can leave the block."""
    return any(
        s.kind in kinds
        if isinstance(s, Jump)
        else any(
            jumps(inner, *(k for k in kinds if isinstance(s, If) or k == "return"))
            for inner in blocks_of(s)
        )
        for s in block
    )


def inputs_of(statement: Statement) -> tuple[Expr, ...]:
    """The expressions whose values a statement needs, not counting nested statements."""
    match statement:
        case Assign(target=Ref(index=index), value=value):
            return (value,) if index is None else (value, index)
        case Op():
            return statement.args
        case If() | While():
            return (statement.condition,)
        case For():
            return statement.start, statement.stop, statement.step
    return ()


def parts(*exprs: Expr) -> Iterator[Ref | Apply | Missing]:
    """Every node of some expressions, but for constants."""
    for expr in exprs:
        if isinstance(expr, Ref):
            yield expr
            if expr.index is not None:
                yield from parts(expr.index)
        elif not isinstance(expr, int):
            yield expr
            yield from parts(*expr.args)


def variables(*exprs: Expr) -> set[int]:
    return {part.var for part in parts(*exprs) if isinstance(part, Ref)}


def written(block: Block) -> set[int]:
    """The variables that a block assigns."""
    changes = (s for s in walk(block) if isinstance(s, Assign | For))
    return {s.var if isinstance(s, For) else s.target.var for s in changes}
