"""Seeded resampling of photos."""

from collections.abc import Iterable, Sequence

import numpy as np

RESAMPLES = 10_000
_SEED = 0


def resampled_means(values: Iterable[float]) -> np.ndarray:
    """Returns the means of `RESAMPLES` draws with replacement, one value being one photo."""
    sample = np.fromiter(values, float)
    random = np.random.default_rng(_SEED)
    return np.array([random.choice(sample, len(sample)).mean() for _ in range(RESAMPLES)])


def interval(means: np.ndarray) -> list[float]:
    """Returns the middle 95% of resampled means."""
    return np.percentile(means, [2.5, 97.5]).tolist()


def derangement(photo_ids: Sequence[str]) -> dict[str, str]:
    """Pairs each of two or more photos with another one, using each once."""
    cycle = [photo_ids[i] for i in np.random.default_rng(_SEED).permutation(len(photo_ids))]
    return dict(zip(cycle, cycle[1:] + cycle[:1], strict=True))
