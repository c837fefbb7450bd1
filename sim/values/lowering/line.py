"""One line of straight code: which node each variable names, and where nodes are computed."""

from collections.abc import Iterator

from warpsight.sim.dtypes import bits_of, lanes_of
from warpsight.sim.errors import InputError
from warpsight.sim.ir.expr import Expr, Ref, variables
from warpsight.sim.ir.program import Program
from warpsight.sim.values.lowering.graph import Graph, Node
from warpsight.sim.values.lowering.places import width_of
from warpsight.sim.values.lowering.stage import Stage


class RegisterFile:
    """The first slots of a warp: one for each scalar of each variable that holds data."""

    def __init__(self, program: Program, data: set[int]) -> None:
        self.homes: dict[int, tuple[int, int, int]] = {}  # first slot, slots, and bits in each
        self.poison: list[int] = []  # what each holds at first: a NaN, if it is read as a float
        self.outlive: set[int] = set()  # the slots that some line reads before it writes them
        for var in sorted(data):
            own = program.variable_types.get(var, "")  # a temporary holds any value as it is
            size, bits = program.array_sizes.get(var, 1) * lanes_of(own), bits_of(own) if own else 0
            self.homes[var] = len(self.poison), size, bits
            self.poison += [(1 << bits) - 1 if 0 < bits < 64 else -1] * size

    def whole(self, var: int) -> tuple[int, int]:
        """The first slot and the size of a variable that is used in place."""
        first, size, _ = self.homes[var]
        self.outlive.update(range(first, first + size))
        return first, size


class Line:
    def __init__(self, file: RegisterFile) -> None:
        self.file, self.graph, self.next_slot = file, Graph(), len(file.poison)
        self.integers: dict[Expr, Node] = {}  # the steering values that have been put in slots
        self._named: dict[int, Node] = {}  # by a variable's slot
        self._wanted: list[Node] = []
        self._stops: list[Stage] = []

    def stop(self) -> Stage:
        self._stops.append(Stage())
        return self._stops[-1]

    def leaf(self, bits: int | None) -> Node:
        """A value that the next statement puts in a new slot."""
        return Node("leaf", bits=bits, slot=self._new_slot(), ready=len(self._stops))

    def want(self, nodes: list[Node]) -> bool:
        """Give each a slot. Returns whether that takes a stop."""
        new = [node for node in dict.fromkeys(nodes) if node.slot is None]
        for node in new:
            node.slot = self._new_slot()
        self._wanted += new
        return bool(new)

    def _new_slot(self) -> int:
        self.next_slot += 1
        return self.next_slot - 1

    def forget_integers(self, changed: set[int]) -> None:
        if changed:
            self.integers = {e: n for e, n in self.integers.items() if not variables(e) & changed}

    # Variables

    def read(self, ref: Ref) -> Node:
        first, _, bits = self.file.homes[ref.var]
        if not bits:
            return self._held(first, None)
        value, done = self.graph.constant(0), 0
        for slot, low, width in self._pieces(ref):
            piece = self.graph.field(self._held(slot, bits), low, width)
            value, done = self.graph.join(value, piece, done) if done else piece, done + width
        if ref.dtype.startswith("int") and lanes_of(ref.dtype) == 1:
            return self.graph.apply("signed", value, self.graph.constant(done))
        return value

    def write(self, ref: Ref, value: Node) -> None:
        (first, _, bits), graph, done = self.file.homes[ref.var], self.graph, 0
        if not bits:
            self._named[first] = value
            return
        for slot, low, width in self._pieces(ref):
            piece, done = graph.field(value, done, width), done + width
            if low:
                piece = graph.join(graph.field(self._held(slot, bits), 0, low), piece, low)
            if (top := low + width) < bits:
                piece = graph.join(piece, graph.field(self._held(slot, bits), top, bits - top), top)
            self._named[slot] = piece

    def _pieces(self, ref: Ref) -> Iterator[tuple[int, int, int]]:
        """The slots that a Ref covers, each with the lowest bit and the number of bits in it."""
        first, size, bits = self.file.homes[ref.var]
        assert isinstance(ref.index, int)
        # Past its end, as in a branch that no lane takes, an array's last bits stand in.
        width = width_of(ref.dtype)
        start = max(min(ref.index * bits_of(ref.dtype), size * bits - width), 0)
        for element in range(start // bits, min(-(-(start + width) // bits), size)):
            low = max(start - element * bits, 0)
            yield first + element, low, min(start + width - element * bits, bits) - low

    def _held(self, slot: int, bits: int | None) -> Node:
        if slot not in self._named:
            self._named[slot] = Node("leaf", bits=bits, slot=slot)
            self.file.outlive.add(slot)
        return self._named[slot]

    def schedule(self, outlive: set[int]) -> list[Stage]:
        """Compute each node at the first stop that can, where it has the most company.

        Returns the stops that have anything to do.
        """
        if not self._stops:
            return []
        assigned = {s: node for s, node in self._named.items() if s in outlive and node.slot != s}
        self._stops[-1].assigned = assigned
        kept = dict.fromkeys(self._wanted)
        users = [(len(self._stops) - 1, list(assigned.values()))]
        for node in _in_order([*kept, *assigned.values()]):
            self._stops[node.ready].nodes.append(node)
            users.append((node.ready, list(node.args)))
        for stop, nodes in users:
            kept |= dict.fromkeys(node for node in nodes if node.function and node.ready < stop)
        self.want(list(kept))
        for node in kept:
            self._stops[node.ready].kept.append(node)
        busy = [stage for stage in self._stops if stage.kept or stage.assigned]
        for stage in busy:
            stage.plan()
        return busy


def _in_order(roots: list[Node]) -> list[Node]:
    """The nodes to compute for these, each after its arguments."""
    ordered: dict[Node, None] = {}
    todo = [(node, False) for node in reversed(roots)]
    while todo:
        node, has_args = todo.pop()
        if isinstance(node.kind, InputError):  # it stands for a value that is not known
            raise node.kind
        if has_args:
            ordered[node] = None
        elif node.function and node not in ordered:
            todo += [(node, True), *((arg, False) for arg in reversed(node.args))]
    return list(ordered)
