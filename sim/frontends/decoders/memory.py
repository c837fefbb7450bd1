"""PTX's loads, stores and atomics: the accesses that a thread makes itself."""

from warpsight.sim.dtypes import bits_of, lanes_of
from warpsight.sim.frontends.decoders.instruction import Instruction, decodes
from warpsight.sim.ir import ops
from warpsight.sim.ir.expr import Apply, Expr, parts
from warpsight.sim.ir.operators import COMBINE

MATRIX_ROW_BYTES = 16
_TYPE_NAMES = {"s": "int", "u": "uint", "b": "uint", "f": "float", "bf": "bfloat"}


def space_of(address: Expr) -> str:
    """Of a generic address. One in shared memory has its CTA's rank in it."""
    return "shared" if Apply("rank") in parts(address) else "global"


def _space(i: Instruction, address: Expr) -> str:
    return "shared" if i.find("shared.*") else space_of(address)


def _size(i: Instruction) -> int:
    """The bytes of one element."""
    return bits_of(i.types[0]) * lanes_of(i.types[0]) // 8


@decodes("ldu?")
def _load(i: Instruction) -> None:
    results, address = i.take_results(), i.take()
    space, width, signed = _space(i, address), _size(i) * len(results), i.types[0][0] == "s"
    address = i.builder.keep(address)  # a result may overwrite it
    if space == "global" and i.has("volatile", "relaxed", "acquire", "cv"):
        i.emit(ops.CoherentLoad, width, address, results, signed)
    else:
        # ptxas knows nothing of where pointers point, unless .nc says that nothing writes there.
        may_alias = space == "global" and not i.has("nc")
        i.emit(ops.Load, width, (address,), space, results, signed, may_alias)


@decodes("st(?!.async|.bulk)")
def _store(i: Instruction) -> None:
    address, values = i.take(), i.take_vector()
    space = "global" if i.has("global") else "shared" if i.find("shared.*|local") else ""
    i.emit(ops.Store, _size(i) * len(values), (address,), space, values)


@decodes("atom|red(?!.async)")
def _atomic(i: Instruction) -> None:
    results = i.take_results() if i.mnemonic == "atom" else ()
    address = i.take()
    expected = i.take_vector() if i.has("cas") else ()
    values, operation = i.take_vector(), i.find("|".join(COMBINE))
    letters = i.types[0].rstrip("0123456789x")
    dtype = _TYPE_NAMES[letters] + i.types[0].removeprefix(letters)
    where = _size(i) * len(values), (i.builder.keep(address),), _space(i, address)
    i.emit(ops.Atomic, *where, operation, dtype, values, expected, results)


@decodes("ldmatrix")
def _load_matrix(i: Instruction) -> None:
    if i.has("s8"):
        raise i.refusal()
    results = i.take_results()
    i.emit(ops.LdMatrix, MATRIX_ROW_BYTES, (i.take(),), "shared", len(results), results)


@decodes("stmatrix")
def _store_matrix(i: Instruction) -> None:
    address, values = i.take(), i.take_vector()
    i.emit(ops.StMatrix, MATRIX_ROW_BYTES, (address,), "shared", len(values), values)
