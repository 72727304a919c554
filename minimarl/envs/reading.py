"""How a run reads an outside game. It is settled before training, and saved with the run."""

from dataclasses import dataclass

import numpy as np

from minimarl.interface import Array

MOST_PIXELS = 2**17  # in all the agents' images and channels, before they are scaled down
SHORTEST_SCALED = 48  # to which the longer one is scaled by default
GAP, MOST_MARKERS = (
    50,
    0.2,
)  # a marker lies this many times beyond the rest, and is rare or repeated


@dataclass(frozen=True)
class Reading:
    dtype: str | None = None  # of observations; None: bytes if the spaces say so, else float32
    image_size: int | None = None  # the longer side, to which larger images are scaled down
    scales: list[Array] | None = None  # for each agent, `scales_of` its observations
    with_mask: bool = False  # show each agent its mask, since what is legal decides what is best
    as_declared: bool = False  # cast values to their space's type, as runs of format 1 did


def usual_image_size(agents: int, shape: tuple[int, ...]) -> int | None:
    excess = agents * np.prod(shape) / MOST_PIXELS
    if len(shape) < 3 or excess <= 1 or max(shape[1:]) <= SHORTEST_SCALED:
        return None
    return max(SHORTEST_SCALED, int(max(shape[1:]) / excess**0.5))


def scaled_down(image: Array, longest: int) -> Array:
    import torch  # `make_env` alone does without it

    if (share := longest / max(image.shape[1:])) >= 1:
        return image
    size = [max(1, round(side * share)) for side in image.shape[1:]]
    pixels = torch.from_numpy(np.array(image, np.uint8 if image.dtype == np.uint8 else np.float32))
    small = torch.nn.functional.interpolate(pixels[None], size, mode="bilinear", antialias=True)
    return small[0].numpy()


def scales_of(samples: Array) -> Array:
    """From [sample, feature] to each feature's centre, width, fence, origin and unit.

    Learners standardise with a running mean and variance, in float32. That copes with most values,
    and those pass unchanged. But it loses a small change on a large number, and one huge marker for
    "missing" swamps the rest.
    """
    centre = np.quantile(samples, 0.5, 0, method="lower")
    distance = np.sort(np.abs(samples - centre), 0)
    beyond = np.arange(len(samples))[::-1, None]  # how many lie further out
    following = np.concatenate([distance[1:], np.full_like(distance[:1], np.inf)])
    within = (distance > 0).cumsum(0)
    are_rare = beyond <= np.minimum(MOST_MARKERS * len(samples), within / 2)
    are_one_value = (following == distance[-1]) & (beyond >= 5)
    is_edge = (distance > 0) & (following > GAP * distance) & (are_rare | are_one_value)
    width = np.where(is_edge, distance, np.inf).min(0)  # inf if it never changed
    fence = width * np.where(width < distance[-1], 5, 100)  # better play may go much further
    origin = np.where(np.abs(centre) > 1000 * width, centre, 0)
    return np.stack([centre, width, fence, origin, np.where(width < 1e-3, width, 1)])


class Tamer:
    """Beyond its fence a feature grows as a logarithm, so it is drawn in but nothing is lost."""

    def __init__(self, scales: Array, shape: tuple[int, ...]) -> None:
        own = scales[:, : shape[0]].reshape(5, -1, *[1] * (len(shape) - 1))  # without the padding
        self.centre, self.width, self.fence, self.origin, self.unit = own
        self.moves = self.origin.any() or (self.unit != 1).any()

    def __call__(self, x: Array) -> Array:
        offset = x - self.centre
        if np.count_nonzero(far := np.abs(offset) > self.fence):
            with np.errstate(all="ignore"):  # in features that are within their fences
                beyond = self.width * np.log1p((np.abs(offset) - self.fence) / self.width)
                x = np.where(far, self.centre + np.sign(offset) * (self.fence + beyond), x)
        return (x - self.origin) / self.unit if self.moves else x
