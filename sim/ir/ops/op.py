"""What the declaration of an operation is made of: kinds of operand, and properties."""

from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache
from typing import Annotated, Any, ClassVar, Literal, NamedTuple, Self, get_type_hints

from msgspec.structs import replace

from warpsight.sim.ir.expr import Expr, Node, Ref
from warpsight.sim.tables import Action, BarrierKind


class Role(Enum):
    """What an operand is for. A field with no role is a constant, such as a width."""

    STEERS = auto()  # an address, a count or a descriptor, which timing must know
    EACH = auto()  # the same, once for each of several fused instructions
    STORED = auto()  # an integer that timing follows where it can, and else takes for data
    SOURCE = auto()  # registers of tensor data, which timing only needs to be ready
    ACCUMULATOR = auto()  # the same, but it comes without a wait from the MMA before
    RESULT = auto()  # the registers that it writes. None is PTX's sink, "_"
    DETAIL = auto()  # it changes values, and not time


Integer = Annotated[Expr, Role.STEERS]
Integers = Annotated[tuple[Expr, ...], Role.STEERS]
Each = Annotated[tuple[Expr, ...], Role.EACH]
Stored = Annotated[Expr, Role.STORED]
Sources = Annotated[tuple[Expr, ...], Role.SOURCE]
Accumulator = Annotated[tuple[Expr, ...], Role.ACCUMULATOR]
Results = Annotated[tuple[Ref | None, ...], Role.RESULT]
Detail = Annotated[Expr, Role.DETAIL]
Details = Annotated[tuple[Expr, ...], Role.DETAIL]
TIMED = (Role.STEERS, Role.EACH, Role.STORED)
STRONG = ("volatile", "relaxed", "acquire", "release", "atom", "red")
INPUTS = (*TIMED, Role.DETAIL)  # the integers that a running warp works out for it


class Spaces(NamedTuple):
    """For each memory that an operation touches, the operand that says where."""

    gmem: str = ""
    smem: str = ""
    tmem: str = ""


class Signals(NamedTuple):
    """An operation tells the barrier in its operand `barrier`, or the cluster's."""

    action: Action
    kind: BarrierKind = BarrierKind.MBARRIER


class Tracks(NamedTuple):
    """An operation's part in one kind of asynchronous work, which each thread tracks by itself.

    One that "signals" arrives on a barrier once all that its thread has started is over.
    """

    work: Literal["bulk", "cp.async", "wgmma", "tcgen05", "tcgen05.ld", "tcgen05.st"]
    part: Literal["starts", "commits", "waits", "signals"]


class Located(Node, frozen=True):
    site: int


class Op(Located, frozen=True, kw_only=True):
    """An instruction that the model carries out. Each subclass declares one.

    Its fields are its operands. Its class attributes are all that a pass may ask about it.
    """

    spelling: str = ""  # the PTX instruction with all its modifiers, if it came from one
    extras: Details = ()  # the operands after those that have names, such as a cache policy

    unit: ClassVar[Literal["", "load/store", "tma", "tensor core", "tmem"]] = ""
    is_mma: ClassVar[bool] = False  # it multiplies matrices
    proxy: ClassVar[Literal["generic", "async"]] = "generic"
    reads: ClassVar[Spaces] = Spaces()
    writes: ClassVar[Spaces] = Spaces()
    writes_map: ClassVar[bool] = False  # the tensor map at its operand `address`
    signals: ClassVar[Signals | None] = None
    tracks: ClassVar[Tracks | None] = None
    # All 32 lanes of a "warp" must run it together, or those of all four of a "warpgroup".
    aligned: ClassVar[Literal["", "warp", "warpgroup"]] = ""
    # The warp may have to wait in it for other warps, or for its own earlier operations.
    blocks: ClassVar[bool] = False
    # Each lane has its own address. Else it is issued once for each set of lanes that agree.
    per_lane: ClassVar[bool] = False
    # Its results come late, from "shared", "tmem", "mma" (mma.sync) or "tensor" (wgmma).
    results_from: ClassVar[str] = ""

    # The compiler moves arithmetic past it. Any other ends a stretch of straight code.
    permeable: ClassVar[bool] = False
    # A short branch around it becomes a predicate.
    predicable: ClassVar[bool] = False
    # It may stand in a loop that only waits for a flag in memory.
    spins: ClassVar[bool] = False

    # No other warp can change what it does, so the engine need not stop to put it in order.
    private: ClassVar[bool] = False
    # Several go out back to back, so the first one's turn does for them all.
    bursts: ClassVar[bool] = False
    # What a recording on a real GPU calls it, if the probes time it.
    probed_as: ClassVar[Action | None] = None

    def operands(self, *roles: Role) -> Iterator[Any]:
        """The expressions in these roles, in the order of the declaration."""
        for name in names_of(type(self), *roles):
            value = getattr(self, name)
            if isinstance(value, tuple):
                yield from value
            else:
                yield value

    def operand(self, name: str) -> tuple[Expr, ...]:
        """The one or several expressions of an operand."""
        value = getattr(self, name)
        return value if isinstance(value, tuple) else (value,)

    def mapped(self, change: Callable[[Any], Any], *roles: Role) -> Self:
        """A copy with each expression in these roles changed."""
        changed = {}
        for name in names_of(type(self), *roles):
            value = getattr(self, name)
            changed[name] = tuple(map(change, value)) if isinstance(value, tuple) else change(value)
        return replace(self, **changed)

    def without(self, *names: str) -> Self:
        """A copy that no longer depends on these operands."""
        blank = {name: () if isinstance(getattr(self, name), tuple) else 0 for name in names}
        return replace(self, **blank)

    def has(self, modifier: str) -> bool:
        return modifier in _modifiers(self.spelling)

    @property
    def is_strong(self) -> bool:
        """Whether it is an access that other threads may make at the same time, as to a flag."""
        return not _modifiers(self.spelling).isdisjoint(STRONG)


class Annotation(Op, frozen=True):
    """No instruction. A pass puts it where the model needs to know more than instructions say."""

    permeable = spins = True


class Fusable(Op, frozen=True, kw_only=True):
    """A run of these that differ only in their `Each` operands becomes one operation."""

    count: int = 1  # of instructions


@cache
def _modifiers(spelling: str) -> frozenset[str]:
    return frozenset(spelling.split("."))


@cache
def _roles(kind: type[Op]) -> dict[str, Role | None]:
    hints = get_type_hints(kind, {"Expr": Expr}, include_extras=True)
    return {n: getattr(hints[n], "__metadata__", (None,))[0] for n in kind.__struct_fields__}


@cache
def names_of(kind: type[Op], *roles: Role) -> tuple[str, ...]:
    """An operation's operands in these roles."""
    return tuple(name for name, role in _roles(kind).items() if role in roles)
