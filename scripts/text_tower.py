"""Naming an image's body part with no training, by SigLIP's text tower."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from radvqa._util.arrays import Array, unit
from radvqa.datasets.examples import Example
from radvqa.datasets.image_index import index_readable_images
from radvqa.encoders.image import features
from radvqa.encoders.presets import SIGLIP, encoder_named

PROMPTS = ("a radiology image of the {}.", "an x-ray of the {}.", "an mri scan of the {}.", "a ct scan of the {}.")
OTHER_NAMES = {
    "head": ("brain", "skull"),
    "hand": ("wrist",),
    "foot": ("ankle",),
    "arm": ("forearm", "humerus"),
    "leg": ("femur", "tibia and fibula"),
    "spine": ("lumbar spine", "cervical spine"),
}
LEAST_LEAD = 0.6  # in SigLIP's own logits: nearly twice as likely as the next


def name_regions(images: Sequence[Path | bytes], choices: Sequence[str]) -> list[str]:
    """For each image one of `choices`, or "" if none stands out."""
    vectors = [np.array([_text_vector(name) for name in (each, *OTHER_NAMES.get(each, ()))]) for each in choices]
    records = index_readable_images([Example(image, "", "") for image in images])
    pooled = unit(features(records, [encoder_named(SIGLIP)])[:, : vectors[0].shape[1]].astype(np.float32))
    logits = np.column_stack([(pooled @ each.T).max(1) for each in vectors])
    leads = np.diff(np.sort(logits, axis=1))[:, -1]
    return [choices[best] if lead >= LEAST_LEAD else "" for best, lead in zip(logits.argmax(1), leads)]


@cache
def _text_vector(name: str) -> Array:
    """Scaled so that its product with a unit image vector is a logit."""
    network, tokenizer = _siglip()
    tokens = tokenizer(
        [each.format(name) for each in PROMPTS], padding="max_length", max_length=64, return_tensors="pt"
    )
    return unit(unit(network.text_model(**tokens).pooler_output.numpy()).mean(0)) * network.logit_scale.exp().item()


@cache
def _siglip() -> tuple:
    from transformers import AutoModel, AutoTokenizer

    return AutoModel.from_pretrained(SIGLIP).requires_grad_(False), AutoTokenizer.from_pretrained(SIGLIP)
