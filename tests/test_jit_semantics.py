"""Corners of Python's object model. Each scenario runs compiled and plain, and must agree."""

import calendar
import collections
import dataclasses
import enum
import functools
import io
import math
import os
import sys
import warnings
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.optimize import brentq
from tqdm import trange

import numfuse

SCENARIOS = []
scenario = SCENARIOS.append


def outcome(function, *args):
    try:
        return function(*args)
    except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
        return type(error)


@scenario
def changing_the_callers_containers(jit):
    @jit
    def advance(levels, totals):
        for _ in range(3):
            levels.append(levels[0] + levels[1])
            levels.pop(0)
        totals["energy"] = levels[0].sum()

    levels, totals = [np.ones(2), np.ones(2)], {}
    advance(levels, totals)
    return levels, totals


@scenario
def swapping_and_choosing_objects(jit):
    @jit
    def run(old, new, steps):
        for _ in range(steps):
            new.u = old.u + 1
            old, new = new, old
        chosen = old if steps > 1 else new
        chosen.u = chosen.u * 2

    pair = SimpleNamespace(u=np.ones(1)), SimpleNamespace(u=np.zeros(1))
    run(*pair, 3)
    return pair


@scenario
def a_list_of_objects_that_keeps_growing(jit):
    class Body:
        def __init__(self):
            self.v = np.ones(1)

        def double(self):
            self.v = self.v * 2

    @jit
    def pull(bodies, leader):
        for body in bodies:
            body.v = body.v + leader.v
            body.double()
        return leader.v + 1

    return [pull(bodies := [Body() for _ in range(n)], bodies[0]) for n in range(1, 8)]


@scenario
def closures_see_later_values(jit):
    @jit
    def run(n):
        level, total, late = 1.0, 0.0, []

        def above(x):
            return x - level

        for k in range(n):
            level = k + 1.0
            total += brentq(above, 0, 10)
            late.append(lambda: k)  # noqa: B023
        return total, [get() for get in late]

    return run(3)


@scenario
def dict_views_are_live(jit):
    @jit
    def run(table):
        for _, value in table.items():
            table["b"] = table["b"] + value
        return table, table.keys() - {"a"}, table.items()

    return run({"a": 1, "b": 2})


@scenario
def overrides_added_between_calls(jit):
    class Base:
        factor = 1.0

        def rate(self):
            return 1

    class Derived(Base):
        pass

    @jit
    def run(model):
        return model.rate(), model.factor

    model = Derived()
    seen = [run(model)]
    Derived.factor, Derived.rate = 7.0, lambda self: 2
    seen.append(run(model))
    model.rate = lambda: 3
    return [*seen, run(model)]


@scenario
def one_array_is_one_object(jit):
    @jit
    def run(state, a):
        state.u = state.previous = a * 2
        return state.u, a[:]

    state, a = SimpleNamespace(u=np.ones(2)), np.ones(2)
    u, view = run(state, a)
    return u is state.u, u is state.previous, view is a


@scenario
def dataclass_hooks(jit):
    @dataclasses.dataclass
    class Positive:
        x: float

        def __setattr__(self, name, value):
            super().__setattr__(name, abs(value))

    @dataclasses.dataclass
    class Scaled:
        x: float
        scale: dataclasses.InitVar[float] = 2.0

        def __post_init__(self, scale):
            self.x *= scale

    return jit(lambda x: (Positive(x).x, Scaled(x).x))(-1.5)


@scenario
def constructors_that_only_python_can_run(jit):
    class Table(collections.UserDict):
        pass

    class Mixin:
        def __init__(self):
            super().__init__()

    class Mixed(Mixin, collections.UserDict):
        pass

    @dataclasses.dataclass
    class Scaled:
        x: float

        def scale(self, factor):
            self.x *= factor

        __post_init__ = functools.partialmethod(scale, 3)

    return jit(lambda x: (Table(), Mixed(), Scaled(x).x))(1.5)


@scenario
def any_and_all_stop_at_the_answer(jit):
    @jit
    def run(a):
        items = iter(range(10))
        return (
            any(i > 2 for i in items),
            next(items, None),
            all(a[i] < j for i in range(99) if a[i] > 0 for j in range(3, 5)),
            any([a[1] > 0, a]),
            all([a[0], a]),
        )

    return run(np.arange(6.0))


@scenario
def a_librarys_containers_can_change(jit):
    @jit
    def run(flag):
        return "A_NEW_NAME" in os.environ, len(sys.argv), (os.environ if flag else None) is None

    seen = [run(True)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("A_NEW_NAME", "1")
        sys.argv.append("more")
        seen.append(run(False))
        sys.argv.pop()
    return seen


@scenario
def numpys_classes_and_functions_on_numbers(jit):
    for wrong in (lambda x: np.power(x), lambda x: np.real(x, 1), lambda x: np.size(x, 0)):
        with pytest.raises((TypeError, np.exceptions.AxisError)):
            jit(wrong)(1.0)
    return jit(lambda x: (np.finfo(x).eps, np.dtype(x)))(np.float32(1))


@scenario
def private_names(jit):
    class Counter:
        def __init__(self):
            self.__count = 1

        @jit
        def add(self):
            self.__count += 1

    counter = Counter()
    counter.add()
    return vars(counter)


@scenario
def lambdas_on_one_line(jit):
    apply = jit(lambda f, x: f(x))
    return [apply(f, 1.0) for f in (lambda x: 2, lambda x: 5, lambda x: x + 1, lambda x: x * 3)]


@scenario
def layout_and_aliasing_of_called_back_results(jit):
    @jit
    def run(a, out):
        picked = a[:, [0, 1]]
        picked.ravel()[0] = 99
        np.cumsum(a[0], 0, None, out)[0] = 77
        return picked, picked.strides, out

    return run(np.arange(6.0).reshape(2, 3), np.zeros(6)[::2])


@scenario
def a_partial_that_changes_an_attribute(jit):
    def double(state):
        state.u = state.u * 2

    @jit
    def run(state, change):
        change()
        return state.u + 1

    state = SimpleNamespace(u=np.ones(1))
    return run(state, functools.partial(double, state))


@scenario
def breaking_out_of_a_progress_bar(jit):
    @jit
    def run(n, file):
        bar = trange(n, file=file)
        for i in bar:
            if i == 2:
                break
        return bar.n, bar.disable

    return run(5, io.StringIO())


@scenario
def integers_past_64_bits_in_arrays(jit):
    return jit(lambda x: (np.array([x, 2**63]), np.array([x, 2**64]), np.full(x, 2**63)))(1)


@scenario
def a_librarys_containers_need_no_callback(jit):
    return jit(lambda i: (calendar.mdays[i], len(sys.argv), np.typecodes["Float"]), strict=True)(2)


@scenario
def slots_forbid_other_attributes(jit):
    class Slotted:
        __slots__ = ("x",)
        shared = 1

    def made(x):
        point = Slotted()
        point.x = point.y = x
        return x

    def given(point):
        point.x = 2
        point.shared = 3
        point.x = point.shared + 1

    point = Slotted()
    return outcome(jit(made), 1), outcome(jit(given), point), point.x


@scenario
def keywords_are_distinct_strings(jit):
    def take(**named):
        return len(named)

    calls = (
        lambda named: take(a=1, **named),
        lambda named: take(**named, a=1),
        lambda named: take(**named, **named),
        lambda named: dict(a=1, **named),
        lambda named: {"a": 1, **named},
    )
    return [outcome(jit(call), {key: 2}) for call in calls for key in ("a", "b", 0)]


@scenario
def operators_that_decline(jit):
    class Shy:
        def __init__(self):
            self.asked = 0

        def decline(self, other):
            self.asked += 1
            return NotImplemented

        __radd__ = __iadd__ = __mul__ = __eq__ = __gt__ = decline

        def __add__(self, other):
            return NotImplemented if other < 0 else other

        def __sub__(self, other):
            return self.asked.__sub__(other)

    def in_place(shy, x):
        shy += x
        return shy

    def made(_, x):
        shy = Shy()
        return shy != x, shy == shy, shy.asked

    uses = (
        lambda shy, x: x + shy,
        lambda shy, x: shy + x,
        lambda shy, x: shy - x,
        lambda shy, x: shy * x,
        lambda shy, x: x < shy,
        lambda shy, x: shy == x,
        in_place,
        made,
    )
    return [(outcome(jit(use), shy := Shy(), x), shy.asked) for use in uses for x in (1, -1.0)]


@scenario
def the_method_that_goes_first(jit):
    class Base:
        def __add__(self, other):
            return "add"

        def __lt__(self, other):
            return "lt"

        def __rmul__(self, other):
            return other

    class Derived(Base):
        def __radd__(self, other):
            return "radd"

        def __gt__(self, other):
            return "gt"

    @jit(strict=True)
    def run(a, b, x):
        return a + b, b + a, b + b, a < b, a < a, x * a, 2 * a

    return run(Base(), Derived(), np.float32(2))


@scenario
def results_that_python_checks(jit):
    class Odd:
        def __init__(self, value):
            self.value = value

        def __len__(self):
            return self.value

    class Flag(Odd):
        def __bool__(self):
            return self.value

    class Returning:
        def __init__(self, value):
            return value

    uses = (lambda x: len(Odd(x)), lambda x: not Odd(x), lambda x: not Flag(x))
    checked = [outcome(jit(use), x) for use in uses for x in (-1, 2, True, 1.5)]
    return checked, outcome(jit(lambda x: Returning(x) is None), 1)


@scenario
def named_tuples_with_their_own_methods(jit):
    pair = collections.namedtuple("Pair", "x y")

    class Flagged(pair):
        def __bool__(self):
            return self.x > limit

        def __contains__(self, item):
            return item > limit

        def __neg__(self):
            return limit

        def __radd__(self, other):
            return limit

        @property
        def y(self):
            return limit

    class Short(pair):
        def __len__(self):
            return 0

    class Backward(pair):
        def __iter__(self):
            return iter((self.y, self.x))

    @jit
    def run(cls, given):
        fixed = cls(1, 2)
        return not given, bool(fixed), len(given), list(given), given.y, 2 in fixed, given + fixed

    seen, negate = [], jit(lambda: -Flagged(1, 2))
    for limit in (0, 5):
        seen += [limit, negate(), *(run(cls, cls(3, 4)) for cls in (Flagged, Short, Backward))]
    noted = Flagged(1, 2)
    noted.note = 3
    return seen, jit(lambda given: given.note)(noted)


@scenario
def enums_with_their_own_methods(jit):
    asked = []

    class Level(enum.Enum):
        LOW = 1

        def __bool__(self):
            asked.append(self)
            return len(asked) > 1

        def __str__(self):
            return f"asked {len(asked)} times"

    run = jit(lambda level: (1 if level else 0, str(level), f"{level}", "%s" % level))  # noqa: UP031
    return [run(Level.LOW) for _ in range(3)], asked


@scenario
def containers_find_the_same_nan(jit):
    @jit(strict=True)
    def known(x, a):
        return x in [x], (x, 1) == (x, 1), x + 1 in [x], a[0] in [a[0]], np.nan in [1.0, np.nan]

    @jit
    def given(x, items):
        return x in items, [x] != items

    @jit
    def carried(a):
        new = old = a[0]
        for item in a[1:]:
            old, new = new, item if item > 0 else new
        return (new,) == (old,)

    nan = math.nan
    with warnings.catch_warnings(action="ignore", category=numfuse.CompileWarning):
        return (
            known(nan, np.full(1, nan)),
            [given(x, [y]) for x, y in ((1.0, 1.0), (1.0, nan), (nan, nan), (nan, -nan))],
            carried(np.full(9, nan)),
            jit(lambda x: [x, x].count(x))(nan),
        )


@scenario
def complex_powers_raise(jit):
    powers = (lambda z: z**-1, lambda z: z**-2, lambda z: z**0, lambda z: z**2, lambda z: z**9)
    bases = (0j, 1 + 1j, 1e200 + 0j, 1e-200 + 0j)
    general = jit(lambda z, w: z**w)
    pairs = ((0j, -1), (0j, -0.5), (0j, 1j), (0.0, 1 + 1j), (0j, 0), (0j, 2.5), (1e200 + 0j, 2.5))
    return (
        [outcome(power, z) for power in map(jit, powers) for z in bases],
        [outcome(general, *pair) for pair in pairs],
    )


@scenario
def sums_of_pythons_floats_are_compensated(jit):
    listed = jit(lambda items, first: sum(items, first), strict=True)
    generated = jit(lambda x, n: sum(x * i**0 for i in range(n)), strict=True)
    converted = jit(lambda a: (sum(float(x) for x in a), sum(a), sum(a, 0.0)), strict=True)
    unknown = jit(lambda items: (sum(x for x in items), sum(items[i] for i in range(99))))
    lists = (
        [0.1] * 10,
        [1, 1e100, 1.0, 2, -1e100],
        [1e100, 1.0, -1e100, np.float64(1), 1e100, -1e100],
        [1e308, 1e308, 1.0],
    )
    return (
        [listed(items, 0) for items in lists],
        [listed(lists[0], first) for first in (0.0, False, np.float64(0))],
        [generated(0.1, n) for n in (0, 1, 10, 1000)],
        converted(np.full(100, 0.1)),
        unknown([0.1] * 100),
        outcome(jit(lambda text: sum([text], "")), "a"),
    )


@scenario
def conversions_that_change_their_object(jit):
    class Counted:
        def __init__(self):
            self.uses = 0

        def __index__(self):
            self.uses += 1
            return 1

    @jit
    def run(a):
        index, number = Counted(), Counted()
        return a[index], math.sqrt(number), index.uses, number.uses

    return run(np.arange(9.0))


@scenario
def the_callers_numbers_keep_their_identity(jit):
    run = jit(lambda x, y: (x is y, x is np.nan))
    return run(np.nan, np.nan), run(float("nan"), np.nan)


@scenario
def the_size_of_a_complex_number_can_overflow(jit):
    size = jit(lambda z: abs(z))
    numbers = (3 + 4j, 1.5e308 + 1.5e308j, complex(math.inf, math.nan), complex(1, math.nan))
    return [outcome(size, z) for z in numbers]


@pytest.mark.parametrize("play", SCENARIOS)
def test_it_agrees_with_python(play):
    def plain(function=None, **options):
        return function or plain

    assert repr(play(numfuse.jit)) == repr(play(plain))


def test_a_compensated_sum_has_a_gradient():
    def total(x):
        return sum(float(x) * 0.1 * i for i in range(100))

    assert numfuse.grad(total)(1.0) == pytest.approx(495)
