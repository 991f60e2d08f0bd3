"""Stages the statements of one call of a function."""

import ast
import builtins
import dataclasses
import functools
from collections.abc import Callable
from typing import Any, NoReturn

from .._core import Scalar
from . import attributes, comprehensions, indexing, loops, numbers, operators
from .callbacks import call_back, raise_in_python
from .contexts import enter_context, leave_context
from .expressions import OPERATORS, Expressions
from .frames import Flow
from .merging import branch, dispatch
from .source import jumps_out_of, names_bound, names_in_indexes
from .state import State
from .values import DEAD, UNBOUND, Opaque, Refused, Value, is_array, is_constant


def _raise(exception: Any, *cause: Any) -> None:
    if cause:
        raise exception from cause[0]
    raise exception


def _fail_assertion(*message: Any) -> None:
    raise AssertionError(*message)


def _fail_thread(state: State, exception: Value, message: list[Value]) -> NoReturn:
    name = getattr(exception, "__name__", "")
    if getattr(builtins, name, None) is not exception or not is_constant(tuple(message)):
        state.refuse_in_kernel("it can raise only Python's own exceptions, with constant text")
    state.fail(name, " ".join(map(str, message)) or "a check failed")


def _fail_without_python(state: State, exception: str, message: list[ast.expr]) -> NoReturn:
    """A message that is not a constant is given as it is written."""
    texts = (str(m.value) if isinstance(m, ast.Constant) else ast.unparse(m) for m in message)
    state.fail(exception, " ".join(texts) or "a check failed")


class Statements(Expressions):
    def run_function(self) -> Value:
        frame = self.frame
        self._block(frame.scope.body, lambda: self.state.write(frame.result, None))
        return frame.result.value

    def _flow_is(self, test: str, flow: Flow) -> Value:
        return numbers.apply(self.state, test, self.frame.flow.value, int(flow))

    def _set_flow(self, flow: Flow) -> None:
        self.state.write(self.frame.flow, int(flow))

    def _block(self, nodes: list[ast.stmt], at_end: Callable[[], None] | None = None) -> None:
        """After a statement that may have jumped, the rest runs only if it has not."""
        for index, node in enumerate(nodes):
            self.frame.move_to(node)
            handler = getattr(self, f"_{type(node).__name__}", self._unknown)
            self.staged_or_in_python(node, functools.partial(handler, node))
            is_normal = self._flow_is("equal", Flow.NORMAL)
            if type(is_normal) is Scalar and (at_end or index + 1 < len(nodes)):

                def rest(first: int = index + 1) -> None:
                    self._set_flow(Flow.NORMAL)
                    self._block(nodes[first:], at_end)

                branch(self.state, is_normal, rest, lambda: None, self._live_after(nodes[-1]))
            if is_normal is not True:
                return
        if at_end:
            at_end()

    def _live_after(self, node: ast.stmt) -> Any:
        return self.frame.among(self.frame.scope.live_after[node])

    def _loop(self, node: ast.For | ast.While) -> loops.Loop:
        frame = self.frame
        assigned = [frame.cells[name] for name in sorted(names_bound(node) & frame.cells.keys())]
        if isinstance(node, ast.While) or jumps_out_of(node.body) - {ast.Continue}:
            assigned.append(frame.flow)
        return loops.Loop(
            (self.state.path, node),
            assigned,
            frame.among(frame.scope.live_at_top[node]),
            self._live_after(node),
            isinstance(node, ast.For) and bool(names_bound(node.target) & names_in_indexes(node)),
        )

    def _iteration(self, node: ast.For | ast.While) -> None:
        self._block(node.body)
        if not jumps_out_of(node.body) - {ast.Continue}:
            self._set_flow(Flow.NORMAL)

    def _after_loop(self, node: ast.For | ast.While) -> None:
        state = self.state
        jumps = jumps_out_of(node.body)
        has_returned = ast.Return in jumps and self._flow_is("equal", Flow.RETURN)
        skips_else = not node.orelse or (ast.Break in jumps and self._flow_is("equal", Flow.BREAK))

        def go_on() -> None:
            self._set_flow(Flow.NORMAL)
            branch(
                state,
                skips_else,
                lambda: None,
                lambda: self._block(node.orelse),
                self._live_after(node),
            )

        branch(
            state, has_returned, lambda: self._set_flow(Flow.RETURN), go_on, self._live_after(node)
        )

    # One method for each kind of statement.

    def _For(self, node: ast.For) -> None:
        state = self.state
        can_stop = jumps_out_of(node.body) - {ast.Continue}

        def body(item: Value) -> None:
            self._set_flow(Flow.NORMAL)
            self.assign(node.target, item)
            self._iteration(node)

        def over(items: Value) -> None:
            goes_on = (lambda: self._flow_is("less", Flow.BREAK)) if can_stop else None
            loops.iterate(self.at(node), self._loop(node), items, body, goes_on)

        dispatch(state, over, self.iterable(node.iter))
        self._after_loop(node)

    def _While(self, node: ast.While) -> None:
        state, loop = self.state, self._loop(node)

        def iteration(_: Value) -> Value:
            self._set_flow(Flow.NORMAL)
            branch(
                state,
                self.condition(node.test),
                lambda: self._iteration(node),
                lambda: self._set_flow(Flow.EXHAUSTED),
                loop.is_live,
            )
            return self._flow_is("less", Flow.BREAK)

        loops.stage_loop(state, loop, None, iteration)
        self._after_loop(node)

    def _If(self, node: ast.If) -> None:
        sides = (lambda: self._block(node.body), lambda: self._block(node.orelse))
        branch(self.state, self.condition(node.test), *sides, self._live_after(node))

    def _Break(self, node: ast.Break) -> None:
        self._set_flow(Flow.BREAK)

    def _Continue(self, node: ast.Continue) -> None:
        self._set_flow(Flow.CONTINUE)

    def _Return(self, node: ast.Return) -> None:
        frame = self.frame
        self.state.write(frame.result, node.value and self.evaluate(node.value))
        self._set_flow(Flow.RETURN)
        for name, cell in frame.cells.items():
            if name not in frame.scope.captured:
                self.state.write(cell, DEAD)

    def _Expr(self, node: ast.Expr) -> None:
        self.evaluate(node.value)

    def _Assign(self, node: ast.Assign) -> None:
        is_unpacked = len(node.targets) == 1 and isinstance(node.targets[0], ast.Tuple)
        if is_unpacked and isinstance(node.value, ast.GeneratorExp):
            generator = node.value
            value = tuple(
                comprehensions.listed(self, generator, lambda: self.evaluate(generator.elt))
            )
        else:
            value = self.iterable(node.value) if is_unpacked else self.evaluate(node.value)
        for target in node.targets:
            self.assign(target, value)

    def _AnnAssign(self, node: ast.AnnAssign) -> None:
        if node.value:
            self.assign(node.target, self.evaluate(node.value))

    def _AugAssign(self, node: ast.AugAssign) -> None:
        def updated(old: Value) -> Value:
            operand = self.evaluate(node.value)
            return operators.binary(
                self.at(node), OPERATORS[type(node.op)], old, operand, in_place=True
            )

        target = node.target
        if isinstance(target, ast.Name):
            self.frame.store(target.id, updated(self.frame.load(target.id)))
        elif isinstance(target, ast.Attribute):
            owner = self.evaluate(target.value)
            value = updated(attributes.get_attribute(self.at(target), owner, target.attr))
            attributes.set_attribute(self.state, owner, target.attr, value)
        else:
            container, key = self.evaluate(target.value), self.evaluate(target.slice)
            old = indexing.get_item(self.at(target), container, key)
            value = updated(old)
            # An array that was updated through a view of itself has nothing left to store.
            if not (
                value is old and is_array(old) and is_array(container) and old.base is not None
            ):
                indexing.set_item(self.state, container, key, value)

    def _Delete(self, node: ast.Delete) -> None:
        for target in node.targets:
            if not (isinstance(target, ast.Name) and target.id in self.frame.cells):
                raise Refused("it deletes an attribute or an item")
            self.frame.load(target.id)
            self.frame.store(target.id, UNBOUND)

    def _Assert(self, node: ast.Assert) -> None:
        def fail() -> None:
            if self.state.export:
                _fail_without_python(self.at(node), "AssertionError", [node.msg or node.test])
            message = [self.evaluate(node.msg)] if node.msg else []
            if self.state.kernel:
                _fail_thread(self.at(node), AssertionError, message)
            raise_in_python(self.at(node), _fail_assertion, *message)

        if __debug__:
            branch(self.state, self.condition(node.test), lambda: None, fail)

    def _Raise(self, node: ast.Raise) -> None:
        if node.exc is None:
            raise Refused("it raises the current exception again")
        call = node.exc if isinstance(node.exc, ast.Call) else ast.Call(node.exc, [], [])
        if self.state.export:
            _fail_without_python(self.at(node), ast.unparse(call.func), call.args)
        if self.state.kernel:
            exception, *message = map(self.evaluate, (call.func, *call.args))
            _fail_thread(self.at(node), exception, message)
        parts = [self.evaluate(part) for part in (node.exc, node.cause) if part]
        raise_in_python(self.at(node), _raise, *parts)

    def _FunctionDef(self, node: ast.FunctionDef) -> None:
        decorators = [self.evaluate(decorator) for decorator in node.decorator_list]
        function: Value = self.define(node)
        for decorator in reversed(decorators):
            function = self.at(node).call(decorator, [function], {})
        self.frame.store(node.name, function)

    def _With(self, node: ast.With) -> None:
        """Only a manager that lets exceptions through can have a compiled block."""
        self.state.enters_contexts = True
        for item in node.items:
            manager = self.evaluate(item.context_expr)
            if not (type(manager) is Opaque and manager.lets_exceptions_through):
                raise Refused("its context manager may catch exceptions")
            entered = call_back(
                self.at(node), enter_context, manager, reason="it is a context manager"
            )
            if item.optional_vars:
                self.assign(item.optional_vars, dataclasses.replace(manager, handle=entered.handle))
        self._block(node.body)
        for _ in node.items:
            call_back(self.at(node), leave_context, reason=None)

    def _Pass(self, node: ast.stmt) -> None:
        pass

    _Global = _Nonlocal = _Pass
