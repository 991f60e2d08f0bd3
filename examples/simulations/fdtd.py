"""Maxwell's equations on a Yee grid, written as classes. Run it with `python -m numfuse`."""

import numpy as np


class Sources:
    def __init__(self, rows, columns, period):
        self.rows, self.columns, self.period = np.array(rows), np.array(columns), period

    def drive(self, field, time):
        field[self.rows, self.columns] += np.sin(2 * np.pi * time / self.period)


class Grid:
    COURANT = 0.5

    def __init__(self, size):
        self.E = np.zeros((size, size, 3))
        self.H = np.zeros((size, size, 3))
        x, y = np.ogrid[:size, :size]
        self.permittivity = np.where(np.hypot(x - size / 2, y - size / 2) < size / 5, 4.0, 1.0)
        self.metal = (abs(x - 0.8 * size) < 2) & (abs(y - size / 2) > 4)
        self.sources = Sources([size // 8] * 2, [size // 3, 2 * size // 3], 20)
        self.time = 0

    def update_magnetic(self):
        self.H[:, :-1, 0] -= self.COURANT * np.diff(self.E[..., 2], axis=1)
        self.H[:-1, :, 1] += self.COURANT * np.diff(self.E[..., 2], axis=0)

    def update_electric(self):
        curl = np.zeros(self.permittivity.shape)
        curl[1:, :] += self.H[1:, :, 1] - self.H[:-1, :, 1]
        curl[:, 1:] -= self.H[:, 1:, 0] - self.H[:, :-1, 0]
        self.E[..., 2] += self.COURANT * curl / self.permittivity
        self.sources.drive(self.E[..., 2], self.time)
        self.E[self.metal] = 0

    def step(self):
        self.update_electric()
        self.update_magnetic()
        self.time += 1
        return self


start, step = Grid, Grid.step


def result(grid):
    return grid.E[..., 2]


if __name__ == "__main__":
    state = start(500)
    for _ in range(500):
        state.step()
    print(f"energy {np.einsum('ij,ijk,ijk', state.permittivity, state.E, state.E):.6f}")
