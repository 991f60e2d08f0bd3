"""A function's syntax tree, and which of its variables are live where."""

import ast
import dis
import functools
import linecache
import warnings
from collections.abc import Iterable, Iterator
from types import CodeType
from typing import Any

from .values import Refused

FunctionNode = ast.FunctionDef | ast.Lambda
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def all_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from all_code(constant)


def _essence(code: CodeType) -> list[Any]:
    """What stays the same whether a function is compiled with its file or by itself."""
    return [
        repr(step.argval) if "CONST" in step.opname else step.argrepr.replace("NULL|self + ", "")
        for part in all_code(code)
        for step in dis.get_instructions(part)
        if step.opname.endswith(("_OP", "_CONST", "_INT", "_ATTR", "_METHOD", "_FAST", "_DEREF"))
        and not isinstance(step.argval, CodeType)
    ] + [part.co_names for part in all_code(code)]


@functools.lru_cache(maxsize=16)
def _parse(text: str, path: str) -> tuple[ast.Module, list[CodeType]]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tree = ast.parse(text, path)
        flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT
        compiled = list(all_code(compile(tree, path, "exec", flags, dont_inherit=True)))
    _mangle_private_names(tree)
    return tree, compiled


def _first_line(node: FunctionNode) -> int:
    return min([node.lineno, *(line.lineno for line in getattr(node, "decorator_list", ()))])


def _may_be(node: Any, code: CodeType) -> bool:
    """Tells the lambdas of one line apart, by where their code is and by their constants."""
    first, last = (node.body.lineno, node.body.col_offset), (node.end_lineno, node.end_col_offset)
    starts = [(line, column) for line, _, column, end in code.co_positions() if column or end]
    if starts:
        return all(first <= start <= last for start in starts)
    alone = list(all_code(compile(ast.Expression(node), "", "eval")))[1]
    return (repr(alone.co_consts), alone.co_varnames) == (repr(code.co_consts), code.co_varnames)


def _mangle_private_names(node: Any, owner: str = "") -> None:
    """`self.__x` in the class `C` means `self._C__x`."""
    for field in ("attr", "id", "arg") if not isinstance(node, ast.keyword) else ():
        name = getattr(node, field, "")
        if owner and name.startswith("__") and not name.endswith("__"):
            setattr(node, field, f"_{owner}{name}")
    for child in ast.iter_child_nodes(node):
        _mangle_private_names(
            child, node.name.lstrip("_") if isinstance(node, ast.ClassDef) else owner
        )


@functools.lru_cache(maxsize=1024)
def _definition(code: CodeType, path: str) -> FunctionNode:
    linecache.checkcache(path)
    try:
        tree, compiled = _parse("".join(linecache.getlines(path)), path)
    except SyntaxError:
        raise Refused("its source cannot be read") from None
    nodes = [
        node
        for node in ast.walk(tree)
        if isinstance(node, FunctionNode)
        and getattr(node, "name", "<lambda>") == code.co_name
        and _first_line(node) == code.co_firstlineno
        and (isinstance(node, ast.FunctionDef) or _may_be(node, code))
    ]
    # The code of a lambda inside another lies within both.
    nodes = [
        node for node in nodes if not any(inner in nodes for inner in list(ast.walk(node))[1:])
    ]
    if len(set(map(ast.dump, nodes))) != 1:
        raise Refused("its source cannot be found")
    # Tools such as pytest compile a changed tree, with names that no source could have.
    is_instrumented = any(name.startswith("@") for part in all_code(code) for name in part.co_names)
    twins = [other for other in compiled if other.co_firstlineno == code.co_firstlineno]
    if not (code in twins or is_instrumented or _essence(code) in map(_essence, twins)):
        raise Refused("its file has changed since it was imported")
    return nodes[-1]


def definition_of(code: CodeType) -> FunctionNode:
    return _definition(code, code.co_filename)  # Equal code can come from two files.


def walk_scope(node: ast.AST) -> Iterator[ast.AST]:
    """As `ast.walk`, without the insides of the functions and classes that it defines."""
    yield node
    if not isinstance(node, _SCOPES):
        for child in ast.iter_child_nodes(node):
            yield from walk_scope(child)


def names_read(node: ast.AST) -> set[str]:
    """Errs on the side of too many."""
    found = {
        n.id for n in ast.walk(node) if isinstance(n, ast.Name) and not isinstance(n.ctx, ast.Store)
    }
    updates = (n.target for n in ast.walk(node) if isinstance(n, ast.AugAssign))
    return found | {target.id for target in updates if isinstance(target, ast.Name)}


def names_in_indexes(node: ast.AST) -> set[str]:
    indexes = (n.slice for n in ast.walk(node) if isinstance(n, ast.Subscript))
    return set().union(*map(names_read, indexes))


def names_bound(node: ast.AST) -> set[str]:
    if isinstance(node, ast.Name):
        return set() if isinstance(node.ctx, ast.Load) else {node.id}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    own = {getattr(node, "name", None), getattr(node, "rest", None)}
    names = {name for name in own if isinstance(name, str)}
    if isinstance(node, _SCOPES):
        return names
    if isinstance(node, ast.comprehension):
        return set().union(*map(names_bound, node.ifs))
    return names.union(*map(names_bound, ast.iter_child_nodes(node)))


def names_captured(node: ast.AST, *also: type) -> set[str]:
    """Those that the functions defined in `node`, or other kinds of node, may read later."""
    inner = (n for n in walk_scope(node) if isinstance(n, (*_SCOPES, *also)))
    return set().union(*map(names_read, inner))


def jumps_out_of(statements: Iterable[ast.AST]) -> set[type]:
    """The kinds of `break`, `continue` and `return` that leave these statements."""
    found: set[type] = set()
    for node in statements:
        if isinstance(node, ast.Break | ast.Continue | ast.Return):
            found.add(type(node))
        elif isinstance(node, ast.For | ast.While):
            found |= jumps_out_of(node.body) & {ast.Return} | jumps_out_of(node.orelse)
        elif not isinstance(node, _SCOPES):
            found |= jumps_out_of(ast.iter_child_nodes(node))
    return found


class Scope:
    """The variables of one function."""

    def __init__(self, node: FunctionNode) -> None:
        self.body: list[ast.stmt] = (
            node.body
            if isinstance(node.body, list)
            else [ast.copy_location(ast.Return(node.body), node.body)]
        )
        inside = [n for statement in self.body for n in walk_scope(statement)]
        if any(isinstance(n, ast.Yield | ast.YieldFrom) for n in inside):
            raise Refused("it is a generator")
        self.globals = {name for n in inside if isinstance(n, ast.Global) for name in n.names}
        shared = self.globals | {
            name for n in inside if isinstance(n, ast.Nonlocal) for name in n.names
        }
        self.parameters = [n.arg for n in ast.iter_child_nodes(node.args) if isinstance(n, ast.arg)]
        self.locals = set(self.parameters).union(*map(names_bound, self.body)) - shared
        self.captured: set[str] = set().union(*map(names_captured, self.body))
        # What may be read after each statement, by any way out of it, and at the top of each loop.
        self.live_after: dict[ast.AST, set[str]] = {}
        self.live_at_top: dict[ast.AST, set[str]] = {}
        self._live_before(self.body, set(), set(), set())

    def _live_before(
        self, block: list[ast.stmt], live: set[str], at_break: set[str], at_continue: set[str]
    ) -> set[str]:
        for node in reversed(block):
            self.live_after[node] = live | at_break | at_continue | self.captured
            if isinstance(node, ast.If):
                sides = (
                    self._live_before(side, live, at_break, at_continue)
                    for side in (node.body, node.orelse)
                )
                live = names_read(node.test).union(*sides)
            elif isinstance(node, ast.For | ast.While):
                live = self._live_before_loop(
                    node, live, self._live_before(node.orelse, live, at_break, at_continue)
                )
            elif isinstance(node, ast.With):
                live = self._live_before(node.body, live, at_break, at_continue)
                for item in reversed(node.items):
                    live = live - names_bound(item) | names_read(item)
            elif isinstance(node, ast.Break | ast.Continue):
                live = at_break if isinstance(node, ast.Break) else at_continue
            elif isinstance(node, ast.Return | ast.Raise):
                live = names_read(node)
            elif isinstance(node, ast.Assign):
                live = live.difference(*map(names_bound, node.targets)) | names_read(node)
            else:
                live = live | names_read(node)
        return live

    def _live_before_loop(
        self, node: ast.For | ast.While, after: set[str], when_done: set[str]
    ) -> set[str]:
        if isinstance(node, ast.For):
            bound, top = names_bound(node.target), when_done | names_read(node.target)
        else:
            is_endless = isinstance(node.test, ast.Constant) and node.test.value
            bound, top = set(), names_read(node.test) | (set() if is_endless else when_done)
        while not (needed := self._live_before(node.body, top, after, top) - bound) <= top:
            top = top | needed
        self.live_at_top[node] = top | self.captured
        return top | names_read(node.iter) if isinstance(node, ast.For) else top


scope_of = functools.lru_cache(maxsize=1024)(Scope)
