"""Splitting PTX into labels and instructions, each with its scope and its place in the source."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from warpsight.sim.errors import InputError

_ENTRY = re.compile(r"\.entry\s+([\w$]+)\s*\((.*?)\)[^{]*\{", re.S)
_PIECE = re.compile(
    r"\s*(?:\.loc\s(?P<loc>[^\n]*)|// (?P<asm>begin|end) inline asm|//[^\n]*|/\*.*?\*/"
    r"|(?P<brace>[{}])|(?P<label>[\w$]+):(?!:)|(?P<statement>[^;]*);)",
    re.S,
)
_INSTRUCTION = re.compile(r"(?:@(\S+)\s+)?([\w.:]+)\s*(.*)", re.S)
_OPERAND = re.compile(r"\[[^\]]*\]|\{[^}]*\}|\([^)]*\)|[^,\s][^,]*")
_DECLARATION = re.compile(r"\.(reg|local|shared)\s*(?:\.align\s+(\d+)\s*)?\.(\w+)\s+(.*)", re.S)
_VARIABLE = re.compile(
    r"^(?:\.\w+ +)*?\.(global|const|shared) +(?:\.align +(\d+) +)?\.b8 +([\w$]+)\[(\d*)\]"
    r"(?: *= *\{([^}]*)\})?;",
    re.M,
)
Position = tuple[str, int]  # a file's name without its folder, and a line


class Variable(NamedTuple):
    """An array of bytes that the text declares."""

    space: str
    alignment: int
    size: int  # 0 for the dynamic shared memory
    contents: bytes = b""


@dataclass(eq=False)
class Scope:
    """What stands between two braces. Inline assembly reuses its names in scope after scope."""

    outer: "Scope | None" = None
    registers: dict[str, str] = field(default_factory=dict)  # types, by name or by "%r<"
    labels: dict[str, int] = field(default_factory=dict)  # the number of the next instruction
    tables: dict[str, list[str]] = field(default_factory=dict)  # the labels that brx.idx picks from

    def chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def register(self, name: str) -> tuple["Scope", str] | None:
        """The scope that declares a register, and its type."""
        family = name.rstrip("0123456789") + "<"
        for scope in self.chain():
            if kind := scope.registers.get(name) or scope.registers.get(family):
                return scope, kind
        return None

    def targets(self, name: str) -> list[int]:
        """The instruction that a label stands at, or those of a table of labels."""
        for scope in self.chain():
            if name in scope.tables:
                return [self.targets(label)[0] for label in scope.tables[name]]
            if name in scope.labels:
                return [scope.labels[name]]
        raise InputError(f"The PTX branches to {name}, and has no such label.")


class Line(NamedTuple):
    """One instruction, as text."""

    spelling: str
    operands: list[str]
    guard: str  # such as "%p1" or "!%p1", or ""
    scope: Scope
    positions: tuple[Position, ...]  # its own, and then those of the calls that were inlined


class Entry(NamedTuple):
    parameters: list[str]
    lines: list[Line]
    variables: dict[str, Variable]
    files: list[str]


def variables_of(text: str) -> dict[str, Variable]:
    """Those outside the kernel, such as a library's table of constants."""
    found = {}
    for space, alignment, name, size, numbers in _VARIABLE.findall(text):
        contents = bytes(map(int, numbers.split(","))) if numbers else b""
        length = int(size or 0)
        found[name] = Variable(space, int(alignment or 1), length, contents)
    return found


def parse(text: str) -> Entry:
    """The first kernel of a PTX module."""
    if not (header := _ENTRY.search(text)):
        raise InputError("The PTX has no .entry, so it holds no kernel.")
    parameters = re.findall(r"([\w$]+)(?:\[\d+\])?\s*(?:,|$)", header[2].strip())
    files = dict(re.findall(r'\.file\s+(\d+)\s+"(.*)"', text))
    entry = Entry(parameters, [], variables_of(text), list(files.values()))
    scope, label, in_asm = Scope(), "", False
    positions: tuple[Position, ...] = ()
    for piece in _PIECE.finditer(text, header.end()):
        if piece["asm"]:
            in_asm = piece["asm"] == "begin"
        elif piece["loc"] and not in_asm:  # there, Triton 3.8 counts on by the lines of the asm
            positions = _positions(piece["loc"], files) or positions
        elif piece["brace"] == "{":
            scope = Scope(scope)
        elif piece["brace"]:
            if not scope.outer:
                break
            scope = scope.outer
        elif piece["label"]:
            scope.labels[label := piece["label"]] = len(entry.lines)
        elif statement := re.sub(r"//[^\n]*", "", piece["statement"] or "").strip():
            if statement.startswith(".branchtargets"):
                scope.tables[label] = statement.replace(",", " ").split()[1:]
            elif declared := _DECLARATION.fullmatch(statement):
                _declare(entry, scope, *declared.groups())
            elif statement[0] != "." and (found := _INSTRUCTION.fullmatch(statement)):
                operands = [each.strip() for each in _OPERAND.findall(found[3])]
                entry.lines.append(Line(found[2], operands, found[1] or "", scope, positions))
    return entry


def _declare(entry: Entry, scope: Scope, space: str, alignment: str, kind: str, names: str) -> None:
    for name in map(str.strip, names.split(",")):
        if space == "reg":
            scope.registers[re.sub(r"<\d+>", "<", name)] = kind
        else:
            name, _, count = name.rstrip("]").partition("[")
            size = int(count or 1) * int(kind[1:]) // 8
            entry.variables[name] = Variable(space, int(alignment or 1), size)


def _positions(directive: str, files: dict[str, str]) -> tuple[Position, ...]:
    """LLVM writes the chain of inlined calls only in a comment. Line 0 stands for no line."""
    number, line = directive.split()[:2]
    own = files.get(number, "").rpartition("/")[2], int(line)
    callers = ((name, int(at)) for name, at in re.findall(r"@\[ (.+?):(\d+)", directive))
    return (own, *callers) if own[1] else ()
