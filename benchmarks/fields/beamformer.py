"""Narrow-band delay-and-sum beamforming with complex steering vectors: the power that a sensor
array receives from each direction of an azimuth-elevation grid, in each of a few frequency bins."""

import math
from typing import Any

import numpy

SENSORS = 32
SNAPSHOTS = 16
FREQUENCIES = (900.0, 1000.0, 1100.0, 1200.0, 1300.0, 1400.0)
SOUND_SPEED = 343.0
ARGNUMS = (0, 1, 2)


def inputs(size: int) -> tuple[Any, ...]:
    rng = numpy.random.default_rng(0)
    side = max(2, round(math.sqrt(size / SENSORS / 2)))
    positions = rng.uniform(-0.5, 0.5, (SENSORS, 3))
    sources = unit_vectors(numpy, numpy.array([-1.0, 0.7]), numpy.array([0.3, 0.9]))
    arrivals = numpy.stack([steering(numpy, sources, positions, f).T for f in FREQUENCIES])
    phases = rng.uniform(0, 2 * numpy.pi, (len(FREQUENCIES), len(sources), SNAPSHOTS))
    clean = arrivals @ numpy.exp(1j * phases)
    return (
        positions,
        clean.real + rng.normal(0, 0.5, clean.shape),
        clean.imag + rng.normal(0, 0.5, clean.shape),
        numpy.linspace(-numpy.pi, numpy.pi, 2 * side, endpoint=False),
        numpy.linspace(0, numpy.pi / 2, side, endpoint=False),
    )


def unit_vectors(np: Any, azimuth: Any, elevation: Any) -> Any:
    az, el = np.meshgrid(azimuth, elevation)
    vectors = np.stack([np.cos(el) * np.cos(az), np.cos(el) * np.sin(az), np.sin(el)], axis=-1)
    return vectors.reshape(-1, 3)


def steering(np: Any, directions: Any, positions: Any, frequency: Any) -> Any:
    delays = directions @ positions.T / SOUND_SPEED
    return np.exp(2j * np.pi * frequency * delays)


def beam_power(np: Any, directions: Any, positions: Any, frequency: Any, snapshots: Any) -> Any:
    weights = steering(np, directions, positions, frequency) / SENSORS
    beams = weights.conj() @ snapshots
    return np.mean(np.abs(beams) ** 2, axis=1)


def run(np: Any, positions: Any, real: Any, imag: Any, azimuth: Any, elevation: Any) -> Any:
    snapshots = real + 1j * imag
    directions = unit_vectors(np, azimuth, elevation)
    power = np.empty((len(FREQUENCIES), len(directions)))
    for f, frequency in enumerate(FREQUENCIES):
        power[f] = beam_power(np, directions, positions, frequency, snapshots[f])
    return power.reshape(-1, len(elevation), len(azimuth))


def jax_port() -> Any:
    import jax
    import jax.numpy as jnp

    def port(positions: Any, real: Any, imag: Any, azimuth: Any, elevation: Any) -> Any:
        directions = unit_vectors(jnp, azimuth, elevation)
        power = jax.vmap(lambda f, snapshots: beam_power(jnp, directions, positions, f, snapshots))(
            jnp.array(FREQUENCIES), real + 1j * imag
        )
        return power.reshape(-1, len(elevation), len(azimuth))

    return port


def numba_port(njit: Any, prange: Any) -> Any:
    @njit
    def port(positions: Any, real: Any, imag: Any, azimuth: Any, elevation: Any) -> Any:
        power = numpy.empty((len(FREQUENCIES), len(elevation), len(azimuth)))
        for e in prange(len(elevation)):
            flat, z = math.cos(elevation[e]), math.sin(elevation[e])
            delays = numpy.empty(SENSORS)
            beam_re, beam_im = numpy.empty(SNAPSHOTS), numpy.empty(SNAPSHOTS)
            for a in range(len(azimuth)):
                x, y = flat * math.cos(azimuth[a]), flat * math.sin(azimuth[a])
                for m in range(SENSORS):
                    lead = x * positions[m, 0] + y * positions[m, 1] + z * positions[m, 2]
                    delays[m] = lead / SOUND_SPEED
                for f in range(len(FREQUENCIES)):
                    omega = 2 * math.pi * FREQUENCIES[f]
                    for t in range(SNAPSHOTS):
                        beam_re[t] = beam_im[t] = 0.0
                    for m in range(SENSORS):
                        c, s = math.cos(omega * delays[m]), math.sin(omega * delays[m])
                        for t in range(SNAPSHOTS):
                            re, im = real[f, m, t], imag[f, m, t]
                            beam_re[t] += c * re + s * im
                            beam_im[t] += c * im - s * re
                    total = 0.0
                    for t in range(SNAPSHOTS):
                        total += beam_re[t] ** 2 + beam_im[t] ** 2
                    power[f, e, a] = total / (SNAPSHOTS * SENSORS**2)
        return power

    return port
