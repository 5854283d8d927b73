"""The noise of a low-dose CT, for training and for evaluation."""

from functools import cache

import numpy as np
from scipy import fft, ndimage

TEXTURES = 48
TEXTURE_SHAPE = (24, 64, 64)


def streaked_noise(shape: tuple[int, ...], rng: np.random.Generator, grain: float, streaks: float) -> np.ndarray:
    """Returns noise of unit spread with the spectrum of filtered back-projection. It repeats beyond its edges.

    `grain` is the kernel's blur in pixels. `streaks`, from 0 to 1, is the share of the noise that comes from the rays
    of one direction, as between the shoulders.
    """
    rows, columns = fft.fftfreq(shape[1])[:, None], fft.rfftfreq(shape[2])
    frequency, angle = np.hypot(rows, columns), np.arctan2(rows, columns) - rng.uniform(0, np.pi)
    along_rays = np.exp(-((np.sin(angle) / 0.2) ** 2))
    power = frequency * np.exp(-((2 * np.pi * grain * frequency) ** 2))
    power *= 1 - streaks + streaks * along_rays / along_rays.mean()
    noise = fft.irfft2(fft.rfft2(rng.standard_normal(shape, np.float32)) * np.sqrt(power, dtype=np.float32), shape[1:])
    return noise / noise.std()


def any_noise(shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    """Returns noise of a random texture, for a training window. Its spread is 1, or less if its grain is coarse."""
    if rng.random() < 0.3:
        return rng.standard_normal(shape, np.float32)
    texture = _texture(int(rng.integers(TEXTURES)))
    for axis, (count, size) in enumerate(zip(shape, TEXTURE_SHAPE, strict=True)):
        texture = texture.take(rng.integers(size) + np.arange(count), axis, mode="wrap")
    return texture


@cache
def _texture(number: int) -> np.ndarray:
    rng = np.random.default_rng(number)
    grain = rng.uniform(0.3, 1.1)
    if number % 3:
        noise = streaked_noise(TEXTURE_SHAPE, rng, grain, streaks=rng.uniform(0, 0.8) * (number % 2))
    else:  # Iterative reconstruction leaves blotches.
        noise = ndimage.gaussian_filter(rng.standard_normal(TEXTURE_SHAPE, np.float32), grain, mode="wrap", axes=(1, 2))
    # Slices that overlap share some of their noise.
    noise += np.float32(rng.choice((0, 0, 0.3, 0.8))) * np.roll(noise, 1, 0)
    return noise * np.float32(min(1, 0.7 / grain) / noise.std())
