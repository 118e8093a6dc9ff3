"""What every image format shares: the limits, the viewing options, and the mapping to eight bits."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from radvqa.arrays import Array
from radvqa.errors import ImageError, RadvqaError

MAX_PIXELS = 80_000_000
MAX_FILE_BYTES = 1_000_000_000


@dataclass(frozen=True)
class View:
    """Which frame to read, counting from 1, and the grey window (centre, width) to show it in."""

    frame: int | None = None
    window: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.window and not (all(map(math.isfinite, self.window)) and self.window[1] > 0):
            raise RadvqaError("A window is a centre and a width above zero, such as 40,400.")

    def choose_frame(self, count: int) -> tuple[int, str]:
        """The frame's index, and a note for the user if the choice was not theirs."""
        if self.frame is None:
            return count // 2, f"using frame {count // 2 + 1} of {count}; --frame chooses another" if count > 1 else ""
        if not 1 <= self.frame <= count:
            raise ImageError(f"there is no frame {self.frame}; it has {count}, counting from 1")
        return self.frame - 1, ""


def check_pixel_count(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise ImageError(f"it has {width:,} x {height:,} pixels; the limit is {MAX_PIXELS:,}")


def through_window(values: Array, centre: float, width: float) -> Array:
    """DICOM's linear window, onto 0 to 1."""
    return np.clip((values - (centre - 0.5)) / max(width - 1, 1e-6) + 0.5, 0, 1)


def to_eight_bits(stored: Array, brightness: Callable[[Array], Array] = lambda values: values) -> Array:
    """Map stored values through `brightness`, then stretch the darkest to 0 and the brightest to 255.

    Stretching every image, 8-bit ones too, is what makes a picture the same in every bit depth.
    """
    if stored.dtype.kind in "iu" and stored.itemsize <= 2:
        # A table of the levels in use is far less work than the same arithmetic on every pixel.
        levels = np.arange(int(stored.min()), int(stored.max()) + 1)
        table = np.zeros(2 ** (8 * stored.itemsize), np.uint8)
        table[levels] = _stretch(brightness(levels))
        return table[stored]
    finite = np.isfinite(stored)
    return _stretch(brightness(np.where(finite, stored, stored[finite].min() if finite.any() else 0)))


def _stretch(values: Array) -> Array:
    values = values.astype(np.float32)
    values -= values.min()
    values *= 255 / (float(values.max()) or 1.0)
    return values.round().astype(np.uint8)
