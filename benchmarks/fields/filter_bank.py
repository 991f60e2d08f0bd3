"""A cascade of biquad equaliser sections on each of many channels, then an FIR decimator.
Gives the windowed RMS level and the decimated signal."""

import math
from typing import Any

import numpy

SECTIONS = 16
TAPS = 33
FACTOR = 4
WINDOW = 8
ARGNUMS = (0, 1, 2)


def inputs(size: int) -> tuple[Any, ...]:
    rng = numpy.random.default_rng(0)
    frame = FACTOR * WINDOW
    samples = frame * max(1, math.isqrt(size) // frame)
    channels = max(2, size // samples)
    centre = numpy.geomspace(0.05, 2.5, SECTIONS)[:, None] * rng.uniform(0.95, 1.05, channels)
    gain = 10 ** (rng.uniform(-6, 6, (SECTIONS, channels)) / 40)
    width, middle = numpy.sin(centre) / 4, -2 * numpy.cos(centre)
    # Peaking sections, as rows b0, b1, b2, a1, a2 divided by a0.
    rows = [1 + width * gain, middle, 1 - width * gain, middle, 1 - width / gain]
    sections = numpy.stack(rows, axis=1) / (1 + width / gain)[:, None]
    taps = numpy.sinc((numpy.arange(TAPS) - TAPS // 2) / FACTOR) * numpy.hamming(TAPS)
    return rng.standard_normal((samples, channels)), sections, taps / taps.sum()


def biquad(coefficients: Any, x: Any, z1: Any, z2: Any) -> Any:
    b0, b1, b2, a1, a2 = coefficients
    y = b0 * x + z1
    return y, b1 * x - a1 * y + z2, b2 * x - a2 * y


def decimate(np: Any, signal: Any, taps: Any) -> Any:
    samples, channels = signal.shape
    padded = np.concatenate([np.zeros((TAPS - 1, channels)), signal])
    out = np.zeros((samples // FACTOR, channels))
    for k in range(TAPS):
        first = TAPS - 1 - k
        out += taps[k] * padded[first : first + samples : FACTOR]
    return out


def windowed_rms(np: Any, signal: Any) -> Any:
    return np.sqrt((signal.reshape(-1, WINDOW, signal.shape[1]) ** 2).mean(axis=1))


def run(np: Any, signal: Any, sections: Any, taps: Any) -> Any:
    samples, channels = signal.shape
    z1, z2 = np.zeros((SECTIONS, channels)), np.zeros((SECTIONS, channels))
    filtered = np.empty_like(signal)
    for t in range(samples):
        x = signal[t]
        for s in range(SECTIONS):
            x, z1[s], z2[s] = biquad(sections[s], x, z1[s], z2[s])
        filtered[t] = x
    slow = decimate(np, filtered, taps)
    return windowed_rms(np, slow), slow


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def port(signal: Any, sections: Any, taps: Any) -> Any:
        rest = jnp.zeros(signal.shape[1])

        def apply_section(series: Any, section: Any) -> Any:
            coefficients = tuple(section)

            def step(delays: Any, x: Any) -> Any:
                y, z1, z2 = biquad(coefficients, x, *delays)
                return (z1, z2), y

            return jax.lax.scan(step, (rest, rest), series)[1], None

        filtered, _ = jax.lax.scan(apply_section, signal, sections)
        slow = decimate(jnp, filtered, taps)
        return windowed_rms(jnp, slow), slow

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    from numba.extending import register_jitable

    register_jitable(biquad)
    block = 64

    @register_jitable
    def cascade(signal: Any, sections: Any) -> Any:
        y, c = signal.copy(), sections.copy()
        samples, count = y.shape
        z1, z2 = numpy.zeros((SECTIONS, count)), numpy.zeros((SECTIONS, count))
        for t in range(samples):
            for s in range(SECTIONS):
                for i in range(count):
                    own = c[s, 0, i], c[s, 1, i], c[s, 2, i], c[s, 3, i], c[s, 4, i]
                    y[t, i], z1[s, i], z2[s, i] = biquad(own, y[t, i], z1[s, i], z2[s, i])
        return y

    @register_jitable
    def summarise(y: Any, taps: Any, slow: Any, level: Any) -> None:
        count = y.shape[1]
        total, power = numpy.empty(count), numpy.empty(count)
        for w in range(len(level)):
            power[:] = 0.0
            for m in range(w * WINDOW, (w + 1) * WINDOW):
                total[:] = 0.0
                for k in range(min(TAPS, m * FACTOR + 1)):
                    tap, row = taps[k], y[m * FACTOR - k]
                    for i in range(count):
                        total[i] += tap * row[i]
                for i in range(count):
                    slow[m, i] = total[i]
                    power[i] += total[i] * total[i]
            for i in range(count):
                level[w, i] = math.sqrt(power[i] / WINDOW)

    @njit
    def port(signal: Any, sections: Any, taps: Any) -> Any:
        samples, channels = signal.shape
        slow = numpy.empty((samples // FACTOR, channels))
        level = numpy.empty((len(slow) // WINDOW, channels))
        for b in prange((channels + block - 1) // block):
            lo, hi = b * block, (b + 1) * block
            filtered = cascade(signal[:, lo:hi], sections[:, :, lo:hi])
            summarise(filtered, taps, slow[:, lo:hi], level[:, lo:hi])
        return level, slow

    return port
