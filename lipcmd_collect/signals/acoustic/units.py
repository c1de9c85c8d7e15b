"""Sample arrays and decibels. A sine at full scale is 0 dBFS."""

import math

import numpy as np
from numpy.typing import NDArray

Samples = NDArray[np.float32]

SILENCE_DB = -200.0  # Stands for zero, which has no logarithm.


def finite(samples: Samples) -> Samples:
    """With zeros for the NaNs and infinities that some drivers deliver."""
    good = np.isfinite(samples)
    return samples if good.all() else np.where(good, samples, 0)


def decibels(amplitude: float) -> float:
    return max(20 * math.log10(amplitude), SILENCE_DB) if amplitude > 0 else SILENCE_DB


def amplitude(level_db: float) -> float:
    return float(10 ** (level_db / 20))
