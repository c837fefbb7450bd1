"""The fences between a change to a tensor map and the TMA copies that use it.

The ISA asks for a chain: the write, a release fence, an acquire fence on that map in the CTA that
uses it, and then the copy. Without it, TMA may use what its descriptor cache held before.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from warpsight.sim.analysis.wording import finding, line_of, who_at
from warpsight.sim.check.names import called
from warpsight.sim.check.order import Order
from warpsight.sim.check.trace import Issued
from warpsight.sim.engine.tensor_maps import place_name
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import Apply, parameter_map
from warpsight.sim.ir.program import Block, Program, blocks_of, with_blocks
from warpsight.sim.rules import Severity
from warpsight.sim.run import Finding, Run

_USERS = ops.TmaLoad, ops.TmaStore
_WRITERS = ops.TensorMapReplace, ops.TensorMapCpFenceProxy, ops.TensorMapCopied
_FENCE = "fence.proxy.tensormap::generic"


def with_map_addresses(block: Block) -> Block:
    """A trace has only the number of a copy's map. This adds its address, as the one extra."""
    return tuple(
        replace(s, extras=s.tensor_map.args[:1])
        if isinstance(s, _USERS) and isinstance(s.tensor_map, Apply) and s.tensor_map.op == "map_at"
        else with_blocks(s, [with_map_addresses(inner) for inner in blocks_of(s)])
        for s in block
    )


class MapFences:
    def __init__(self, program: Program, run: Run, order: Order) -> None:
        self.program, self.run, self.order = program, run, order
        self.cta: list[int] = run.warps["cta"].tolist()  # of each warp
        self.written: dict[int, Issued] = {}  # the last write to each address
        self.releases: dict[int, list[Issued]] = defaultdict(list)  # by cluster
        self.acquires: dict[tuple[int, int], list[Issued]] = defaultdict(list)  # by CTA and address

    def faults(self) -> Iterator[Finding]:
        """One for each site that copies."""
        blamed = set()
        kinds = *_USERS, *_WRITERS, ops.TensorMapRelease, ops.TensorMapAcquire
        for each in self.order.trace.of(*kinds):
            op: Any = each.op
            if op.writes_map:
                self.written[op.address] = each
            if op.has("release"):
                self.releases[self._cluster(each)].append(each)
            elif op.has("acquire"):
                self.acquires[self.cta[each.warp], op.address].append(each)
            elif isinstance(op, _USERS) and op.site not in blamed and (found := self._fault(each)):
                blamed.add(op.site)
                yield found

    def _cluster(self, each: Issued) -> int:
        return self.order.threads.cluster[each.warp]

    def _follows(self, later: Issued, earlier: Issued) -> bool:
        """Flags may order two clusters, and that is not followed, so this run's order counts."""
        if self._cluster(later) != self._cluster(earlier):
            return earlier.span < later.span
        return earlier.span == later.span or self.order.before(earlier.span, later.span)

    def _reaches(self, release: Issued, user: Issued) -> bool:
        if release.op.has("cta"):
            return self.cta[release.warp] == self.cta[user.warp]
        return not release.op.has("cluster") or self._cluster(release) == self._cluster(user)

    def _fault(self, copy: Issued) -> Finding | None:
        if not copy.op.extras or parameter_map(address := copy.op.extras[0]) is not None:
            return None
        acquires = self.acquires[self.cta[copy.warp], address]
        acquire = next((each for each in reversed(acquires) if self._follows(copy, each)), None)
        if not (write := self.written.get(address)):
            lack = (
                f"was written before this launch, and its CTA has not acquired it. Put "
                f"{_FENCE}.acquire before the first copy."
            )
            return None if acquire else self._finding(copy, lack, "warning")
        later = (each for each in self.releases[self._cluster(write)] if self._follows(each, write))
        releases = list(later)
        reaching = [each for each in releases if self._reaches(each, copy)]
        if acquire and any(self._follows(acquire, each) for each in reaching):
            return None
        if not releases:
            lack = f"No release follows that. Put {_FENCE}.release after the last change."
        elif not reaching:
            lack = f"The release at {line_of(self.run, releases[0].span)} needs the scope .gpu."
        else:
            lack = (
                f"No acquire of it is sure to come between the release at "
                f"{line_of(self.run, reaching[0].span)} and the copy. Put {_FENCE}.acquire in the "
                "CTA that copies, with a barrier before it if another warp releases."
            )
        return self._finding(
            copy, f"{who_at(self.run, write.span)} changes. {lack}", "error", write
        )

    def _finding(self, copy: Issued, said: str, severity: Severity, *others: Issued) -> Finding:
        place = place_name(self.program, copy.op.extras[0])
        message = (
            f"The {called(self.run, copy.op, copy.span)} may use an old copy of the tensor map at "
            f"{place}, which {said}"
        )
        spans = [each.span for each in (*others, copy)]
        return finding(self.run, "tensormap-fence", copy.op.site, message, severity, spans, place)
