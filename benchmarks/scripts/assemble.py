"""Assembles and solves a small truss, one element at a time."""

import numpy as np

BAYS = 40
nodes = np.array([(i, level) for i in range(BAYS + 1) for level in (0.0, 1.0)])
bars = [(i, i + step) for i in range(len(nodes)) for step in (1, 2) if i + step < len(nodes)]
stiffness = np.zeros((nodes.size, nodes.size))
for first, second in bars:
    along = nodes[second] - nodes[first]
    length = np.sqrt(along @ along)
    cosines = np.concatenate([-along, along]) / length
    freedoms = [2 * first, 2 * first + 1, 2 * second, 2 * second + 1]
    block = np.outer(cosines, cosines) * 1e4 / length
    for i in range(4):
        for j in range(4):
            stiffness[freedoms[i], freedoms[j]] += block[i, j]
load = np.zeros(nodes.size)
load[-1] = -1
free = np.setdiff1d(np.arange(nodes.size), [0, 1, 2, 3])
movement = np.zeros_like(load)
movement[free] = np.linalg.solve(stiffness[np.ix_(free, free)], load[free])
for number, (dx, dy) in enumerate(movement.reshape(-1, 2)[::8]):
    print(f"{number:3} {dx:10.5f} {dy:10.5f} {np.hypot(dx, dy):10.5f}")
