"""Computing part of a graph with few calls of NumPy.

Nodes of one kind that do not depend on each other go in one call, and so do all the warps that have
come to the same place. The 128 exponentials of a row of softmax, in 16 warps, are one call.
"""

from collections.abc import Callable, Hashable

import numpy as np
from numpy.typing import NDArray

from warpsight.sim.ir.array_operators import Array, as_int64
from warpsight.sim.values.lowering.graph import Node

Ints = NDArray[np.int64]
Rows = slice | Ints


class Stage:
    """`kept` are stored in their own slots, and `assigned` in those of variables."""

    def __init__(self) -> None:
        self.nodes: list[Node] = []  # each after those that it needs
        self.kept: list[Node] = []
        self.assigned: dict[int, Node] = {}

    def plan(self) -> None:
        """Give each value a row of a scratch array, with those of one call side by side."""
        levels: dict[Node, int] = {}
        groups: dict[tuple[int, Hashable, int], list[Node]] = {}
        for node in self.nodes:
            levels[node] = level = 1 + max((levels.get(arg, 0) for arg in node.args), default=0)
            groups.setdefault((level, node.kind, len(node.args)), []).append(node)
        used = [*(arg for n in self.nodes for arg in n.args), *self.kept, *self.assigned.values()]
        given = [node for node in dict.fromkeys(used) if node not in levels]
        constants = [node for node in given if node.value is not None]
        inputs = [node for node in given if node.value is None]
        ordered = [groups[key] for key in sorted(groups, key=lambda key: key[0])]
        row = {n: i for i, n in enumerate([*constants, *inputs, *(n for g in ordered for n in g)])}

        def rows(nodes: list[Node]) -> Rows:
            first = row[nodes[0]]
            if all(row[node] == first + i for i, node in enumerate(nodes)):
                return slice(first, first + len(nodes))
            if all(node is nodes[0] for node in nodes):
                return slice(first, first + 1)  # NumPy repeats it
            return np.array([row[node] for node in nodes])

        self.height = len(row)
        self._constants = np.array([as_int64(n.value or 0) for n in constants], np.int64)
        self._inputs = np.array([node.slot for node in inputs], np.int64)
        self._calls: list[tuple[Callable[..., Array], Rows, list[Rows]]] = []
        for group in ordered:
            assert group[0].function
            columns = zip(*(node.args for node in group), strict=True)
            self._calls.append((group[0].function, rows(group), [rows([*c]) for c in columns]))
        self._stores = [
            (np.array(slots, np.int64)[:, None], rows(nodes), masked)
            for slots, nodes, masked in (
                ([node.slot for node in self.kept], self.kept, False),
                (list(self.assigned), list(self.assigned.values()), True),
            )
            if nodes
        ]

    def run(self, registers: Ints, firsts: Ints, active: Array | None, scratch: Ints) -> None:
        """`firsts` are the warps' first rows of `registers`. `active` is None if all lanes are."""
        values = scratch[: self.height * len(firsts) * 32].reshape(self.height, len(firsts), 32)
        given = len(self._constants)
        values[:given] = self._constants[:, None, None]
        into = values[given : given + len(self._inputs)]
        registers.take(self._inputs[:, None] + firsts, axis=0, out=into, mode="clip")
        for function, results, args in self._calls:
            values[results] = function(*(values[arg] for arg in args))
        for slots, source, masked in self._stores:
            places, new = slots + firsts, values[source]
            if masked and active is not None:
                new = np.where(active, new, registers[places])
            registers[places] = new
