"""PTX's loads, stores and atomics: the accesses that a thread makes itself."""

from warpsight.sim.dtypes import bits_of, lanes_of
from warpsight.sim.frontends.decoders.instruction import Instruction, decodes
from warpsight.sim.frontends.tirx.expressions import dtype_of, loaded
from warpsight.sim.ir.casts import data
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import Apply, Expr, Op, parts

_COHERENT = {"volatile", "relaxed", "acquire", "cv"}  # such a load must see other SMs' stores


def _space(i: Instruction, address: Expr) -> str:
    shared = i.mods["space"].startswith("shared") or Apply("rank") in parts(address)
    return "shared" if shared else "global"


def _size(i: Instruction) -> int:
    """The bytes of one element."""
    return bits_of(i.mods["type"]) * lanes_of(i.mods["type"]) // 8


@decodes("ldu?(_vec(256)?)?")
def _load(i: Instruction) -> None:
    address, size = i.value("addr"), _size(i)
    address, space = i.reader.keep(address), _space(i, address)
    polls = space == "global" and not _COHERENT.isdisjoint(i.mods.values())
    # ptxas knows nothing of where pointers point, unless .nc promises that nothing writes there.
    may_alias = space == "global" and "nc" not in i.mods.values()
    name, args = "poll" if polls else "load", (size * len(i.results), address)
    i.reader.out.append(Op(i.reader.site, name, args, space=space, may_alias=may_alias))
    for position, result in enumerate(i.results):
        if result is not None:
            element, signed = apply("add", address, position * size), i.mods["type"][0] == "s"
            i.reader.assign(result, loaded(space, element, dtype_of(result), size, signed))


@decodes("st(_vec(256)?)?")
def _store(i: Instruction) -> None:
    address, size = i.value("addr"), _size(i)
    nodes = i.operands["value"]
    space = "global" if i.mods["space"] == "global" else "shared"  # or generic, and maybe shared
    stated = space if i.mods["space"] else ""
    i.reader.op("store", size * len(nodes), address, needs=i.values("value"), space=stated)
    for position, node in enumerate(nodes):
        if node is not None:
            element = apply("add", address, position * size)
            i.reader.poke(space, element, i.reader.expr(node), dtype_of(node), size)


@decodes("(atom|red)(_cas|_exch|_half|_vec_half|_vec_f32)?(_bitbucket)?")
def _atomic(i: Instruction) -> None:
    address, values = i.value("addr"), i.values("value")
    dtype = {"s": "int", "u": "uint", "b": "uint"}.get(i.mods["type"].rstrip("0123456789"), "float")
    dtype += str(8 * _size(i) * len(values))
    old = i.reader.atomic(
        _space(i, address), i.mods["op"], dtype, address, *values, *i.values("compare")
    )
    i.returns(old)


@decodes("ldmatrix(_m16n16_b8|_b8fmt)?")
def _load_matrix(i: Instruction) -> None:
    i.op("load_matrix", len(i.results), i.value("p"))
    i.returns(data(unit="shared"))


@decodes("stmatrix(_m16n8_b8)?")
def _store_matrix(i: Instruction) -> None:
    i.op("store_matrix", i.number("num"), i.value("p"), needs=i.values("r"))
