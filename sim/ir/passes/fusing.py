"""Merging runs of like instructions into one Op each, so that the model has fewer events."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from warpsight.sim.ir.expr import Apply, Expr, Ref, parts, variables
from warpsight.sim.ir.ops import Load, Op, PlainAccess, Read, RegisterUse, Store
from warpsight.sim.ir.ops.op import TIMED, Fusable, Role, names_of
from warpsight.sim.ir.passes.costing import rank
from warpsight.sim.ir.program import (
    Assign,
    Block,
    Site,
    Statement,
    Work,
    blocks_of,
    inputs_of,
    with_blocks,
)

MAX_STORES = 4  # in one operation


class _Batch:
    """Instructions that are held back while more can join them.

    A thread's own loads and stores mix freely, and come out as loads, arithmetic, stores: the
    compiler also starts all loads early. But a load whose address comes from another goes in a
    later round. Any other run holds one kind of instruction.
    """

    def __init__(self) -> None:
        self.ops: dict[object, Fusable] = {}
        self.before: Work | None = None  # arithmetic that the operations need
        self.after: Work | None = None  # arithmetic since the last operation
        self.chains: dict[object, tuple[str, ...]] = {}  # what each operation's address waits for
        self.addresses: dict[Expr, Expr] = {}  # the latest value of each variable
        self.vectors: dict[tuple[Expr, int], int] = {}  # the site that first loads from each
        self.fetched: dict[int, tuple[str, ...]] = {}  # by variable: a chain of loads' spaces

    def chain(self, *exprs: Expr) -> tuple[str, ...]:
        """The loads of this run that a value waits for, one after another."""
        chains = [
            self.fetched.get(part.var, ())
            if isinstance(part, Ref)
            else (*self.chain(*part.args), part.unit)
            for part in parts(*exprs)
            if isinstance(part, Ref) or (part.unit in ("global", "shared") and self.ops)
        ]
        return max(chains, key=len, default=())

    def site_for(self, op: Op) -> int:
        """ptxas joins loads from the same 16 bytes of shared memory, even from different lines."""
        if not isinstance(op, Load) or op.space != "shared":
            return op.site
        base, offset = _split(self.addresses.get(op.addresses[0], op.addresses[0]))
        return self.vectors.setdefault((base, offset // 16), op.site)

    def accepts(self, op: Op, key: object) -> bool:
        members = self.ops.values()
        if isinstance(op, Load) and op.may_alias:
            stores = (member for member in members if isinstance(member, Store))
            if any(store.space != "shared" for store in stores):
                return False
        mixes = all(isinstance(each, PlainAccess) for each in (op, *members))
        waits = self.after is not None and bool(self.after.needs)
        return not self.ops or mixes or (key in self.ops and not waits)

    def add(self, op: Fusable, key: object, chain: tuple[str, ...]) -> None:
        self.chains[key] = chain
        self.before, self.after = _sum(self.before, self.after), None
        if first := self.ops.get(key):
            joined = {n: first.operand(n) + op.operand(n) for n in names_of(type(op), Role.EACH)}
            op = replace(first, count=first.count + op.count, **joined)
        if isinstance(op, Read) and not all(map(_is_load, self.ops.values())):
            op = replace(op, hoisted=True)
        self.ops[key] = op

    def close(self) -> list[Statement]:
        loads: list[Statement] = []
        waited = 0
        for key, chain in sorted(self.chains.items(), key=lambda pair: len(pair[1])):
            if _is_load(op := self.ops[key]):
                loads += [Work(op.site, needs=chain[-1:]), op] if len(chain) > waited else [op]
                waited = len(chain)
        others = [each for op in self.ops.values() if not _is_load(op) for each in _pieces(op)]
        work = [self.before, *others, self.after] if others else [_sum(self.before, self.after)]
        return [*loads, *filter(None, work)]


def _pieces(op: Op) -> list[Op]:
    """Stores to global memory drain slowly, and other warps' loads get in between them."""
    if not isinstance(op, Store) or op.space == "shared":
        return [op]
    pieces = (op.addresses[i : i + MAX_STORES] for i in range(0, len(op.addresses), MAX_STORES))
    return [replace(op, addresses=part, count=len(part)) for part in pieces]


def _is_load(op: Op) -> bool:
    return isinstance(op, Read)


def _shared_part(op: Fusable) -> Op:
    """What must agree between instructions for them to be fused."""
    op = replace(op.without(*names_of(type(op), Role.EACH)), site=0, count=1)
    return replace(op, may_alias=False) if isinstance(op, Load) else op


def _split(address: Expr) -> tuple[Expr, int]:
    """As a part that varies, plus a constant."""
    match address:
        case int():
            return 0, address
        case Apply("add", (a, b)):
            (first, x), (second, y) = _split(a), _split(b)
            return Apply("add", (first, second)) if first and second else first or second, x + y
        case Apply("mul", (a, int(factor))):
            base, offset = _split(a)
            return Apply("mul", (base, factor)), offset * factor
    return address, 0


def _sum(a: Work | None, b: Work | None) -> Work | None:
    if a is None or b is None:
        return a or b
    counts = ("alu", "fma", "packed", "convert", "special", "shuffles")
    larger = max(a, b, key=lambda work: sum(getattr(work, name) for name in counts))
    totals = {name: getattr(a, name) + getattr(b, name) for name in counts}
    needs = tuple(sorted({*a.needs, *b.needs}))
    depth, *slow = max((a.depth, *a.slow), (b.depth, *b.slow), key=rank)
    return replace(larger, **totals, depth=depth, slow=(slow[0], slow[1]), needs=needs)


def fuse(block: Block, sites: dict[int, Site], new_variable: Callable[[], int]) -> Block:
    out: list[Statement] = []
    batch = _Batch()
    written_since: dict[int, int] = {}  # assignments so far, by variable

    def snapshot(arg: Expr, site: int) -> Expr:
        """Take an argument's value now, because its Op is emitted later."""
        if isinstance(arg, int):
            return arg
        copy = Ref(new_variable())
        out.append(Assign(site, copy, arg))
        return copy

    for s in block:
        if isinstance(s, Assign):
            written_since[s.target.var] = written_since.get(s.target.var, 0) + 1
            batch.fetched[s.target.var] = batch.chain(s.value)
            batch.addresses[s.target] = s.value
            out.append(s)
        elif isinstance(s, RegisterUse):
            out.append(s)
        elif isinstance(s, Work):
            if batch.after and not batch.ops:  # stretches that were kept apart on purpose
                out += batch.close()
                batch = _Batch()
            batch.after = _sum(batch.after, s)
        elif isinstance(s, Fusable):
            s = replace(s, site=batch.site_for(s))
            read = sorted(variables(*s.operands(Role.STEERS)))
            versions = tuple(written_since.get(var, 0) for var in read)
            chain = batch.chain(*inputs_of(s)) if _is_load(s) else ()
            key = (_shared_part(s), sites.get(s.site), versions, chain)
            if not batch.accepts(s, key):
                carried, batch.after = batch.after, None
                out += batch.close()
                batch, chain, key = _Batch(), (), (*key[:-1], ())
                batch.after = carried
            roles = (Role.EACH,) if key in batch.ops else TIMED
            batch.add(s.mapped(partial(snapshot, site=s.site), *roles), key, chain)
        else:
            out += batch.close()
            batch = _Batch()
            out.append(with_blocks(s, [fuse(inner, sites, new_variable) for inner in blocks_of(s)]))
    return (*out, *batch.close())
