"""Runge-Kutta steps of an ODE with 40 variables, written with slices."""

from typing import Any

import numpy as np


def inputs(size: int) -> tuple[Any, ...]:
    side = round(size**0.5)
    return 8 + 0.01 * np.random.default_rng(0).random(40), np.array([5 * side])


def function(x: Any, steps: Any) -> Any:
    def slope(x: Any) -> Any:
        ring = np.concatenate((x[-2:], x, x[:1]))
        return (ring[3:] - ring[:-3]) * ring[1:-2] - x + 8

    dt = 0.0005
    for _ in range(steps[0]):
        k1 = slope(x)
        k2 = slope(x + 0.5 * dt * k1)
        k3 = slope(x + 0.5 * dt * k2)
        k4 = slope(x + dt * k3)
        x = x + dt / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
    return x
