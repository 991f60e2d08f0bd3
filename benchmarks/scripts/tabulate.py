"""Set-up, indexing and printing, on arrays of a few dozen elements."""

import numpy as np

rng = np.random.default_rng(0)
for trial in range(200):
    table = rng.normal(size=(12, 4))
    table[table < -1.5] = 0
    order = np.argsort(table[:, 0])
    ranked = table[order]
    spread = ranked.max(axis=0) - ranked.min(axis=0)
    weights = np.linspace(1, 2, 12)
    score = np.dot(weights, ranked) / weights.sum()
    print(trial, np.round(score, 3), f"{spread.mean():.3f}", np.count_nonzero(ranked > 0))
    for row in ranked[:3]:
        print("  ", " ".join(f"{value:7.3f}" for value in row))
print(np.array2string(np.corrcoef(table.T), precision=2), np.unique(np.sign(table)))
