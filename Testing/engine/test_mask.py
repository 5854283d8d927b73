import numpy as np

from ctassist.scan import Mask


def test_masks_agree_with_whole_arrays():
    rng = np.random.default_rng(0)
    for _ in range(50):
        one, other = rng.random((2, 5, 6, 7)) < rng.choice([0, 0.01, 0.3], (2, 1, 1, 1))
        box = tuple(slice(*sorted(rng.integers(0, 6, 2))) for _ in range(3))
        assert np.array_equal((Mask.of(one) | Mask.of(other)).to_array(one.shape), one | other)
        assert np.array_equal((Mask.of(one) - Mask.of(other)).within(box), (one & ~other)[box])
        assert Mask.of(one).box == Mask.at(np.argwhere(one)).box
