"""The convolutional network of Mnih et al. 2015, and what stands in where it does not fit."""

from torch import nn

from minimarl.parts.networks import encoder

KERNELS_AND_STRIDES = ((8, 4), (4, 2), (3, 1))
SMALLEST_SIDE = 36


def nature_encoder(
    shape: tuple[int, ...], filters: tuple[int, ...], width: int, normalise: bool
) -> nn.Module:
    """From [batch, *shape] to [batch, feature]. A vector or a smaller image gets `width`."""
    if len(shape) == 1 or min(shape[1:]) < SMALLEST_SIDE:
        norm = nn.LayerNorm(width) if normalise else nn.Identity()
        return nn.Sequential(encoder(shape, width), norm, nn.ReLU())
    layers = nn.Sequential()
    for inputs, outputs, sizes in zip(
        (shape[0], *filters), filters, KERNELS_AND_STRIDES, strict=False
    ):
        layers.extend([nn.Conv2d(inputs, outputs, *sizes), nn.ReLU(inplace=True)])
    return layers.append(nn.Flatten())
