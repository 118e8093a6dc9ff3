"""The encoders that a model gets unless the user names others."""

from collections.abc import Sequence

from radvqa._util.errors import RadvqaError
from radvqa.encoders.image import ImageEncoder
from radvqa.encoders.text import TextEncoder
from radvqa.encoders.weights import Weights

SIGLIP, DINOV2 = "google/siglip2-base-patch16-224", "facebook/dinov2-small"
PRESETS = {
    "default": (SIGLIP, DINOV2),
    "best": (SIGLIP, "facebook/dinov2-base", DINOV2),
    "fast": (f"{DINOV2}@196",),
    "small": (DINOV2,),
}
TEXT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
DEFAULT_SIZE = 224


def choose_encoders(names: Sequence[str], preset: str) -> list[ImageEncoder]:
    if preset not in PRESETS:
        raise RadvqaError(f"There is no preset {preset!r}. Choose from: {', '.join(PRESETS)}.")
    return [encoder_named(name) for name in ([names] if isinstance(names, str) else names or PRESETS[preset])]


def choose_text_encoder(name: str | None) -> TextEncoder:
    return TextEncoder(Weights.named(name or TEXT_ENCODER))


def encoder_named(name: str) -> ImageEncoder:
    """A hub name or a folder, with @448 after it for another image size."""
    base, _, size = name.rpartition("@")
    if base and size.isdigit():
        return ImageEncoder(Weights.named(base), int(size))
    return ImageEncoder(Weights.named(name), DEFAULT_SIZE)
