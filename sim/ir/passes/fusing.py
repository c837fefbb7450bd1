"""Merging runs of like instructions into one Op each, so that the model has fewer events."""

from collections.abc import Callable

from msgspec.structs import replace

from warpsight.sim.ir.program import (
    Apply,
    Assign,
    Block,
    Expr,
    Op,
    Ref,
    Site,
    Statement,
    Work,
    blocks_of,
    parts,
    variables,
    with_blocks,
)

# How many leading arguments must agree. A fused Op has those once, then each member's others.
COMMON_ARGUMENTS = {"mma": 5, "wgmma": 5, "tmem_load": 2, "tmem_store": 2}
COMMON_ARGUMENTS |= {"load": 1, "load_matrix": 1, "store": 1, "store_matrix": 1}
COMMON_ARGUMENTS |= {"copy": 1, "atomic": 1, "warp_mma": 3, "tmem_copy": 3}
_LOADS, _STORES = {"load", "load_matrix"}, {"store", "store_matrix"}


class _Run:
    """Instructions that are held back while more can join them.

    A thread's own loads and stores mix freely, and come out as loads, arithmetic, stores: the
    compiler also starts all loads early. But a load whose address comes from another goes in a
    later round. Any other run holds one kind of instruction.
    """

    def __init__(self) -> None:
        self.ops: dict[object, Op] = {}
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
        if op.name != "load" or op.space != "shared":
            return op.site
        base, offset = _split(self.addresses.get(op.args[1], op.args[1]))
        return self.vectors.setdefault((base, offset // 16), op.site)

    def accepts(self, op: Op, key: object) -> bool:
        names = {op.name, *(member.name for member in self.ops.values())}
        stores = (member for member in self.ops.values() if member.name == "store")
        if op.may_alias and any(store.space != "shared" for store in stores):
            return False
        waits = self.after is not None and bool(self.after.needs)
        return not self.ops or names <= _LOADS | _STORES or (key in self.ops and not waits)

    def add(self, op: Op, key: object, chain: tuple[str, ...]) -> None:
        self.chains[key] = chain
        self.before, self.after = _sum(self.before, self.after), None
        if first := self.ops.get(key):
            op = replace(first, args=first.args + op.args[COMMON_ARGUMENTS[op.name] :])
        self.ops[key] = op

    def close(self) -> list[Statement]:
        loads: list[Statement] = []
        waited = 0
        for key, chain in sorted(self.chains.items(), key=lambda pair: len(pair[1])):
            if (op := self.ops[key]).name in _LOADS:
                loads += [Work(op.site, needs=chain[-1:]), op] if len(chain) > waited else [op]
                waited = len(chain)
        others = [op for op in self.ops.values() if op.name not in _LOADS]
        work = [self.before, *others, self.after] if others else [_sum(self.before, self.after)]
        return [*loads, *filter(None, work)]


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
    return replace(larger, **totals, depth=max(a.depth, b.depth), needs=needs)


def fuse(block: Block, sites: dict[int, Site], new_variable: Callable[[], int]) -> Block:
    out: list[Statement] = []
    run = _Run()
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
            run.fetched[s.target.var] = run.chain(s.value)
            run.addresses[s.target] = s.value
            out.append(s)
        elif isinstance(s, Work):
            if run.after and not run.ops:  # stretches that were kept apart on purpose
                out += run.close()
                run = _Run()
            run.after = _sum(run.after, s)
        elif isinstance(s, Op) and s.name in COMMON_ARGUMENTS:
            s = replace(s, site=run.site_for(s))
            common = s.args[: COMMON_ARGUMENTS[s.name]]
            versions = tuple(written_since.get(var, 0) for var in sorted(variables(*common)))
            chain = run.chain(*s.args) if s.name in _LOADS else ()
            key = (s.name, s.space, sites.get(s.site), common, versions, chain)
            if not run.accepts(s, key):
                carried, run.after = run.after, None
                out += run.close()
                run, chain, key = _Run(), (), (*key[:-1], ())
                run.after = carried
            skipped = len(common) if key in run.ops else 0
            args = s.args[:skipped] + tuple(snapshot(arg, s.site) for arg in s.args[skipped:])
            run.add(replace(s, args=args), key, chain)
        else:
            out += run.close()
            run = _Run()
            out.append(with_blocks(s, [fuse(inner, sites, new_variable) for inner in blocks_of(s)]))
    return (*out, *run.close())
