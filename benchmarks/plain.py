"""The baseline for speed: SigLIP 2 base and DINOv2 small in plain fp32 PyTorch, on the same cores."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from benchmarks.common import seconds
from radvqa._util.arrays import chunks
from radvqa.encoders.networks import image_network
from radvqa.encoders.presets import DEFAULT_SIZE, DINOV2, SIGLIP
from radvqa.encoders.weights import Weights


@torch.no_grad()
def seconds_per_image(paths: Sequence[Path], batch_size: int = 8) -> float:
    networks = [image_network(Weights.named(name).folder(), DEFAULT_SIZE) for name in (SIGLIP, DINOV2)]

    def encode(batch: Sequence[Path]) -> None:
        pixels = np.stack([Image.open(path).convert("RGB").resize((DEFAULT_SIZE, DEFAULT_SIZE)) for path in batch])
        for network in networks:
            network(torch.from_numpy(pixels))

    encode(paths[:batch_size])
    return seconds(lambda: [encode(paths[part]) for part in chunks(len(paths), batch_size)]) / len(paths)
