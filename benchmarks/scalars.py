"""NumPy's names for single numbers, so that Numba ports can call a program's pointwise formulas."""

import math

import numba
from numpy import arctan2, cos, exp, floor, log, pi, rint, sign, sin, sqrt, tanh  # noqa: F401

abs = math.fabs


@numba.njit(inline="always")
def where(condition, a, b):
    return a if condition else b


@numba.njit(inline="always")
def maximum(a, b):
    return a if a > b else b


@numba.njit(inline="always")
def minimum(a, b):
    return a if a < b else b
