"""An IR pass that reads the clock around each wait and asynchronous operation of a kernel.

It takes the lowered kernel with the tracer's site marks in it, so a recording and a simulation
agree on the sites. The device code is in probes.cuh, and `runner/timeline.py` reads the records.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import tvm
import tvm_ffi
from tvm import tirx

from warpsight.kernels.hardware.events import Call
from warpsight.kernels.hardware.records import Log, Record, truth
from warpsight.kernels.hardware.runner.layout import FIRST_EVENT, WARP_ENTRY, WARP_EXIT
from warpsight.kernels.hardware.stamps import (
    add_stamps,
    bracket,
    device_call,
    op_name,
    returns_early,
)
from warpsight.sim.frontends.tirx.sites import SITE_ATTRIBUTE
from warpsight.sim.ir.ops import WgmmaCommit
from warpsight.sim.ir.program import Site
from warpsight.sim.tables import NONE, Action

_FEW_ITERATIONS = 4


class Event(NamedTuple):
    site: int
    action: Action
    rehearsed: bool  # whether the rehearsed build does it twice
    tested: bool  # whether it is timed only after a test has shown that it must wait


class Probes:
    """`func` takes four more parameters: the log, its capacity, the tile table and the stamps.

    The blocks in `recorded` write a log. Branches are recorded at `branch_sites`. With
    `rehearse`, waits are done once before they are timed, and the log's own stores are timed too,
    which shows the probes' floor.
    """

    def __init__(
        self,
        marked: Any,
        sites: Mapping[int, Site],
        threads: int,
        recorded: Sequence[int],
        branch_sites: Collection[int] = (),
        rehearse: bool = False,
    ) -> None:
        self.sites = dict(sites)
        self.events: list[Event] = []
        self.notes_tiles = False
        self._branch_sites, self._rehearse = branch_sites, rehearse
        self._log = log = Log(threads % 32 == 0 and not returns_early(marked), rehearse)
        self._tiles = tvm.ir.Var("warpsight_tiles", "int64")

        block = tvm.ir.Var("warpsight_block_index", "int32")
        slot = tirx.const(NONE, "int32")
        for position, chosen in enumerate(recorded):
            slot = tirx.Select(block == chosen, tirx.const(position, "int32"), slot)
        entry = [
            tirx.AllocBuffer(log.state),
            tirx.Bind(block, device_call("block", returns="int32")),
            log.call("start", slot, log.capacity),
            log.write([Record(WARP_ENTRY, detail=device_call("pool_address", returns="uint32"))]),
        ]
        probed = marked.with_body(self._block(marked.body, NONE))
        params = [log.address, log.capacity, self._tiles]
        self.func = add_stamps(
            bracket(probed, params, entry, lambda: log.write([Record(WARP_EXIT)]))
        )

    def _number(
        self, site: int, action: Action, rehearsed: bool = False, tested: bool = False
    ) -> int:
        self.events.append(Event(site, action, rehearsed, tested))
        return FIRST_EVENT + len(self.events) - 1

    def _enter(self, mark: Any, outer: int) -> int:
        site = int(mark.value)
        if not self.sites[site].file and outer != NONE:  # library code: blame the line around it
            self.sites[site] = self.sites[outer]
        return site

    def _block(self, node: Any, site: int) -> Any:
        return self._log.write(self._items(node, site))

    def _items(self, node: Any, site: int) -> list[Any]:
        """`node` as a straight line of statements and Records, without the site marks."""
        if _is_mark(node):
            site = self._enter(node, site)
            if site in self._branch_sites and isinstance(node.body, tirx.IfThenElse | tirx.While):
                return self._branch(node.body, site)
            return self._items(node.body, site)
        if isinstance(node, tirx.Evaluate):
            return self._evaluate(node, site)
        if isinstance(node, tirx.While) and (wait := self._polling(node, site)):
            return [wait]
        if isinstance(node, tirx.IfThenElse) and (copies := self._elected_copies(node, site)):
            return copies
        if isinstance(node, tirx.SeqStmt | tirx.For):
            return self._fuse(list(node.seq) if isinstance(node, tirx.SeqStmt) else [node], site)
        return [self._inside(node, site)]

    def _inside(self, node: Any, site: int) -> Any:
        if _runs_long(node):
            items = self._items(node.body, site)
            return self._log.loop(items, lambda body: _with_bodies(node, [body]))
        return _with_bodies(node, [self._block(body, site) for body in _bodies(node)])

    def _evaluate(self, node: Any, site: int) -> list[Any]:
        call = Call.of(node.value)
        if (response := call.clc_response) is not None:
            self.notes_tiles = True
            return [node, self._log.call("answer", self._tiles, response)]
        if call.action is None:
            return [node]
        repeatable, tested = call.is_repeatable, call.is_testable
        number = self._number(site, call.action, repeatable, tested)
        items = [node] if self._rehearse and repeatable else []
        needless = None
        if tested and not self._rehearse:
            needless = device_call(
                "has_ended", call.mbarrier, *call.operand("parity"), returns="bool"
            )
        items.append(Record(number, [node], call.mbarrier, call.predicate, call.aligned, needless))
        if call.action == Action.TMA_STORE and (corner := call.tile_corner):
            self.notes_tiles = True
            noted = number, *corner, *[0] * (5 - len(corner)), truth(call.predicate)
            items.append(self._log.call("store", self._tiles, *noted))
        return items

    def _branch(self, node: Any, site: int) -> list[Any]:
        taken = self._number(site, Action.BRANCH_TAKEN)
        skipped = self._number(site, Action.BRANCH_SKIPPED)
        if isinstance(node, tirx.While):
            body = self._log.write([Record(taken), *self._items(node.body, site)])
            return [_with_bodies(node, [body]), Record(skipped)]
        outcome = tvm.ir.Var("warpsight_outcome", "bool")  # a vote must not be held twice
        return [
            tirx.Bind(outcome, truth(node.condition)),
            Record(tirx.Select(outcome, *(tirx.const(n, "int32") for n in (taken, skipped)))),
            self._inside(tirx.IfThenElse(outcome, node.then_case, node.else_case), site),
        ]

    def _polling(self, loop: Any, site: int) -> Record | None:
        """The loop timed as one wait, if all that it does is poll an mbarrier."""
        calls = self._calls(loop, site)
        if len(calls) != 1 or not calls[0][1].polls:
            return None
        site, call = calls[0]
        address = call.mbarrier
        if _variables(address) & _defined(loop):  # out of scope after the loop
            address = 0
        return Record(self._number(site, Action.MBARRIER_WAIT), [_unmarked(loop)], address)

    def _elected_copies(self, branch: Any, site: int) -> list[Record]:
        """A row of loads by an elected lane, timed from outside, where all lanes can keep records.

        The first gets the time of all.
        """
        calls = self._calls(branch, site)
        loads = [c for _, c in calls if c.action == Action.TMA_LOAD and c.predicate is None]
        if len(loads) < len(calls) or not (_always_runs(branch) and _only_calls(branch.then_case)):
            return []
        if not loads or any(_variables(load.mbarrier) & _defined(branch) for load in loads):
            return []
        bodies = [[_unmarked(branch)], *[[]] * (len(calls) - 1)]
        return [
            Record(self._number(at, Action.TMA_LOAD), body, call.mbarrier, aligned=True)
            for (at, call), body in zip(calls, bodies, strict=True)
        ]

    def _calls(self, node: Any, site: int) -> list[tuple[int, Call]]:
        """The calls under `node` that are probed or that end a run, each with its site."""
        if isinstance(node, tirx.Evaluate):
            call = Call.of(node.value)
            ends_run = call.polls or isinstance(call.op, WgmmaCommit)
            return [(site, call)] if ends_run or call.action is not None else []
        if _is_mark(node):
            site = self._enter(node, site)
        return [found for body in _bodies(node) for found in self._calls(body, site)]

    def _fuse(self, statements: list[Any], site: int) -> list[Any]:
        """Fusable instructions of one source line get one pair of probes, as they are one span."""
        out: list[Any] = []
        run: list[Any] = []  # from the first instruction of a run to its latest
        between: list[Any] = []  # what has come since
        kind = None

        def close() -> None:
            if run:
                at, first = self._calls(run[0], site)[0]
                assert first.action is not None
                number = self._number(at, first.action)
                out.append(Record(number, list(map(_unmarked, run)), aligned=first.aligned))
            for node in between:
                is_loop = isinstance(node, tirx.For)
                out.extend([self._inside(node, site)] if is_loop else self._items(node, site))
            run.clear()
            between.clear()

        for node in statements:
            calls = self._calls(node, site)
            kinds = {(call.action, self.sites.get(at)) for at, call in calls}
            if len(kinds) == 1 and calls[0][1].fuses and _always_runs(node):
                if not run or kinds != kind or not all(map(_always_runs, between)):
                    close()
                kind = kinds
                run += [*between, node]
                between.clear()
            else:
                between.append(node)
                if calls:
                    close()
        close()
        return out


def _is_mark(node: Any) -> bool:
    return isinstance(node, tirx.AttrStmt) and node.attr_key == SITE_ATTRIBUTE


def _unmarked(node: Any) -> Any:
    return tvm_ffi.structural_map(node, (tirx.AttrStmt, lambda a: a.body if _is_mark(a) else a))


def _runs_long(node: Any) -> bool:
    """Whether it is a loop that may have enough iterations to be worth sharing among the lanes."""
    if isinstance(node, tirx.For):
        return not isinstance(node.extent, tirx.IntImm) or int(node.extent) > _FEW_ITERATIONS
    return isinstance(node, tirx.While)


def _always_runs(node: Any) -> bool:
    """Whether a warp that reaches `node` does all of it. Some lane always wins an election."""
    if isinstance(node, tirx.While) or (
        isinstance(node, tirx.For) and not isinstance(node.extent, tirx.IntImm)
    ):
        return False
    if isinstance(node, tirx.IfThenElse):
        names: set[str] = set()
        tvm_ffi.structural_walk(node.condition, (tvm.ir.Call, lambda c: names.add(op_name(c))))
        if node.else_case is not None or "tirx.cuda.elect_sync" not in names:
            return False
        if _variables(node.condition):
            return False
    return all(map(_always_runs, _bodies(node)))


def _only_calls(node: Any) -> bool:
    """Whether it is a straight line that assigns nothing, so its operands hold outside it too."""
    if isinstance(node, tirx.SeqStmt | tirx.AttrStmt):
        return all(map(_only_calls, _bodies(node)))
    return isinstance(node, tirx.Evaluate | tirx.DeclBuffer)


def _variables(expression: Any) -> set[Any]:
    found: set[Any] = set()
    tvm_ffi.structural_walk(expression, (tvm.ir.Var, found.add))
    return found


def _defined(node: Any) -> set[Any]:
    found: set[Any] = set()
    tvm_ffi.structural_walk(
        node,
        [
            (tirx.Bind, lambda bind: found.add(bind.var)),
            ((tirx.AllocBuffer, tirx.DeclBuffer), lambda made: found.add(made.buffer)),
            (tirx.For, lambda loop: found.add(loop.loop_var)),
        ],
    )
    return found


def _bodies(node: Any) -> list[Any]:
    if isinstance(node, tirx.SeqStmt):
        return list(node.seq)
    if isinstance(node, tirx.IfThenElse):
        return [body for body in (node.then_case, node.else_case) if body is not None]
    return [node.body] if isinstance(node, tirx.AttrStmt | tirx.For | tirx.While) else []


def _with_bodies(node: Any, bodies: list[Any]) -> Any:
    if isinstance(node, tirx.IfThenElse):
        return tirx.IfThenElse(node.condition, bodies[0], bodies[1] if bodies[1:] else None)
    if isinstance(node, tirx.AttrStmt):
        return tirx.AttrStmt(node.node, node.attr_key, node.value, *bodies)
    if isinstance(node, tirx.While):
        return tirx.While(node.condition, *bodies)
    if isinstance(node, tirx.For):
        loop = node.loop_var, node.min, node.extent, node.kind
        return tirx.For(*loop, *bodies, node.thread_binding, node.annotations, node.step)
    return node
