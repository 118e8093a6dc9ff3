"""A perceptual hash that survives resizing and recompression, for finding one picture in two files."""

from collections.abc import Iterable, Iterator

import numpy as np
from PIL import Image

from radvqa.arrays import Array, chunks

LIKENESS_BYTES = 32
MOST_DIFFERING_BITS = 6  # resized copies differ by up to 4; neighbouring slices of one scan mostly by more
_SIDE, _FREQUENCIES = 64, 16
_COSINES = np.cos(np.pi * np.outer(np.arange(_FREQUENCIES), np.arange(_SIDE) + 0.5) / _SIDE)


def likeness(image: Image.Image) -> bytes:
    """The signs of the picture's lowest spatial frequencies."""
    small = np.asarray(image.convert("L").resize((_SIDE, _SIDE), Image.Resampling.BILINEAR, reducing_gap=3))
    return np.packbits(_COSINES @ small @ _COSINES.T > 1e-6).tobytes()


def stacked(hashes: Iterable[bytes]) -> Array:
    return np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, LIKENESS_BYTES)


def find_alike(hashes: Array, among: Array) -> Array:
    """For each hash, the position of the closest in `among` if that is the same picture, and otherwise -1."""
    found = np.full(len(hashes), -1)
    for part, differing in _differences(hashes, among):
        found[part] = np.where(differing.min(1) <= MOST_DIFFERING_BITS, differing.argmin(1), -1)
    return found


def cluster_alike(hashes: Array) -> Array:
    """For each hash, the position of the first that shows the same picture, directly or through another."""
    first = np.arange(len(hashes))
    for part, differing in _differences(hashes, hashes):
        first[part] = (differing <= MOST_DIFFERING_BITS).argmax(1)
    while (first[first] != first).any():
        first = first[first]
    return first


def _differences(hashes: Array, among: Array) -> Iterator[tuple[slice, Array]]:
    others = _signs(among).T
    for part in chunks(len(hashes) if len(among) else 0, 512):
        yield part, (8 * LIKENESS_BYTES - _signs(hashes[part]) @ others) / 2


def _signs(hashes: Array) -> Array:
    return np.unpackbits(hashes, axis=1).astype(np.float32) * 2 - 1
