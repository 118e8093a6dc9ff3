"""Turning a PyTorch network into an ONNX graph, once per machine."""

import io
import warnings
from pathlib import Path

import numpy as np
import torch

from radvqa.data.decoding import decode, resized
from radvqa.data.samples import SAMPLES, sample
from radvqa.encoders.int8 import quantise
from radvqa.encoders.networks import TextNetwork, image_network
from radvqa.encoders.pooling import shorten_pooling


def image_graph(folder: Path, size: int, *, int8: bool) -> bytes:
    network = image_network(folder, size, attention="eager")
    shorten_pooling(network)
    samples = torch.from_numpy(np.stack([resized(decode(sample(name)).image, size) for name in SAMPLES]))
    if int8:
        quantise(network, lambda: network(samples))
    return _export(network, samples[:1], {})


def text_graph(folder: Path) -> bytes:
    return _export(TextNetwork(folder, attention="eager"), torch.ones(1, 7, dtype=torch.long), {1: "length"})


def _export(network: torch.nn.Module, example: torch.Tensor, free_axes: dict[int, str]) -> bytes:
    graph = io.BytesIO()
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network,
            (example,),
            graph,  # type: ignore[arg-type]
            dynamo=False,
            input_names=["input"],
            dynamic_axes={"input": free_axes},
        )
    return graph.getvalue()
