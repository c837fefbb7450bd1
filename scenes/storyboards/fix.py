"""What fixing a bug of the gallery changes in its source.

A gallery kernel holds all its faults behind conditions on `fault`. Deciding those conditions gives
the code that a person would have written, once with the mistake and once without.
"""

import ast
from difflib import unified_diff

from warpsight.kernels.bugs.bug import Bug

CONTEXT = 2  # unchanged lines on each side of a change


class _Decided(ast.NodeTransformer):
    def __init__(self, fault: str | None) -> None:
        self.fault = fault

    def _holds(self, test: ast.expr) -> bool | None:
        match test:
            case ast.Compare(ast.Name("fault"), [operator], [ast.Constant(name)]):
                return (name == self.fault) == isinstance(operator, ast.Eq)
        return None

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        holds = self._holds(node.test)
        return node if holds is None else node.body if holds else node.orelse

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        holds = self._holds(node.test)
        return node if holds is None else node.body if holds else node.orelse


def changes(bug: Bug) -> list[tuple[str, str]]:
    """Lines, each after its sign: "-" goes, "+" comes, " " stays, and "@" stands for a gap."""
    text = bug.file.read_text(encoding="utf-8")
    wrong, right = (
        ast.unparse(_Decided(fault).visit(ast.parse(text))).split("\n")
        for fault in (bug.fault, None)
    )
    lines = list(unified_diff(wrong, right, n=CONTEXT))[3:]  # after the diff's own heading
    return [(line[0], "" if line[0] == "@" else line[1:]) for line in lines if line[1:].strip()]
