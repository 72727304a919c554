"""How sure a mean is, and how it is printed."""

import numpy as np
from numpy.typing import ArrayLike


def figure(value: float) -> str:
    """Two decimals, or three significant digits of a value that is too small for those."""
    return f"{value:.3g}" if 0 < abs(value) < 0.1 else f"{value:.2f}"


def half_interval(samples: ArrayLike) -> float:
    """Half the width of Student's 95% interval for the mean; NaN for a single sample."""
    from scipy.special import stdtrit  # slow to import, and not needed until a run ends

    values = np.asarray(samples, float)
    count = values.size
    if count < 2:
        return np.nan
    if np.ptp(values) <= 1e-12 * np.abs(values).max():  # rounding is no spread
        return 0.0
    return float(stdtrit(count - 1, 0.975) * values.std(ddof=1) / np.sqrt(count))
