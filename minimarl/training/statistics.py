"""How sure a mean is."""

import numpy as np
from numpy.typing import ArrayLike


def half_interval(samples: ArrayLike) -> float:
    """Half the width of Student's 95% interval for the mean; NaN for a single sample."""
    from scipy.special import stdtrit  # slow to import, and not needed until a run ends

    count = np.size(samples)
    if count < 2:
        return np.nan
    return float(stdtrit(count - 1, 0.975) * np.std(np.asarray(samples), ddof=1) / np.sqrt(count))
