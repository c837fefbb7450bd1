"""What each warp executes, as plain data.

A front end makes a Program that holds all of the kernel. `passes/` cuts it down for timing:
control flow, addresses and phases stay concrete, and arithmetic on tensor data is only counted.
"""

import math
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Literal, TypeVar, Union

import msgspec

from warpsight.sim.ir.expr import DATA, Expr, Ref
from warpsight.sim.ir.ops import DECLARED
from warpsight.sim.ir.ops.op import INPUTS, Located, Op, Role
from warpsight.sim.launch import Tensor, TensorMap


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


class Assign(Located, frozen=True):
    target: Ref
    value: Expr


class Work(Located, frozen=True):
    """A stretch of arithmetic, as instruction counts."""

    alu: int = 0  # integer, logic, compare, min and max
    fma: int = 0  # fp32 add and multiply
    packed: int = 0  # two fp32 operations in one instruction
    convert: int = 0
    special: int = 0  # ex2, rcp and the like
    depth: int = 0  # the longest chain of dependent instructions
    needs: tuple[str, ...] = ()  # it reads loads from these: "shared", "global", "tmem", "mma"
    shuffles: int = 0  # those of `alu` that move a value between lanes
    slow: tuple[int, int] = (0, 0)  # the special functions and the shuffles in that chain
    branches: int = 0


class If(Located, frozen=True):
    condition: Expr
    then: "Block"
    otherwise: "Block" = ()


class For(Located, frozen=True):
    var: int
    start: Expr
    stop: Expr
    step: Expr
    body: "Block"
    unroll: bool | None = None  # None leaves it to the compiler


class While(Located, frozen=True):
    head: "Block"  # computes the condition
    condition: Expr
    body: "Block"


class Jump(Located, frozen=True):
    kind: Literal["break", "continue", "return"]


if TYPE_CHECKING:
    Statement = Assign | Op | Work | If | For | While | Jump
else:  # msgspec must be told each kind of operation that it may meet
    Statement = Union[Assign, Work, If, For, While, Jump, *DECLARED]
Block = tuple[Statement, ...]
Kind = TypeVar("Kind", bound=Op)
Changed = TypeVar("Changed", bound=Op | Assign)
Observed = dict[str, bytes]  # the integers that data gave. See `engine/observed.py`


class L2Contents(msgspec.Struct, frozen=True):
    """What a launch finds in L2. By default that is what a benchmark's flush leaves."""

    held: tuple[float, ...] = ()  # the share of each tensor
    dirty: float = 1.0  # the share of the most that can be dirty


class Program(msgspec.Struct, kw_only=True):
    body: Block
    grid: tuple[int, int, int] = (1, 1, 1)
    cluster: tuple[int, int, int] = (1, 1, 1)
    threads: int = 32
    shared_bytes: int = 0
    registers: int = 32  # a thread. 0 until it is estimated, if the compiler's count is not known
    max_registers: int = 255  # a thread, if the kernel sets a limit
    min_ctas: int = 1  # on an SM, if the kernel asks the compiler to leave room for more
    arch: str | None = None  # set if its instructions exist on one architecture only
    language: str = "TIRx"  # or "Triton" or "Gluon". See `check/compilers.py`
    variable_count: int = 0
    variable_types: dict[int, str] = {}  # of those that the kernel declares
    array_sizes: dict[int, int] = {}  # of the variables that are arrays
    tensors: dict[str, Tensor] = {}
    maps: list[TensorMap] = []  # running it adds those that it makes: see `engine/tensor_maps.py`
    maps_in_memory: dict[int, TensorMap] = {}  # by their addresses, as it starts
    arrays: dict[str, list[int]] = {}  # the tensors whose values are known
    given: list[str] = []  # the tensors with an array, whether or not it is needed
    shared_arrays: list[str] = []  # those of them that its CTAs change, to tell each other things
    observed: Observed = {}  # while computing its values. See `values/observation.py`
    roles: dict[str, list[int]] = {}
    regions: list[Region] = []
    sites: dict[int, Site] = {}
    sources: dict[str, str] = {}
    useful_flops: int | None = None
    outputs: tuple[str, ...] = ()
    allocations: dict[str, int] = {}  # as in Launch
    found: L2Contents = L2Contents()
    # For a what-if: the sites whose accesses are timed as if coalesced and free of bank conflicts.
    mended: tuple[int, ...] = ()
    notes: list[str] = []  # what a reader must know about how it was built
    name: str = ""  # of the kernel's function
    then: "list[Program]" = []  # the later launches of its workload

    @property
    def cluster_size(self) -> int:
        return math.prod(self.cluster)

    @property
    def clusters(self) -> int:
        return math.prod(self.grid) // self.cluster_size

    @property
    def warps(self) -> int:
        """Of one CTA."""
        return math.ceil(self.threads / 32)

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


def with_each(block: Block, kind: type[Changed], change: Callable[[Changed], Statement]) -> Block:
    """A copy in which every statement of one kind is changed, however deep it lies."""
    return tuple(
        change(s)
        if isinstance(s, kind)
        else with_blocks(s, [with_each(inner, kind, change) for inner in blocks_of(s)])
        for s in block
    )


def walk(block: Block) -> Iterator[Statement]:
    for statement in block:
        yield statement
        for inner in blocks_of(statement):
            yield from walk(inner)


def operations(block: Block, kind: type[Kind]) -> Iterator[Kind]:
    return (statement for statement in walk(block) if isinstance(statement, kind))


def contains(block: Block, kind: type[Statement]) -> bool:
    return any(isinstance(statement, kind) for statement in walk(block))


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
            return tuple(statement.operands(*INPUTS))
        case If() | While():
            return (statement.condition,)
        case For():
            return statement.start, statement.stop, statement.step
    return ()


def with_inputs(statement: Statement, change: Callable[[Expr], Expr]) -> Statement:
    """A branch or a loop with other inputs."""
    match statement:
        case If() | While():
            return msgspec.structs.replace(statement, condition=change(statement.condition))
        case For():
            start, stop, step = map(change, inputs_of(statement))
            return msgspec.structs.replace(statement, start=start, stop=stop, step=step)
    return statement


def expressions_of(statement: Statement) -> tuple[Expr, ...]:
    """Its inputs, and also the registers that it reads and writes."""
    if isinstance(statement, Op):
        return tuple(each for each in statement.operands(*Role) if each is not None)
    return (*inputs_of(statement), *([statement.target] if isinstance(statement, Assign) else []))


def written(block: Block) -> set[int]:
    """The variables that a block assigns."""
    changes = (s for s in walk(block) if isinstance(s, Assign | For))
    return {s.var if isinstance(s, For) else s.target.var for s in changes}
