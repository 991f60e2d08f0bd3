"""Stages the expressions of one call of a function."""

import ast
import itertools
import operator
from collections.abc import Callable
from typing import Any

from . import (
    attributes,
    builtin_calls,
    comprehensions,
    containers,
    indexing,
    loops,
    numbers,
    operators,
    thread_numbers,
)
from .callbacks import call_back, fold
from .excerpts import can_run_in_python, run_in_python
from .frames import Frame
from .merging import branch, dispatch
from .source import COMPREHENSIONS, FunctionNode
from .state import State
from .values import (
    BOOL,
    Choice,
    Function,
    Iterable,
    Opaque,
    Record,
    Refused,
    Super,
    Unstageable,
    Value,
    is_array,
    is_constant,
    number_type,
)

# More would take minutes to compile.
_MOST_EXPRESSIONS = 300_000
OPERATORS = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.MatMult: operator.matmul,
    ast.LShift: operator.lshift,
    ast.RShift: operator.rshift,
    ast.BitAnd: operator.and_,
    ast.BitOr: operator.or_,
    ast.BitXor: operator.xor,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
    ast.Invert: operator.invert,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
}
_CONVERSIONS = {ord("s"): str, ord("r"): repr, ord("a"): ascii}


def _join(*parts: tuple[Any, Any, Any]) -> str:
    return "".join(
        format(convert(value) if convert else value, spec) for value, convert, spec in parts
    )


def _take_exactly(values: Any, count: int) -> tuple[Any, ...]:
    taken = tuple(itertools.islice(values, count + 1))
    if len(taken) != count:
        raise ValueError(f"expected {count} values to unpack")
    return taken


class Expressions:
    def __init__(self, state: State, frame: Frame) -> None:
        self.state = state
        self.frame = frame

    def staged_or_in_python(self, node: Any, stage: Callable[[], Value]) -> Value:
        state = self.state
        key = (state.path, node)
        if key in state.hints.in_python:
            return run_in_python(self.frame, node, state.hints.in_python[key])
        try:
            return stage()
        except Refused as refusal:
            refusal.where = refusal.where or state.where
            if not can_run_in_python(node):
                raise
            state.hints.in_python[key] = str(refusal)
            state.restage()

    def evaluate(self, node: ast.expr) -> Value:
        if next(self.state.expressions) > _MOST_EXPRESSIONS:
            raise Unstageable(
                f"with its calls and unrolled loops it has over {_MOST_EXPRESSIONS:,} terms"
            )
        if self.state.kernel and (number := thread_numbers.literal(node)) is not None:
            return number
        handler = getattr(self, f"_{type(node).__name__}", self._unknown)
        if isinstance(node, (*COMPREHENSIONS, ast.Lambda, ast.Set)):
            return self.staged_or_in_python(node, lambda: handler(node))
        return handler(node)

    def at(self, node: Any) -> State:
        """Says where the next operation is, once its operands have been evaluated."""
        self.frame.move_to(node)
        self.state.site = node
        return self.state

    def condition(self, node: ast.expr) -> Value:
        """As a bool. `a and b` here need not keep the values of `a` and `b`."""
        if isinstance(node, ast.BoolOp):
            return self._short_circuit(node.op, node.values, self.condition)
        value = self.evaluate(node)
        return operators.truth(self.at(node), value)

    def iterable(self, node: ast.expr) -> Value:
        """For a use that consumes it at once, so that `zip` and the like need make no iterator."""
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            function = self.frame.load(node.func.id)
            if any(function is maker for maker in (zip, enumerate, reversed)):
                args, kwargs = self._arguments(node, self.iterable)
                made = builtin_calls.make_iterable(function, args, kwargs)
                return (
                    self.at(node).call(function, args, kwargs) if made is NotImplemented else made
                )
        method = (
            node.func if isinstance(node, ast.Call) and not (node.args or node.keywords) else None
        )
        if isinstance(method, ast.Attribute) and method.attr in ("keys", "values", "items"):
            owner = self.evaluate(method.value)
            if type(owner) is Record and owner.cls is dict:
                return Iterable(getattr(dict, method.attr), (owner,))
            state = self.at(node)
            return state.call(attributes.get_attribute(state, owner, method.attr, True), [], {})
        return self.evaluate(node)

    def assign(self, target: ast.expr, value: Value) -> None:
        if isinstance(target, ast.Name):
            self.frame.store(target.id, value)
        elif isinstance(target, ast.Attribute):
            owner = self.evaluate(target.value)
            attributes.set_attribute(self.at(target), owner, target.attr, value)
        elif isinstance(target, ast.Subscript):
            container, key = self.evaluate(target.value), self.evaluate(target.slice)
            indexing.set_item(self.at(target), container, key, value)
        else:
            assert isinstance(target, ast.Tuple | ast.List)
            for element, item in zip(target.elts, self._unpacked(target, value), strict=True):
                self.assign(element.value if isinstance(element, ast.Starred) else element, item)

    def _unpacked(self, target: ast.Tuple | ast.List, value: Value) -> list[Value]:
        state, count = self.at(target), len(target.elts)
        star = next(
            (i for i, element in enumerate(target.elts) if isinstance(element, ast.Starred)), None
        )
        message = f"expected {count} values to unpack"
        if star is None and is_array(value) and value.ndim:
            if not state.program.are_equal(value.shape[0], count):
                state.program.fail_if(
                    numbers.apply(state, "not_equal", value.shape[0], count), "ValueError", message
                )
            return [indexing.get_item(state, value, index) for index in range(count)]
        if type(value) is Choice:
            return list(
                dispatch(state, lambda option: tuple(self._unpacked(target, option)), value)
            )
        if star is None and type(value) is Opaque:
            items = call_back(state, _take_exactly, value, count)
            return [
                call_back(state, operator.getitem, items, index, reason=None)
                for index in range(count)
            ]
        items = loops.all_items(state, value)
        if items is None:
            raise Refused("only Python knows how many values it unpacks")
        if len(items) != count if star is None else len(items) < count - 1:
            state.fail("ValueError", f"{message}, not {len(items)}")
        if star is None:
            return items
        end = len(items) - (count - 1 - star)
        return [
            *items[:star],
            containers.new_list(state, items[star:end]),
            *items[end:],
        ]

    def define(self, node: FunctionNode) -> Function:
        arguments = node.args
        positional = [*arguments.posonlyargs, *arguments.args]
        pairs = [
            *zip(
                positional[len(positional) - len(arguments.defaults) :],
                arguments.defaults,
                strict=True,
            ),
            *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
        ]
        defaults = {
            parameter.arg: self.evaluate(default) for parameter, default in pairs if default
        }
        frame, key = self.frame, (self.state.path, node)
        return Function(node, frame.file, frame.function.globals, None, frame, defaults, key)

    def _unknown(self, node: ast.AST) -> Value:
        raise Refused(f"{type(node).__name__} is not compiled")

    def _items(self, nodes: list[ast.expr], evaluate: Callable[[ast.expr], Value]) -> list[Value]:
        items = []
        for node in nodes:
            if not isinstance(node, ast.Starred):
                items.append(evaluate(node))
            elif (more := loops.all_items(self.state, self.iterable(node.value))) is not None:
                items += more
            else:
                raise Refused("only Python knows how many values * gives")
        return items

    def _entries(self, keys: list[Any], nodes: list[ast.expr]) -> dict[Any, Value]:
        entries = {}
        for key, node in zip(keys, nodes, strict=True):
            name = self.evaluate(key) if isinstance(key, ast.expr) else key
            value = self.evaluate(node)
            if key is not None and is_constant(name):
                entries[name] = value
            elif key is None and type(value) is Record and value.cls is dict:
                entries.update(containers.entries_of(self.state, value))
            else:
                raise Refused("only Python knows the keys")
        return entries

    def _arguments(
        self, node: ast.Call, evaluate: Callable[[ast.expr], Value]
    ) -> tuple[list[Value], dict[str, Value]]:
        args = self._items(node.args, evaluate)
        kwargs: dict[str, Value] = {}
        # Python merges each `**` as it comes, and named arguments a run at a time.
        for _, run in itertools.groupby(node.keywords, lambda k: k.arg is not None or k):
            keywords = list(run)
            more = self._entries([k.arg for k in keywords], [k.value for k in keywords])
            if repeated := [name for name in more if name in kwargs]:
                message = f"got multiple values for keyword argument {repeated[0]!r}"
                self.at(node).fail("TypeError", message)
            kwargs |= more
        if not all(isinstance(name, str) for name in kwargs):
            self.at(node).fail("TypeError", "keywords must be strings")
        return args, kwargs

    def _short_circuit(
        self, op: ast.boolop, nodes: list[ast.expr], evaluate: Callable[[ast.expr], Value]
    ) -> Value:
        value = evaluate(nodes[0])
        if len(nodes) == 1:
            return value
        is_true = operators.truth(self.state, value)
        decided = isinstance(op, ast.Or) if number_type(value) == BOOL else value
        sides = (lambda: self._short_circuit(op, nodes[1:], evaluate), lambda: decided)
        return branch(self.state, is_true, *(sides if isinstance(op, ast.And) else sides[::-1]))

    def _compare(self, op: ast.cmpop, a: Value, b: Value) -> Value:
        state = self.state
        if isinstance(op, ast.Is | ast.IsNot):
            result = operators.is_identical(state, a, b)
        elif isinstance(op, ast.In | ast.NotIn):
            result = operators.contains(state, b, a)
        else:
            return operators.binary(state, OPERATORS[type(op)], a, b)
        return numbers.negate(state, result) if isinstance(op, ast.IsNot | ast.NotIn) else result

    # One method for each kind of expression.

    def _Constant(self, node: ast.Constant) -> Value:
        return node.value

    def _Name(self, node: ast.Name) -> Value:
        self.frame.move_to(node)
        return self.frame.load(node.id)

    def _NamedExpr(self, node: ast.NamedExpr) -> Value:
        value = self.evaluate(node.value)
        self.assign(node.target, value)
        return value

    def _Attribute(self, node: ast.Attribute, is_called: bool = False) -> Value:
        owner = self.evaluate(node.value)
        return attributes.get_attribute(self.at(node), owner, node.attr, is_called)

    def _Subscript(self, node: ast.Subscript) -> Value:
        container, key = self.evaluate(node.value), self.evaluate(node.slice)
        return indexing.get_item(self.at(node), container, key)

    def _Slice(self, node: ast.Slice) -> Value:
        return slice(
            *(part and self.evaluate(part) for part in (node.lower, node.upper, node.step))
        )

    def _Tuple(self, node: ast.Tuple) -> Value:
        return tuple(self._items(node.elts, self.evaluate))

    def _List(self, node: ast.List) -> Value:
        items = self._items(node.elts, self.evaluate)
        return containers.new_list(self.at(node), items)

    def _Dict(self, node: ast.Dict) -> Value:
        entries = self._entries(node.keys, node.values)
        return containers.new_container(self.at(node), dict, entries)

    def _ListComp(self, node: ast.ListComp) -> Value:
        if self.state.levels and not self.state.is_in_custom_rule:
            return comprehensions.appended(self, node)
        items = comprehensions.listed(self, node, lambda: self.evaluate(node.elt))
        return containers.new_list(self.at(node), items)

    def _DictComp(self, node: ast.DictComp) -> Value:
        entries = comprehensions.listed(self, node, lambda: self._entries([node.key], [node.value]))
        return containers.new_container(
            self.at(node), dict, {key: value for entry in entries for key, value in entry.items()}
        )

    def _Lambda(self, node: ast.Lambda) -> Value:
        return self.define(node)

    def _UnaryOp(self, node: ast.UnaryOp) -> Value:
        if isinstance(node.op, ast.Not):
            return numbers.negate(self.state, self.condition(node.operand))
        operand = self.evaluate(node.operand)
        return operators.unary(self.at(node), OPERATORS[type(node.op)], operand)

    def _BinOp(self, node: ast.BinOp) -> Value:
        left, right = self.evaluate(node.left), self.evaluate(node.right)
        return operators.binary(self.at(node), OPERATORS[type(node.op)], left, right)

    def _BoolOp(self, node: ast.BoolOp) -> Value:
        return self._short_circuit(node.op, node.values, self.evaluate)

    def _Compare(self, node: ast.Compare) -> Value:
        def chain(left: Value, index: int) -> Value:
            right = self.evaluate(node.comparators[index])
            self.at(node)
            result = self._compare(node.ops[index], left, right)
            if index + 1 == len(node.ops):
                return result
            return branch(
                self.state,
                operators.truth(self.state, result),
                lambda: chain(right, index + 1),
                lambda: result,
            )

        return chain(self.evaluate(node.left), 0)

    def _IfExp(self, node: ast.IfExp) -> Value:
        return branch(
            self.state,
            self.condition(node.test),
            lambda: self.evaluate(node.body),
            lambda: self.evaluate(node.orelse),
        )

    def _JoinedStr(self, node: ast.JoinedStr) -> Value:
        parts = [
            (
                self.evaluate(part.value),
                _CONVERSIONS.get(part.conversion),
                self.evaluate(part.format_spec) if part.format_spec else "",
            )
            if isinstance(part, ast.FormattedValue)
            else (self.evaluate(part), None, "")
            for part in node.values
        ]
        state = self.at(node)
        if is_constant(tuple(parts)) and not attributes.has_own_text(state, tuple(parts)):
            return fold(state, _join, *parts)
        text = call_back(
            state, _join, *parts, reason=None, only_reads=True, runs_user_code=False, effect="shows"
        )
        return Opaque(text.handle, str, is_library=True)

    def _Call(self, node: ast.Call) -> Value:
        if isinstance(node.func, ast.Attribute):
            function = self._Attribute(node.func, is_called=True)
        else:
            function = self.evaluate(node.func)
        if function is super and not node.args:
            return Super(
                self.frame.load("__class__"), self.frame.load(self.frame.scope.parameters[0])
            )
        consumes = any(function is consumer for consumer in (sum, min, max, tuple, list, any, all))
        if (
            consumes
            and len(node.args) == 1
            and not node.keywords
            and isinstance(generator := node.args[0], ast.GeneratorExp)
        ):
            return self.staged_or_in_python(
                node, lambda: comprehensions.consume(self, node, function, generator)
            )
        args, kwargs = self._arguments(node, self.iterable if consumes else self.evaluate)
        return self.at(node).call(function, args, kwargs)
