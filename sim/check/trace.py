"""Every operation of a check's run, with the operands that its warp gave it.

A Run's tables say when things happened. The rules also need to know what exactly was asked for.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from warpsight.sim.engine.handlers import Handler, Handlers
from warpsight.sim.hardware.machine import HANDLERS
from warpsight.sim.hardware.resident_warp import ResidentWarp
from warpsight.sim.ir.ops import Annotation, Op, WarpSync
from warpsight.sim.ir.program import Block, Statement, Work, blocks_of, with_blocks
from warpsight.sim.run import Run
from warpsight.sim.tables import NONE, Action

_NOT_OPERATIONS = {Action.COMPUTE, Action.BRANCH_TAKEN, Action.BRANCH_SKIPPED, Action.START_UP}


class Issued(NamedTuple):
    op: Any  # an Op whose operands are numbers
    warp: int  # a row of `warps`
    lanes: int
    span: int  # its first. An annotation has none, and gets the one before it


def with_shuffles(block: Block) -> Block:
    """Timing only counts shuffles. Each brings a warp's lanes together, as a warp_sync does."""
    out: list[Statement] = []
    for s in block:
        out.append(with_blocks(s, [with_shuffles(inner) for inner in blocks_of(s)]))
        if isinstance(s, Work) and s.shuffles:
            out.append(WarpSync(s.site, spelling="shfl.sync"))
    return tuple(out)


class Trace:
    """Run the model with `handlers`, and then hand its Run to `attach`."""

    def __init__(self) -> None:
        self.issued: list[Issued] = []  # in the order of their spans
        self.of_span: list[Any] = []  # the operation that each span belongs to, or None
        self.exited: set[int] = set()  # warps
        self._log: list[tuple[Op, ResidentWarp, int, int]] = []
        self.handlers = Handlers(
            {
                kind: self._logging(kind, handler) if issubclass(kind, Op) else handler
                for kind, handler in HANDLERS.items()
            }
        )

    def _logging(self, kind: type[Op], handler: Handler) -> Handler:
        names, log, function = kind.__struct_fields__, self._log.append, handler.function
        wanted = [names.index(name) for name in handler.operands]

        def logged(warp: ResidentWarp, *operands: Any) -> None:
            op = kind(**dict(zip(names, operands, strict=True)))
            log((op, warp, warp.lanes, warp.machine.record.spans.count))
            function(warp, *[operands[position] for position in wanted])

        return Handler(logged, names)

    def attach(self, run: Run) -> None:
        """An operation that blocks gets its span later, after those of other warps."""
        waiting: dict[int, deque[tuple[Op, int, int]]] = defaultdict(deque)
        for op, resident, lanes, next_span in self._log:
            waiting[resident.row].append((op, lanes, next_span))
        self.exited = {warp.row for _, warp, _, _ in self._log if warp.finished}
        self.exited |= set(range(len(run.warps))) - waiting.keys()
        self._log.clear()

        latest: dict[int, Op] = {}
        last_span: dict[int, int] = {}
        for span, (warp, action) in enumerate(run.spans[["warp", "action"]].tolist()):
            own = waiting[warp]
            current = None if action in _NOT_OPERATIONS else latest.get(warp)
            while own and own[0][2] <= span:
                begun, lanes, _ = own.popleft()
                if isinstance(begun, Annotation):
                    self.issued.append(Issued(begun, warp, lanes, last_span.get(warp, NONE)))
                else:
                    latest[warp] = current = begun
                    self.issued.append(Issued(begun, warp, lanes, span))
            self.of_span.append(current)
            last_span[warp] = span
        for warp, own in waiting.items():
            rest = ((op, lanes) for op, lanes, _ in own if isinstance(op, Annotation))
            self.issued += (Issued(op, warp, n, last_span.get(warp, NONE)) for op, n in rest)

        self._by_kind: dict[type, list[int]] = defaultdict(list)
        for position, each in enumerate(self.issued):
            self._by_kind[type(each.op)].append(position)

    def of(self, *kinds: type) -> Iterator[Issued]:
        """Those of these kinds, in their order."""
        found = (some for kind, some in self._by_kind.items() if issubclass(kind, kinds))
        return map(self.issued.__getitem__, sorted(p for some in found for p in some))

    def at_each_site(self, *kinds: type) -> Iterator[list[Issued]]:
        by_site: dict[tuple[type, int], list[Issued]] = defaultdict(list)
        for each in self.of(*kinds):
            by_site[type(each.op), each.op.site].append(each)
        return iter(by_site.values())
