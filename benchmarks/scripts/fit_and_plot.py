"""Fits noisy data with NumPy and SciPy, and draws four plots."""

import io

import matplotlib.figure
import numpy as np
import scipy.optimize

np.random.seed(1)
x = np.linspace(0, 10, 200)
y = 2.5 * np.exp(-0.3 * x) * np.cos(2 * x) + 0.1 * np.random.randn(x.size)


def model(x, amplitude, decay, frequency):
    return amplitude * np.exp(-decay * x) * np.cos(frequency * x)


best, covariance = scipy.optimize.curve_fit(model, x, y, [2, 0.2, 2.1])
residual = y - model(x, *best)
print(np.round([*best, *np.sqrt(np.diag(covariance)), *np.polyfit(x, residual, 2)], 4))
grid_x, grid_y = np.meshgrid(x[::4], x[::4])
figure = matplotlib.figure.Figure()
axes = figure.subplots(2, 2).ravel()
axes[0].plot(x, y, ".", x, model(x, *best))
axes[1].hist(residual[abs(residual) < 0.25])
axes[2].contourf(grid_x, grid_y, np.sin(grid_x) * np.cos(grid_y))
axes[3].semilogy(np.fft.rfftfreq(x.size), np.abs(np.fft.rfft(y)))
figure.savefig(io.BytesIO())
