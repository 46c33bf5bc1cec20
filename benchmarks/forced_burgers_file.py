"""Writes forced Burgers turbulence to HDF5 by a solver that shares no code with this package.

python -m benchmarks.forced_burgers_file FILE
"""

import sys

import h5py
import numpy as np

RUNS, POINTS, SNAPSHOTS, SPIN_UP, DT, STEPS = 48, 256, 129, 40, 0.05, 20


def main(path: str) -> None:
    """Fourier collocation under the 2/3 rule, and RK4 with an integrating factor. The forcing is exact in time."""
    generator = np.random.default_rng(1)
    x, k, h = 2 * np.pi * np.arange(POINTS) / POINTS, np.arange(POINTS // 2 + 1), DT / STEPS
    nu = 0.015 * 4 ** generator.uniform(size=RUNS)
    wavenumbers = np.repeat([1, 2, 3], 4)
    frequencies, phases = generator.uniform(-1, 1, (2, RUNS, len(wavenumbers)))
    waves, half = np.exp(1j * np.outer(wavenumbers, x)), np.exp(-nu[:, None] * k**2 * h / 2)

    def forcing(t: float) -> np.ndarray:
        return 0.5 * (2 / len(wavenumbers)) ** 0.5 * (np.exp(1j * (frequencies * t + np.pi * phases)) @ waves).imag

    def slope(t: float, modes: np.ndarray) -> np.ndarray:
        return (k < POINTS / 3) * -0.5j * k * np.fft.rfft(np.fft.irfft(modes) ** 2) + np.fft.rfft(forcing(t))

    v, u = np.zeros((RUNS, len(k)), complex), []
    for step in range((SPIN_UP + SNAPSHOTS) * STEPS):
        if step % STEPS == 0:
            u.append(np.fft.irfft(v))
        t = step * h
        a = slope(t, v)
        b = slope(t + h / 2, half * (v + h / 2 * a))
        c = slope(t + h / 2, half * v + h / 2 * b)
        d = slope(t + h, half**2 * v + h * half * c)
        v = half**2 * (v + h / 6 * a) + h / 3 * half * (b + c) + h / 6 * d
    times = DT * np.arange(SPIN_UP, SPIN_UP + SNAPSHOTS)
    with h5py.File(path, "w") as file:
        file.update(u=np.stack(u[SPIN_UP:], 1), f=np.stack([*map(forcing, times)], 1), nu=nu, t=times, x=x)


if __name__ == "__main__":
    main(sys.argv[1])
