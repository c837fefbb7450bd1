"""Decoding a kernel's instructions into basic blocks.

Registers are bits. One that an instruction uses as a float gets a float type, and every other is
a signed integer. The decoders spell out each conversion between the two signs.
"""

import math
import re
import struct
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from itertools import pairwise
from pathlib import PurePath

from warpsight.sim.dtypes import bits_of
from warpsight.sim.frontends.decoders import decode, decoder_of
from warpsight.sim.frontends.decoders.instruction import Instruction, Operand
from warpsight.sim.frontends.decoders.warp_wide import LANE
from warpsight.sim.frontends.ptx.flow import BasicBlock
from warpsight.sim.frontends.ptx.parser import Entry, Line, Scope
from warpsight.sim.ir import ops
from warpsight.sim.ir.builder import Builder
from warpsight.sim.ir.casts import wrap
from warpsight.sim.ir.expr import Apply, Expr, Missing, Ref
from warpsight.sim.ir.operators import apply
from warpsight.sim.ir.program import Program, Site

_FLOAT_TYPE = re.compile(r"(f|bf|tf)\d+(x\d+)?")
_INTEGER = re.compile(r"-?(0[xXb][\da-fA-F]+|\d+)U?")
_NAME = re.compile(r"[%\w$]+")
_ENDING = ("bra", "brx", "ret", "exit")
_WORD = 4  # bytes in each register of the array that stands for local memory
# Calls that a compiler makes for `printf` and `assert`.
_CALLS: dict[str, type[ops.Op]] = {"vprintf": ops.Hint, "__assertfail": ops.Assert}


def special_registers(launched: Program) -> dict[str, Expr]:
    """For CTAs whose threads lie along x."""
    found: dict[str, Expr] = {"%laneid": LANE, "%warpid": Apply("warp"), "WARP_SZ": 32}
    found |= {"%cluster_ctarank": Apply("rank") if launched.cluster_size > 1 else 0}
    found |= {"%cluster_nctarank": launched.cluster_size}
    for axis, (blocks, size) in enumerate(zip(launched.grid, launched.cluster, strict=True)):
        block = Apply("block", (axis,))
        along = {
            "tid": 0 if axis else Apply("thread"),
            "ntid": 1 if axis else launched.threads,
            "ctaid": block,
            "nctaid": blocks,
            "clusterid": apply("floordiv", block, size),
            "nclusterid": blocks // size,
            "cluster_ctaid": apply("mod", block, size),
            "cluster_nctaid": size,
        }
        found |= {f"%{name}.{'xyz'[axis]}": value for name, value in along.items()}
    return found


class Reader(Builder):
    """`symbols` gives each name that is no register its value: a parameter's, or an address.

    A site is an instruction's number. Its line is the innermost that lies in one of `files`.
    """

    def __init__(self, entry: Entry, symbols: Mapping[str, Expr], files: list[str]) -> None:
        super().__init__(dict(enumerate(_sites(entry.lines, files))))
        self.lines, self.symbols = entry.lines, dict(symbols)
        self.registers: dict[tuple[Scope, str], Ref] = {}
        self.floats = {key for line in self.lines for key in _float_registers(line)}
        self.local, self.local_bytes = self.new_variable(), 0
        self.carry = self.temporary("int32")
        self.tables = b""  # of constants, such as the digits of 2/π that a sine needs
        for name, variable in entry.variables.items():
            if variable.space == "local":
                self.symbols[name] = self.local_bytes
                self.local_bytes += variable.size + -variable.size % 16
            elif variable.contents:
                self.symbols[name] = len(self.tables)
                self.tables += variable.contents.ljust(variable.size + -variable.size % 16, b"\0")
        constants = {name for name, variable in entry.variables.items() if variable.contents}
        self.into_tables = _derived_from(constants, self.lines)

    @property
    def variable_types(self) -> dict[int, str]:
        return {self.local: "uint32", **{ref.var: ref.dtype for ref in self.registers.values()}}

    @property
    def array_sizes(self) -> dict[int, int]:
        return {self.local: self.local_bytes // _WORD} if self.local_bytes else {}

    def read(self) -> BasicBlock:
        """The first block, which leads to the others."""
        lines = self.lines
        spins = {number for number in range(len(lines) - 1) if _is_spin_wait(lines, number)}
        ends = [
            number
            for number, line in enumerate(lines)
            if line.spelling.partition(".")[0] in _ENDING and number - 1 not in spins
        ]
        targets = {target for number in ends for target in _targets(lines[number])}
        starts = sorted({0, len(lines), *targets, *(number + 1 for number in ends)})
        blocks = {start: BasicBlock(site=start) for start in starts}
        for start, stop in pairwise(starts):
            block = blocks[start]
            block.site, block.branches = stop - 1, [(1, blocks[stop])]
            with self.nested() as block.statements:
                for self.site in range(start, stop):
                    if self.site in ends:
                        block.branches = self._branches(lines[self.site], blocks, stop)
                    elif self.site - 1 not in spins:
                        self._instruction(lines[self.site], self.site in spins)
        return blocks[0]

    def read_into(self, outer: Builder) -> None:
        """For inline assembly with no branches: append it to another front end's statements."""
        self.sites, self.site, self.out = outer.sites, outer.site, outer.out
        self.variable_count = outer.variable_count
        self.carry = self.temporary("int32")
        self.symbols["%laneid"] = LANE
        for line in self.lines:
            self._instruction(line, spins=False)
        outer.variable_count = self.variable_count

    def _branches(
        self, line: Line, blocks: dict[int, BasicBlock], following: int
    ) -> list[tuple[Expr, BasicBlock]]:
        """Falling through comes first, as the inside of an `if` does in the source."""
        targets = _targets(line) or [len(self.lines)]
        index = self._value(line.operands[0], line) if line.spelling.startswith("brx") else 0
        taken = [(apply("eq", index, at), blocks[target]) for at, target in enumerate(targets)]
        if not line.guard:
            return taken
        return [(apply("eq", self._value(line.guard, line), 0), blocks[following]), *taken]

    # Instructions

    def _instruction(self, line: Line, spins: bool) -> None:
        with ExitStack() as stack:
            if line.guard:
                stack.enter_context(self.guarded(self._value(line.guard, line)))
            mnemonic, *modifiers = line.spelling.split(".")
            if mnemonic == "call":
                self._call(line)
            elif mnemonic == "st" and "param" in modifiers:
                pass  # an argument of one of those calls
            elif mnemonic == "ld" and "param" in modifiers:
                self._parameter(line)
            elif mnemonic in ("ld", "st") and "local" in modifiers:
                self._local(self._decodable(line))
            elif mnemonic == "ld" and self.into_tables & set(_NAME.findall(line.operands[1])):
                self._constant(self._decodable(line))
            elif "cc" in modifiers or mnemonic in ("addc", "subc", "madc"):
                self._with_carry(self._decodable(line))
            elif not decoder_of(line.spelling):
                raise self.refuse(f"the instruction {line.spelling}")
            elif spins:
                wait = self._decodable(line)
                (done,) = wait.take_results()
                wait.emit(ops.MbarrierWait, wait.take(), wait.take())
                self.assign(done, 1)
            else:
                decode(self._decodable(line))

    def _decodable(self, line: Line) -> Instruction:
        operands = (each for text in line.operands for each in self._operands(text, line))
        return Instruction(self, line.spelling, operands)

    def _call(self, line: Line) -> None:
        name = next(text for text in line.operands if not text.startswith("("))
        if name not in _CALLS:
            raise self.refuse(f"the call of {name}, a function that was not inlined,")
        self.emit(_CALLS[name](self.site))

    def _parameter(self, line: Line) -> None:
        instruction = self._decodable(line)
        (result, *others), value = instruction.take_results(), instruction.take()
        if others or not result:
            raise instruction.refusal()
        self.assign(result, wrap(value, result.dtype))

    def _local(self, i: Instruction) -> None:
        """A thread's local memory becomes an array of registers."""
        results = i.take_results() if i.mnemonic == "ld" else ()
        bits = bits_of(i.types[0])
        first = apply("floordiv", i.take(), bits // 8)
        for position, register in enumerate(results or i.take_vector()):
            element = Ref(self.local, apply("add", first, position), f"uint{bits}")
            if results and isinstance(register, Ref):
                self.assign(register, wrap(element, register.dtype))
            elif register is not None:
                self.assign(element, wrap(register, element.dtype))

    def _constant(self, i: Instruction) -> None:
        """A load from a table becomes a choice among its entries."""
        results, address, size = i.take_results(), self.keep(i.take()), bits_of(i.types[0]) // 8
        for position, result in enumerate(results):
            value = self.keep(0)
            for at in range(position * size, len(self.tables), size):
                entry = int.from_bytes(self.tables[at : at + size], "little")
                is_this = apply("eq", address, at - position * size)
                value = self.keep(apply("select", is_this, entry, value))
            self.assign(result, wrap(value, result.dtype if result else ""))

    def _with_carry(self, i: Instruction) -> None:
        """One word of a longer sum. A subtraction's carry is its borrow."""
        if i.types[0][1:] != "32":
            raise i.refusal()
        (result,), terms = i.take_results(), [wrap(term, "uint32") for term in i.take_rest()]
        if i.mnemonic.startswith("mad"):
            product = apply("mul", *(wrap(t, "int32") if i.has("s32") else t for t in terms[:2]))
            terms[:2] = [wrap(apply("rshift", product, 32 * i.has("hi")), "uint32")]
        op = "sub" if i.mnemonic.startswith("sub") else "add"
        total = apply(op, *terms, unit="alu")
        total = self.keep(apply(op, total, self.carry) if i.mnemonic.endswith("c") else total)
        self.assign(result, wrap(total, result.dtype if result else ""))
        if i.has("cc"):
            self.assign(self.carry, apply("and_", apply("rshift", total, 32), 1))

    # Operands

    def _operands(self, text: str, line: Line) -> Iterator[Operand]:
        if text.startswith("["):
            address, _, coordinates = text[1:-1].partition(",")
            yield Operand((self._value(address, line),), in_brackets=True)
            text = coordinates.strip()
        if text:
            names = map(str.strip, re.split(r"[,|]", text.strip("{}")))
            values = tuple(None if name == "_" else self._value(name, line) for name in names)
            is_predicate = isinstance(values[0], Ref) and values[0].dtype == "bool"
            yield Operand(values, is_predicate=is_predicate)

    def _value(self, text: str, line: Line) -> Expr:
        text = text.strip()
        if found := line.scope.register(text):
            if (key := (found[0], text)) not in self.registers:
                family = "float" if key in self.floats else "int"
                dtype = "bool" if found[1] == "pred" else f"{family}{_width(found[1])}"
                self.registers[key] = self.temporary(dtype)
            return self.registers[key]
        if text in self.symbols:
            return self.symbols[text]
        if _INTEGER.fullmatch(text):
            return int(text.rstrip("U"), 0)
        if text[:2] in ("0f", "0F", "0d", "0D"):
            return int(text[2:], 16)
        if re.fullmatch(r"-?\d+\.\d*([eE][-+]?\d+)?", text):
            form = "<d" if line.spelling.endswith("f64") else "<f"
            return int.from_bytes(struct.pack(form, float(text)), "little")
        if text.startswith("!"):
            return apply("eq", self._value(text[1:], line), 0)
        if "+" in text:
            return apply("add", *(self._value(part, line) for part in text.split("+", 1)))
        return Missing(f"the value of {text}, which Warpsight does not model")


def _derived_from(names: set[str], lines: list[Line]) -> set[str]:
    """Those names, and the registers that point where they do."""
    for line in lines if names else ():
        is_step = line.spelling.startswith(("mov.", "add.", "mad.", "cvta."))
        if is_step and names & set(_NAME.findall(" ".join(line.operands[1:]))):
            names = names | {line.operands[0]}
    return names


def _width(kind: str) -> int:
    return math.prod(map(int, re.findall(r"\d+", kind)))  # f16x2 has 32 bits


def _targets(line: Line) -> list[int]:
    return line.scope.targets(line.operands[-1]) if line.spelling.startswith("br") else []


def _is_spin_wait(lines: list[Line], number: int) -> bool:
    """Whether an instruction and the next are a loop of try_wait, until it succeeds."""
    wait, branch = lines[number : number + 2]
    return (
        wait.spelling.startswith(("mbarrier.try_wait", "mbarrier.test_wait"))
        and branch.spelling.startswith("bra")
        and branch.guard == f"!{wait.operands[0]}"
        and _targets(branch) == [number]
    )


def _float_registers(line: Line) -> Iterator[tuple[Scope, str]]:
    mnemonic, *modifiers = line.spelling.split(".")
    if not any(map(_FLOAT_TYPE.fullmatch, modifiers)):
        return
    operands = [text for text in line.operands if not text.startswith("[")]
    if mnemonic in ("wgmma", "mma"):
        operands = [text for text in operands if text.startswith("{")]
    elif mnemonic == "cvt" and re.fullmatch(r"[su]\d+", modifiers[-1]):
        operands = operands[:1]
    elif mnemonic in ("cvt", "set") and re.fullmatch(r"[su]\d+", modifiers[-2]):
        operands = operands[1:]
    for name in _NAME.findall(" ".join(operands)):
        if (found := line.scope.register(name)) and _width(found[1]) >= 16:
            yield found[0], name


def _sites(lines: list[Line], files: list[str]) -> Iterator[Site]:
    by_name = {PurePath(file).name: file for file in reversed(files)}
    site = Site("", 0)
    for line in lines:
        own = (Site(by_name[name], at) for name, at in line.positions if name in by_name)
        yield (site := next(own, site))
