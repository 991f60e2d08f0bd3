"""Comprehensions, and generator expressions that are consumed where they stand."""

import ast
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import containers, loops, numbers
from .merging import branch
from .source import names_bound
from .sums import Sum
from .values import UNBOUND, Bound, Refused, Value, is_array

if TYPE_CHECKING:
    from .expressions import Expressions


def _comprehend(
    code: "Expressions",
    node: Any,
    give: Callable[[], None],
    is_unrolled: bool,
    goes_on: Callable[[], Value] | None = None,
    depth: int = 0,
) -> None:
    """Stage `give` for each item, while `goes_on`. The variables are the comprehension's own."""
    state, frame = code.state, code.frame
    if depth == len(node.generators):
        return give()
    generator = node.generators[depth]
    source = code.iterable(generator.iter)

    def filtered(tests: list[ast.expr]) -> None:
        if not tests:
            return _comprehend(code, node, give, is_unrolled, goes_on, depth + 1)
        passes = code.condition(tests[0])
        if is_unrolled and type(passes) is not bool:
            raise Refused("only Python knows how many items pass the test")
        branch(state, passes, lambda: filtered(tests[1:]), lambda: None)
        return None

    def body(item: Value) -> None:
        outer = frame.cells
        frame.cells = outer | {
            name: state.new_cell((state.path, generator, name), UNBOUND)
            for name in names_bound(generator.target)
        }
        try:
            code.assign(generator.target, item)
            filtered(generator.ifs)
        finally:
            frame.cells = outer

    if not is_unrolled:
        return loops.iterate(state, loops.Loop((state.path, generator), []), source, body, goes_on)
    items = loops.all_items(state, source)
    if items is None:
        raise Refused("it has too many items to unroll, or only Python knows how many")
    for index, item in enumerate(items):
        with state.within((generator, index)):
            body(item)
    return None


def _makes_functions(node: ast.AST) -> bool:
    return any(isinstance(inner, ast.Lambda) for inner in ast.walk(node))


def listed(code: "Expressions", node: Any, element: Callable[[], Value]) -> list[Value]:
    if _makes_functions(node):
        raise Refused("it makes functions")
    items: list[Value] = []
    _comprehend(code, node, lambda: items.append(element()), True)
    return items


def appended(code: "Expressions", node: ast.ListComp) -> Value:
    """Under a derivative a list cannot be left to Python, so one that is long grows in a loop."""
    state = code.state
    key = (state.path, node)
    if key not in state.hints.looped:
        try:
            items = listed(code, node, lambda: code.evaluate(node.elt))
        except Refused:
            if _makes_functions(node):
                raise
            state.hints.looped.add(key)
            state.restage()
        return containers.new_list(code.at(node), items)
    made = containers.new_list(code.at(node), [])

    def append() -> None:
        item = code.evaluate(node.elt)
        code.at(node).call(Bound("append", made), [item], {})

    _comprehend(code, node, append, False)
    return made


def _summed(code: "Expressions", node: ast.GeneratorExp) -> Value:
    state = code.state
    total = Sum(state, (state.path, node), 0)
    key = (state.path, node.generators[0])

    def add() -> None:
        term = code.evaluate(node.elt)
        if is_array(term):  # A few terms, such as a filter's, then share one pass.
            loops.unroll_if_short(state, key)
        if total.needs_python(term):
            raise Refused("only Python knows whether it adds floats")
        total.add(term)

    _comprehend(code, node, add, False)
    return total.result()


def consume(
    code: "Expressions", node: ast.Call, function: Any, generator: ast.GeneratorExp
) -> Value:
    if function is sum:
        return _summed(code, generator)
    if function in (any, all):
        state = code.state
        found = state.new_cell((state.path, generator), function is all)

        def test() -> None:
            state.write(found, code.condition(generator.elt))

        def is_open() -> Value:
            return found.value if function is all else numbers.negate(state, found.value)

        _comprehend(code, generator, test, False, is_open)
        return found.value
    items = listed(code, generator, lambda: code.evaluate(generator.elt))
    return code.at(node).call(function, [tuple(items)], {})
