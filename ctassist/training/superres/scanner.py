"""What a scanner with pixels twice as wide would have made of a slice: its kernel, its sampling and its noise."""

import numpy as np
from scipy import fft

# Where a kernel's response has fallen to a half, as a share of the wide pixels' Nyquist frequency.
HALF_RESPONSE = (0.5, 1.7)
MAX_NOISE_HU = 60.0


def frequencies(shape: tuple[int, ...], scale: int = 1) -> tuple[np.ndarray, np.ndarray]:
    """Returns those of `rfft2`, as shares of the Nyquist frequency of pixels `scale` times as wide."""
    rows, columns = 2 * scale * fft.fftfreq(shape[-2]), 2 * scale * fft.rfftfreq(shape[-1])
    return rows[:, None].astype(np.float32), columns.astype(np.float32)


def sampled(hu: np.ndarray, response: np.ndarray, scale: int) -> np.ndarray:
    """Filters by a kernel's response, and takes the value at the centre of each wide pixel, as a scanner does."""
    rows, columns = frequencies(hu.shape)
    to_centres = np.exp(0.5j * np.pi * (scale - 1) * (rows + columns)).astype(np.complex64)
    return fft.irfft2(fft.rfft2(hu) * response * to_centres, hu.shape[-2:])[..., ::scale, ::scale]


class Kernel:
    """A random reconstruction kernel, from soft to sharp. A quarter enhance edges, as lung kernels do."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._half = float(np.exp(rng.uniform(*np.log(HALF_RESPONSE))))
        self._steepness = float(rng.uniform(1.6, 4.5))
        self._boost = float(rng.uniform(0, 1.3)) if rng.random() < 0.25 else 0.0

    def __call__(self, frequency: np.ndarray) -> np.ndarray:
        relative = frequency / self._half
        return (1 + self._boost * relative**2) * 0.5 ** ((1 + self._boost) * relative**self._steepness)

    def noise(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Returns the noise of filtered back-projection, of unit deviation. A thick body makes streaks along it."""
        rows, columns = frequencies(shape)
        radius, angle = np.hypot(rows, columns), np.arctan2(rows, columns)
        streaks = np.exp(rng.uniform(0, 1.5) * np.cos(2 * angle + rng.uniform(0, 2 * np.pi)))
        spectrum = fft.rfft2(rng.standard_normal(shape, np.float32)) * np.sqrt(radius) * self(radius) * streaks
        noise = fft.irfft2(spectrum, shape)
        return noise / noise.std()
