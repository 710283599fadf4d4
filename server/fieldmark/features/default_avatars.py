"""The pictures that networks give to accounts that chose none, which say nothing of an owner."""

import numpy as np
from numpy.typing import NDArray

from fieldmark.features.batch import AccountBatch, avatars

Pixels = NDArray[np.uint8]

BLANK_RANGE = 12  # Of 255, in each channel.


def real_avatars(batch: AccountBatch, side: int) -> dict[int, Pixels]:
    """The pixels of each readable avatar that is not a default one, by row."""
    decoded = batch.once(avatars, side)
    return {row: pixels for row, pixels in decoded.items() if not is_default(pixels)}


def is_default(pixels: Pixels) -> bool:
    return bool(np.ptp(pixels[::4, ::4], axis=(0, 1)).max() < BLANK_RANGE)
