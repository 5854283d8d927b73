"""How bright each tissue is, on a T1 and on the sequences that must be told from one. White matter is 1."""

from dataclasses import dataclass

import numpy as np

from ctassist.training.mr.anatomy import Tissue

WHITENESS = {
    Tissue.WHITE: (1, 1),
    Tissue.LESION: (0, 1),
    Tissue.CORTEX: (0, 0),
    Tissue.THALAMUS: (0.35, 0.8),
    Tissue.CAUDATE: (0.05, 0.4),
    Tissue.PUTAMEN: (0.2, 0.6),
    Tissue.PALLIDUM: (0.7, 1.05),
    Tissue.HIPPOCAMPUS: (-0.12, 0.2),
    Tissue.HYPOTHALAMUS: (0, 0.7),
    Tissue.BRAINSTEM: (0.55, 1),
    Tissue.CEREBELLAR_WHITE: (0.7, 1),
    Tissue.CEREBELLAR_CORTEX: (-0.1, 0.3),
    Tissue.VERMIS: (-0.3, 0.7),
    Tissue.CHIASM: (0.25, 1),
}
"""From 0 for cortex to 1 for white matter."""
OTHER_SEQUENCES = {"t2": ((1.2, 1.9), (2, 4.5)), "flair": ((1.12, 1.6), (0.05, 0.6)), "pd": ((1.08, 1.35), (1, 1.6))}
"""The ranges of cortex and of fluid."""


@dataclass(frozen=True, eq=False)
class Contrast:
    signal: np.ndarray
    """(2, tissue). Each tissue is a patchwork of its two values."""
    is_enhanced: bool


def random_contrast(rng: np.random.Generator, sequence: str = "t1") -> Contrast:
    uniform = rng.uniform
    if sequence == "t1":
        grey = uniform(0.48, 0.9)
        fluid = grey * uniform(0.05, 0.62)
    else:
        grey, fluid = (uniform(*limits) for limits in OTHER_SEQUENCES[sequence])
    is_enhanced = sequence == "t1" and rng.random() < 0.45
    signal = np.zeros((2, len(Tissue)), np.float32)
    _set_brain(signal, grey, fluid, rng)

    fat = uniform(1, 2.8) if rng.random() < 0.8 else uniform(0.2, 0.7)
    muscle = uniform(0.35, 0.85)
    blood = uniform(1.1, 2.8) if is_enhanced else uniform(0.2, 0.9)
    soft = uniform(0.9, 2) if is_enhanced else uniform(0.5, 1.1)
    ranges = {
        Tissue.SKIN: (0.3, 1.2),
        Tissue.FAT: (0.6 * fat, fat),
        Tissue.ORBITAL_FAT: (0.7 * fat, fat),
        Tissue.MUSCLE: (muscle, soft),
        Tissue.MUCOSA: (0.3, soft),
        Tissue.BONE: (0, 0.45),
        Tissue.MARROW: (0.2, max(fat, 1)),
        Tissue.VEIN: (0.6 * blood, blood),
        Tissue.ARTERY: [(0, 0.4), (0.5, 1.2), (1.2, 2.8)][rng.integers(3)],
        Tissue.DURA: (fluid, soft if rng.random() < 0.5 else fluid),
        Tissue.PITUITARY: (0.9 * soft, 1.2 * soft),
    }
    for tissue, (low, high) in ranges.items():
        signal[:, tissue] = low + (high - low) * rng.random(2)
    signal[:, Tissue.SOFT] = muscle, muscle + (fat - muscle) * rng.random()
    signal[:, Tissue.EYE] = fluid * uniform(0.9, 1.4)
    if rng.random() < 0.15:  # The sinuses are filled, or a child's have not yet opened.
        signal[1, Tissue.AIR] = uniform(0.2, 1.2)
    if is_enhanced and rng.random() < 0.5:  # The choroid plexus.
        signal[1, Tissue.TEMPORAL_HORN] = uniform(grey, soft + 0.1)
    return Contrast(signal, is_enhanced)


def _set_brain(signal: np.ndarray, grey: float, fluid: float, rng: np.random.Generator) -> None:
    def like(tissue: Tissue, other: Tissue, low: float, high: float) -> None:
        signal[:, tissue] = signal[:, other] + (1 - grey) * rng.uniform(low, high, 2)

    for tissue, limits in WHITENESS.items():
        signal[:, tissue] = grey + (1 - grey) * (rng.uniform(*limits) + rng.normal(0, 0.07, 2))
    like(Tissue.AMYGDALA, Tissue.HIPPOCAMPUS, -0.08, 0.12)
    like(Tissue.MIDBRAIN, Tissue.BRAINSTEM, -0.08, 0.08)
    like(Tissue.DIENCEPHALON, Tissue.MIDBRAIN, -0.1, 0.05)
    like(Tissue.CORD, Tissue.BRAINSTEM, -0.1, 0.03)
    like(Tissue.NERVE, Tissue.CHIASM, -0.25, 0.05)

    # Most of the maps are of old brains. A young one has less fluid.
    youth = rng.uniform(-0.6, 2.2)
    signal[:, [Tissue.CSF, Tissue.VENTRICLE]] = fluid
    signal[1, Tissue.CSF] += (grey - fluid) * rng.uniform(0, 0.4)
    for tissue, filling, delay in (
        (Tissue.CSF_BY_CORTEX, grey, 0),
        (Tissue.CSF_NEAR_CORTEX, grey, 1),
        (Tissue.VENTRICLE_RIM, 1, 0.5),
        (Tissue.TEMPORAL_HORN, rng.uniform(min(grey, 1), max(grey, 1)), 0.3),
    ):
        signal[:, tissue] = fluid + (filling - fluid) * np.clip(youth - delay - np.array([0, 0.4]), 0, 1)
