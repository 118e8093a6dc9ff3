"""The ONNX graphs of SigLIP, DINOv2 and BERT, written from their safetensors with no PyTorch.

They give what `networks` gives. Tokens are (1, n_tokens, width) throughout.
"""

import math
from contextlib import suppress
from pathlib import Path

import numpy as np
from onnx import TensorProto
from safetensors import SafetensorError, safe_open

from radvqa._util.arrays import Array
from radvqa._util.errors import RadvqaError
from radvqa.encoders.architectures import Architecture, pixel_statistics, plain_architecture, tapped_layers
from radvqa.encoders.graph import CONTRIB, OnnxGraph
from radvqa.encoders.layouts import weight_files
from radvqa.encoders.runtime import INPUT

# What tensors' names start with when the network is saved as part of a larger one.
_PREFIXES = {"siglip": "vision_model.", "dinov2": "dinov2.", "bert": "bert."}


class _UnknownLayoutError(Exception):
    """A tensor is not in the safetensors under its usual name. transformers knows more names and formats."""


def build_image_graph(folder: Path, size: int) -> OnnxGraph | None:
    """From (1, size, size, 3) bytes to a pooled vector and two grids of patches. None for another kind of network."""
    architecture = plain_architecture(folder)
    if architecture and (build := {"siglip": _siglip, "dinov2": _dinov2}.get(architecture.family)):
        with suppress(_UnknownLayoutError):
            return build(_VisionTransformer(folder, architecture, size))
    return None


def build_text_graph(folder: Path) -> OnnxGraph | None:
    """From (1, n_tokens) ids to the mean of their vectors. None for another kind of network."""
    architecture = plain_architecture(folder)
    if architecture and architecture.family == "bert":
        with suppress(_UnknownLayoutError):
            return _bert(_Transformer(folder, architecture, OnnxGraph.taking(np.int64, [1, "length"])))
    return None


class _Transformer:
    """The layers that all three share. Each takes the name that its weights have in the checkpoint."""

    def __init__(self, folder: Path, architecture: Architecture, graph: OnnxGraph) -> None:
        self.folder, self.architecture, self.graph, self.add = folder, architecture, graph, graph.add
        try:
            files = [safe_open(path, "numpy") for path in weight_files(folder) if path.suffix == ".safetensors"]
        except SafetensorError as error:
            raise RadvqaError(f"The weights in {folder} are damaged ({error}). Replace them.") from error
        prefix = _PREFIXES[architecture.family]
        self._places = {key.removeprefix(prefix): (file, key) for file in files for key in file.keys()}  # noqa: SIM118

    def tensor(self, name: str) -> Array:
        if name not in self._places:
            raise _UnknownLayoutError(name)
        file, key = self._places[name]
        return file.get_tensor(key).astype(np.float32, copy=False)

    def linear(self, x: str, name: str, gain: Array | float = 1) -> str:
        """`gain` multiplies each output, at no cost."""
        weight, bias = self.tensor(f"{name}.weight").T * gain, self.tensor(f"{name}.bias") * gain
        return self.add("Add", self.add("MatMul", x, weight), bias)

    def norm(self, x: str, name: str) -> str:
        gain, bias = self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")
        return self.add("LayerNormalization", x, gain, bias, epsilon=self.architecture.epsilon)

    def mlp(self, x: str, first: str, second: str, gain: Array | float = 1) -> str:
        hidden = self.add("Gelu", self.linear(x, first), approximate=self.architecture.gelu_approximation)
        return self.linear(hidden, second, gain)

    def attention(self, x: str, projections: list[str], output: str, gain: Array | float = 1) -> str:
        """`projections` make the query, the key and the value."""
        projected = [self.linear(x, name) for name in projections]
        mixed = self.add("MultiHeadAttention", *projected, num_heads=self.architecture.heads, domain=CONTRIB)
        return self.linear(mixed, output, gain)


class _VisionTransformer(_Transformer):
    def __init__(self, folder: Path, architecture: Architecture, size: int) -> None:
        super().__init__(folder, architecture, OnnxGraph.taking(np.uint8, [1, size, size, 3]))
        self.size = size

    def patches(self, projection: str, positions: Array) -> tuple[str, int]:
        """The embedded patches, and how many lie along a side. `positions` is (n_patches_in_pretraining, width)."""
        mean, deviation = (255 * np.array(each, np.float32).reshape(-1, 1, 1) for each in pixel_statistics(self.folder))
        planes = self.add("Transpose", INPUT, perm=[0, 3, 1, 2])  # first, as arithmetic along an axis of three is slow
        pixels = self.add("Sub", self.add("Cast", planes, to=TensorProto.FLOAT), mean)
        kernel, bias = self.tensor(f"{projection}.weight"), self.tensor(f"{projection}.bias")
        width, _, patch, _ = kernel.shape
        if not (side := self.size // patch):
            raise RadvqaError(f"An image of {self.size} px is smaller than one of the encoder's {patch} px patches.")
        grid = self.add("Conv", pixels, kernel / deviation, bias, strides=[patch, patch])
        trained = positions.T.reshape(1, width, math.isqrt(len(positions)), -1)
        resampled = self.add("Resize", trained, "", "", [1, width, side, side], mode="cubic")  # PyTorch's bicubic
        flat = self.add("Reshape", self.add("Add", grid, resampled), [1, width, -1])
        return self.add("Transpose", flat, perm=[0, 2, 1]), side

    def finish(self, pooled: str, layers: list[str], side: int) -> OnnxGraph:
        self.graph.outputs.append(self.add("Flatten", pooled))
        for tap in tapped_layers(len(layers)):
            patches = self.add("Slice", layers[tap], [-side * side], [np.iinfo(np.int64).max], [1])
            self.graph.outputs.append(self.add("Reshape", patches, [1, side, side, -1]))
        return self.graph


def _siglip(net: _VisionTransformer) -> OnnxGraph:
    x, side = net.patches("embeddings.patch_embedding", net.tensor("embeddings.position_embedding.weight"))
    layers = []
    for layer in (f"encoder.layers.{number}" for number in range(net.architecture.layers)):
        projections = [f"{layer}.self_attn.{each}_proj" for each in "qkv"]
        attended = net.attention(net.norm(x, f"{layer}.layer_norm1"), projections, f"{layer}.self_attn.out_proj")
        x = net.add("Add", x, attended)
        x = net.add("Add", x, net.mlp(net.norm(x, f"{layer}.layer_norm2"), f"{layer}.mlp.fc1", f"{layer}.mlp.fc2"))
        layers.append(x)
    layers[-1] = net.norm(x, "post_layernorm")
    x = _attention_pooling(net, layers[-1])
    pooled = net.add("Add", x, net.mlp(net.norm(x, "head.layernorm"), "head.mlp.fc1", "head.mlp.fc2"))
    return net.finish(pooled, layers, side)


def _attention_pooling(net: _Transformer, tokens: str) -> str:
    """One fixed query needs no patch projected: the key weights move onto it, and the value weights follow the mean."""
    heads, probe = net.architecture.heads, net.tensor("head.probe").ravel()
    for_query, for_keys, for_values = net.tensor("head.attention.in_proj_weight").reshape(3, heads, -1, len(probe))
    query_bias, _, value_bias = net.tensor("head.attention.in_proj_bias").reshape(3, heads, -1)  # softmax cancels keys'
    query = (for_query @ probe + query_bias) / math.sqrt(len(probe) / heads)
    scores = net.add("MatMul", np.einsum("hd,hdw->hw", query, for_keys), net.add("Transpose", tokens, perm=[0, 2, 1]))
    means = net.add("Reshape", net.add("MatMul", net.add("Softmax", scores), tokens), [heads, 1, -1])
    values = net.add("Reshape", net.add("MatMul", means, for_values.transpose(0, 2, 1)), [1, 1, -1])
    return net.linear(net.add("Add", values, value_bias.ravel()), "head.attention.out_proj")


def _dinov2(net: _VisionTransformer) -> OnnxGraph:
    positions = net.tensor("embeddings.position_embeddings")[0]
    patches, side = net.patches("embeddings.patch_embeddings.projection", positions[1:])
    x = net.add("Concat", net.tensor("embeddings.cls_token") + positions[0], patches, axis=1)
    layers = []
    for layer in (f"encoder.layer.{number}" for number in range(net.architecture.layers)):
        projections = [f"{layer}.attention.attention.{each}" for each in ("query", "key", "value")]
        first, second = (net.tensor(f"{layer}.layer_scale{each}.lambda1") for each in "12")
        change = net.attention(net.norm(x, f"{layer}.norm1"), projections, f"{layer}.attention.output.dense", first)
        x = net.add("Add", x, change)
        x = net.add("Add", x, net.mlp(net.norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1", f"{layer}.mlp.fc2", second))
        layers.append(x)
    layers[-1] = net.norm(x, "layernorm")
    return net.finish(net.add("Gather", layers[-1], 0, axis=1), layers, side)  # the class token


def _bert(net: _Transformer) -> OnnxGraph:
    x = net.add("Gather", net.tensor("embeddings.word_embeddings.weight"), INPUT)
    x = net.add("Add", x, net.tensor("embeddings.token_type_embeddings.weight")[0])
    length = net.add("Shape", INPUT, start=1)
    positions = net.add("Slice", net.tensor("embeddings.position_embeddings.weight"), [0], length)
    x = net.norm(net.add("Add", x, positions), "embeddings.LayerNorm")
    for layer in (f"encoder.layer.{number}" for number in range(net.architecture.layers)):
        projections = [f"{layer}.attention.self.{each}" for each in ("query", "key", "value")]
        change = net.attention(x, projections, f"{layer}.attention.output.dense")
        x = net.norm(net.add("Add", x, change), f"{layer}.attention.output.LayerNorm")
        change = net.mlp(x, f"{layer}.intermediate.dense", f"{layer}.output.dense")
        x = net.norm(net.add("Add", x, change), f"{layer}.output.LayerNorm")
    net.graph.outputs.append(net.add("ReduceMean", x, [1], keepdims=0))
    return net.graph
