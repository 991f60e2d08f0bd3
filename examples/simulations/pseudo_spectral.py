"""Decaying turbulence in two dimensions, by FFTs. Run it with `python -m numfuse`."""

import numpy as np

VISCOSITY, DT = 1e-3, 5e-3


def start(size):
    kx, ky = np.fft.fftfreq(size, 1 / size)[:, None], np.fft.rfftfreq(size, 1 / size)
    squared = kx**2 + ky**2
    noise = np.random.default_rng(1).normal(size=(size, size))
    spectrum = np.fft.rfft2(noise) * np.exp(-squared / 40) * size / 4
    return spectrum, kx, ky, squared


def advection(spectrum, kx, ky, squared):
    stream = spectrum / np.where(squared == 0, 1, squared)
    u, v = np.fft.irfft2(1j * ky * stream), np.fft.irfft2(-1j * kx * stream)
    change = np.fft.rfft2(
        u * np.fft.irfft2(1j * kx * spectrum) + v * np.fft.irfft2(1j * ky * spectrum)
    )
    change[squared > (len(kx) / 3) ** 2] = 0
    return -change


def step(state):
    spectrum, kx, ky, squared = state
    decay = np.exp(-VISCOSITY * squared * DT)
    first = advection(spectrum, kx, ky, squared)
    second = advection((spectrum + DT * first) * decay, kx, ky, squared)
    return (spectrum + DT / 2 * first) * decay + DT / 2 * second, kx, ky, squared


def result(state):
    return np.fft.irfft2(state[0])


if __name__ == "__main__":
    state = start(512)
    for _ in range(50):
        state = step(state)
    print(f"enstrophy {np.mean(result(state) ** 2):.9f}")
