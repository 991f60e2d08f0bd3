"""Euler's equations with limited slopes and Rusanov's flux. Run it with `python -m numfuse`."""

import numpy as np

GAMMA = 5 / 3


def start(size):
    x, y = (np.mgrid[0:size, 0:size] + 0.5) / size
    inside = np.abs(y - 0.5) < 0.25
    rho, u, v = 1.0 + inside, inside - 0.5, 0.1 * np.sin(4 * np.pi * x)
    return np.array([rho, rho * u, rho * v, 2.5 / (GAMMA - 1) + 0.5 * rho * (u**2 + v**2)])


def pressure_of(q):
    pressure = (GAMMA - 1) * (q[3] - 0.5 * (q[1] ** 2 + q[2] ** 2) / q[0])
    pressure[pressure < 1e-6] = 1e-6
    return pressure


def flux_and_speed(q, axis):
    pressure, velocity = pressure_of(q), q[axis] / q[0]
    flux = q * velocity
    flux[axis] += pressure
    flux[3] += pressure * velocity
    return flux, np.abs(velocity) + np.sqrt(GAMMA * pressure / q[0])


def outflow(q, axis):
    behind, ahead = q - np.roll(q, 1, axis), np.roll(q, -1, axis) - q
    slope = np.where(behind * ahead > 0, np.sign(ahead) * np.minimum(abs(behind), abs(ahead)), 0)
    left, right = q + slope / 2, np.roll(q - slope / 2, -1, axis)
    flux_left, speed_left = flux_and_speed(left, axis)
    flux_right, speed_right = flux_and_speed(right, axis)
    flux = 0.5 * (flux_left + flux_right - np.maximum(speed_left, speed_right) * (right - left))
    return flux - np.roll(flux, 1, axis)


def step(q):
    fastest = max(flux_and_speed(q, 1)[1].max(), flux_and_speed(q, 2)[1].max())
    return q - 0.2 / fastest * (outflow(q, 1) + outflow(q, 2))


def result(q):
    return q[0]


if __name__ == "__main__":
    state = start(256)
    for _ in range(100):
        state = step(state)
    print(f"density from {result(state).min():.9f} to {result(state).max():.9f}")
