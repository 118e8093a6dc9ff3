"""The one path from an image file to pixels, shared by training and answering."""

import hashlib
import io
import os
import warnings
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from radvqa.arrays import Array
from radvqa.data.tones import MAX_FILE_BYTES, MAX_PIXELS, View, check_pixel_count, through_window, to_eight_bits
from radvqa.errors import ImageError

ImageSource = str | os.PathLike[str] | bytes | Image.Image
DEFAULT_VIEW = View()
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "JPEG2000")
_OTHER_BYTE = {"16B": "16L", "16L": "16B", "16N": "16B"}

# pydicom's warnings quote header values, which can be a patient's. Our own limit replaces Pillow's warning.
warnings.filterwarnings("ignore", module="pydicom")
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class Picture:
    image: Image.Image  # upright, 8-bit, grey or RGB
    patient: str = ""  # a hash of DICOM's patient id
    note: str = ""

    @cached_property
    def digest(self) -> str:
        """Names the pixels, whatever the file's name or format."""
        return hashlib.sha256(repr(self.image.size).encode() + self.image.tobytes()).hexdigest()[:32]

    def load(self) -> Image.Image:
        return self.image


def read_file(source: str | os.PathLike[str] | bytes) -> bytes:
    try:
        length = len(source) if isinstance(source, bytes) else Path(source).stat().st_size
        if length > MAX_FILE_BYTES:
            raise ImageError(f"{_name(source)}: it has {length:,} bytes; the limit is {MAX_FILE_BYTES:,}")
        return source if isinstance(source, bytes) else Path(source).read_bytes()
    except OSError as error:
        raise ImageError(f"{_name(source)}: {error.strerror}") from error


def decode(source: ImageSource, view: View = DEFAULT_VIEW) -> Picture:
    content = source if isinstance(source, Image.Image) else read_file(source)
    try:
        pixels, patient, note = _pixels(content, view)
    except Image.DecompressionBombError as error:
        raise ImageError(f"{_name(source)}: it has too many pixels; the limit is {MAX_PIXELS:,}") from error
    except ImageError as error:
        raise ImageError(f"{_name(source)}: {error}") from error
    except Exception as error:  # decoders report damage with every kind of exception
        raise ImageError(f"{_name(source)}: it is truncated or damaged ({' '.join(str(error).split())})") from error
    if pixels.ndim == 3 and all(np.array_equal(pixels[..., 0], pixels[..., band]) for band in (1, 2)):
        pixels = pixels[..., 0]
    return Picture(Image.fromarray(pixels), patient and hashlib.sha256(patient.encode()).hexdigest()[:16], note)


def resized(image: Image.Image, size: int) -> Array:
    """The whole picture as a square of RGB bytes. Nothing is cropped, so heat maps align with the original."""
    return np.asarray(image.resize((size, size), Image.Resampling.BICUBIC, reducing_gap=3).convert("RGB"))


def _name(source: ImageSource) -> str:
    return "the image" if isinstance(source, bytes | Image.Image) else Path(source).name


def _pixels(content: bytes | Image.Image, view: View) -> tuple[Array, str, str]:
    if isinstance(content, Image.Image):
        return _raster_pixels(content, view), "", ""
    if content[128:132] != b"DICM":  # a DICOM preamble may itself look like a TIFF
        try:
            return _read_raster(content, view)
        except UnidentifiedImageError:
            pass
    from radvqa.data import dicom  # pydicom is slow to import

    if not dicom.is_dicom(content):
        raise ImageError("it is truncated, or not a JPEG, PNG, TIFF or DICOM image" if content else "the file is empty")
    return dicom.read_dicom(content, view)


def _read_raster(content: bytes, view: View) -> tuple[Array, str, str]:
    image = Image.open(io.BytesIO(content), formats=_FORMATS)
    # The extra frames of a camera's JPEG are previews.
    frame, note = view.choose_frame(1 if image.format == "MPO" else getattr(image, "n_frames", 1))
    image.seek(frame)
    if image.mode == "RGB" and image.tile and ";16" in str(image.tile[0].args):
        check_pixel_count(*image.size)
        return to_eight_bits(_deep_colour(content, frame)), "", note
    return _raster_pixels(image, view), "", note


def _deep_colour(content: bytes, frame: int) -> Array:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data 16 levels. Read both bytes."""

    def swapped(mode: str) -> str:
        return mode[:-3] + _OTHER_BYTE[mode[-3:]]

    high, low = (Image.open(io.BytesIO(content), formats=_FORMATS) for _ in range(2))
    high.seek(frame)
    low.seek(frame)
    for at, tile in enumerate(low.tile):
        args = (swapped(tile.args[0]), *tile.args[1:]) if isinstance(tile.args, tuple) else swapped(str(tile.args))
        low.tile[at] = tile._replace(args=args)
    return np.asarray(ImageOps.exif_transpose(high)).astype(np.uint16) << 8 | np.asarray(ImageOps.exif_transpose(low))


def _raster_pixels(image: Image.Image, view: View) -> Array:
    check_pixel_count(*image.size)
    is_deep = image.mode.startswith(("I", "F"))
    # Pillow inverts a TIFF in which zero is white only up to eight bits.
    sign = -1 if is_deep and image.getexif().get(ExifTags.Base.PhotometricInterpretation) == 0 else 1
    image = ImageOps.exif_transpose(image)
    if not is_deep and image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    stored = np.asarray(image if is_deep or image.mode in ("L", "RGB") else image.convert("RGB"))
    if stored.dtype == np.uint8 and not view.window and (stored.min(), stored.max()) == (0, 255):
        return stored
    return to_eight_bits(
        stored, lambda values: sign * (through_window(values, *view.window) if view.window else values)
    )
