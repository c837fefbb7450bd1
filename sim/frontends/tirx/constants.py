"""The whole numbers that a kernel's file gives names to, such as `PIPE_DEPTH = 2`.

They are found on the syntax tree, so none of the file's code runs. Setting one replaces the digits
in a copy of the text, which keeps every line's number. The file is never written.
"""

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from warpsight.sim.errors import InputError
from warpsight.sim.launch import Param

_DEFINITIONS = ast.FunctionDef, ast.ClassDef


class Constant(NamedTuple):
    value: int
    places: tuple[tuple[int, int, int], ...]  # the line, and the bytes in it, of each literal

    @property
    def line(self) -> int:
        return self.places[0][0]


def constants_of(source: str, kernel: str) -> dict[str, Constant]:
    """Those that the name `kernel` is built from: its own, its helpers' and the module's."""
    module = _parse(source)
    used = _statements_behind(module, kernel)
    factory = _factory(module, kernel)
    if factory and factory.args.kwarg:  # it takes every name as an argument
        return {}
    # As in Python, a function's own name hides the module's, and the module's last value counts.
    read = {name for statement in used for name in _global_names(statement)}
    of_module = {name: literal for name, literal in _bindings(module) if name in read}
    found = {name: [literal] for name, literal in of_module.items() if literal}
    scopes = [node for top in used for node in ast.walk(top) if isinstance(node, _DEFINITIONS)]
    for scope in scopes:
        bindings = list(_bindings(scope))
        names = [name for name, _ in bindings]
        for name, literal in bindings:
            if literal and names.count(name) == 1:  # or else it is a variable
                found.setdefault(name, []).append(literal)
    # `name=value` already means a parameter of the factory, or of the kernel itself.
    functions = (scope for scope in scopes if isinstance(scope, ast.FunctionDef))
    taken = {name for f in functions if f is factory or f.decorator_list for name in _arguments(f)}
    return {
        name: _constant(*literals)
        for name, literals in found.items()
        if name not in taken and len({literal.value for literal in literals}) == 1
    }


def defaults_of(source: str, kernel: str) -> dict[str, tuple[Param, Constant | None]]:
    """A factory's defaults that are literals or the module's constants, and where each stands."""
    module = _parse(source)
    if not (factory := _factory(module, kernel)):
        return {}
    arguments, of_module = factory.args, dict(_bindings(module))
    given = [
        *reversed([*zip(arguments.args[::-1], arguments.defaults[::-1], strict=False)]),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    found: dict[str, tuple[Param, Constant | None]] = {}
    for argument, default in given:
        node = of_module.get(default.id) if isinstance(default, ast.Name) else default
        if isinstance(node, ast.Constant) and isinstance(node.value, Param):
            is_own = node is default and type(node.value) is int
            found[argument.arg] = node.value, _constant(node) if is_own else None
    return found


def optional_arguments(source: str, kernel: str) -> list[str]:
    """A factory's arguments that have a default of any kind, in their order."""
    if not (factory := _factory(_parse(source), kernel)):
        return []
    given = factory.args
    named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    optional = given.args[len(given.args) - len(given.defaults) :]
    return [argument.arg for argument in (*optional, *(each for each, default in named if default))]


def with_values(source: str, constants: Mapping[str, Constant], values: Mapping[str, Param]) -> str:
    """The text with other values for some of its constants."""
    edits = []
    for name, value in values.items():
        if type(value) is not int:
            raise InputError(
                f"{name} is a constant at line {constants[name].line}, "
                f"and must be a whole number, not {value!r}."
            )
        digits = str(value) if value >= 0 else f"({value})"
        edits += [(*place, digits.encode()) for place in constants[name].places]
    lines = source.encode().split(b"\n")
    for line, start, end, text in sorted(edits, reverse=True):
        lines[line - 1] = lines[line - 1][:start] + text + lines[line - 1][end:]
    return b"\n".join(lines).decode()


def _parse(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])  # importing it will say why


def _factory(module: ast.Module, name: str) -> ast.FunctionDef | None:
    functions = (node for node in module.body[::-1] if isinstance(node, ast.FunctionDef))
    return next((function for function in functions if function.name == name), None)


def _constant(*literals: ast.Constant) -> Constant:
    places = ((each.lineno, each.col_offset, each.end_col_offset or 0) for each in literals)
    value = literals[0].value
    assert isinstance(value, int)
    return Constant(value, tuple(sorted(places)))


def _statements_behind(module: ast.Module, kernel: str) -> list[ast.stmt]:
    """The module's statements that make `kernel`, and those that make what they use."""
    makers: dict[str, list[ast.stmt]] = {}
    for statement in module.body:
        if isinstance(statement, _DEFINITIONS):
            makers[statement.name] = [statement]
        else:
            for name, _ in _bindings(ast.Module([statement], [])):
                makers.setdefault(name, []).append(statement)
    script = [statement for statement in module.body if not isinstance(statement, _DEFINITIONS)]
    used = list(script if kernel == "__main__" else makers.get(kernel, ()))
    for statement in used:  # it grows meanwhile
        for name in sorted(_global_names(statement)):
            used += [maker for maker in makers.get(name, ()) if maker not in used]
    return used


def _global_names(statement: ast.stmt) -> set[str]:
    """The module's names that a statement reads, other than as a function's defaults."""
    parts: list[ast.AST] = [statement]
    own: set[str] = set()
    if isinstance(statement, ast.FunctionDef):
        annotations = (argument.annotation for argument in statement.args.args)
        parts = [*statement.body, *statement.decorator_list, *filter(None, annotations)]
        own = {*_arguments(statement), *(name for name, _ in _bindings(statement))}
    names = (node for part in parts for node in ast.walk(part) if isinstance(node, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Load)} - own


def _arguments(function: ast.FunctionDef) -> list[str]:
    every = function.args.posonlyargs + function.args.args + function.args.kwonlyargs
    return [argument.arg for argument in every]


def _bindings(scope: ast.AST) -> Iterator[tuple[str, ast.Constant | None]]:
    """Each time that a scope binds a name, with the whole number that it gets, if it gets one."""
    for node in ast.iter_child_nodes(scope):
        if isinstance(node, ast.Assign):
            for target in node.targets:
                yield from _pairs(target, node.value)
        elif isinstance(node, ast.AnnAssign):
            yield from _pairs(node.target, node.value)
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id, None
        elif not isinstance(node, _DEFINITIONS):
            yield from _bindings(node)


def _pairs(target: ast.expr, value: ast.expr | None) -> Iterator[tuple[str, ast.Constant | None]]:
    match target, value:
        case ast.Name(name), ast.Constant(number) as literal if type(number) is int:
            yield name, literal
        case ast.Name(name), _:
            yield name, None
        case ast.Tuple(names), ast.Tuple(values) if len(names) == len(values):
            for each, its_value in zip(names, values, strict=True):
                yield from _pairs(each, its_value)
        case ast.Tuple(names) | ast.List(names), _:
            for each in names:
                yield from _pairs(each, None)
