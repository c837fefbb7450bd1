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


def _dtype(i: Instruction) -> str:
    letters = i.types[0].rstrip("0123456789x")
    return _TYPE_NAMES[letters] + i.types[0].removeprefix(letters)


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
    where = _size(i) * len(values), (i.builder.keep(address),), _space(i, address)
    i.emit(ops.Atomic, *where, operation, _dtype(i), values, expected, results)


@decodes("(st|red).async")
def _store_async(i: Instruction) -> None:
    if i.has("release"):  # this form goes to global memory, and tells no barrier
        raise i.refusal()
    address, values, barrier = i.take(), i.take_vector(), i.take()
    where = _size(i) * len(values), (address,), "shared"
    i.emit(ops.StAsync, *where, barrier, values, i.find("|".join(COMBINE)), _dtype(i))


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
