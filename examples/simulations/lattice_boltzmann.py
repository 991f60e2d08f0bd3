"""Flow past a cylinder on a D2Q9 lattice. Plain NumPy: run it with `python -m numfuse`."""

import numpy as np

CX = np.array([0, 0, 1, 1, 1, 0, -1, -1, -1])
CY = np.array([0, 1, 1, 0, -1, -1, -1, 0, 1])
WEIGHTS = np.array([4 / 9, 1 / 9, 1 / 36, 1 / 9, 1 / 36, 1 / 9, 1 / 36, 1 / 9, 1 / 36])
OPPOSITE = [0, 5, 6, 7, 8, 1, 2, 3, 4]
TAU = 0.6


def start(size):
    np.random.seed(42)
    f = np.ones((size, 4 * size, 9)) + 0.01 * np.random.randn(size, 4 * size, 9)
    x, y = np.meshgrid(range(4 * size), range(size))
    f[:, :, 3] += 2 * (1 + 0.2 * np.cos(2 * np.pi * x / size))
    f *= 100 / f.sum(2)[..., None]
    return f, (x - size) ** 2 + (y - size / 2) ** 2 < (size / 4) ** 2


def step(state):
    f, cylinder = state
    for i, cx, cy in zip(range(9), CX, CY, strict=True):
        f[:, :, i] = np.roll(f[:, :, i], cx, axis=1)
        f[:, :, i] = np.roll(f[:, :, i], cy, axis=0)
    reflected = f[cylinder, :][:, OPPOSITE]

    rho = np.sum(f, 2)
    ux, uy = np.sum(f * CX, 2) / rho, np.sum(f * CY, 2) / rho
    equilibrium = np.zeros(f.shape)
    for i, cx, cy, weight in zip(range(9), CX, CY, WEIGHTS, strict=True):
        along = cx * ux + cy * uy
        equilibrium[:, :, i] = (
            rho * weight * (1 + 3 * along + 4.5 * along**2 - 1.5 * (ux**2 + uy**2))
        )
    f += -(1 / TAU) * (f - equilibrium)
    f[cylinder, :] = reflected
    return f, cylinder


def result(state):
    f, cylinder = state
    speed = np.sum(f * CX, 2) / np.sum(f, 2)
    speed[cylinder] = 0
    return speed


if __name__ == "__main__":
    state = start(100)
    for _ in range(300):
        state = step(state)
    print(f"top speed {result(state).max():.9f}")
