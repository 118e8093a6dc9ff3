"""Rewrites an ONNX graph's linear layers to multiply in 8-bit integers.

Vision transformers have a few huge channels and a few huge tokens, and one scale per tensor
rounds everything else away. So each channel is centred and evened out with fixed statistics,
and where tokens differ in size, each gets its own scale at run time. No user's image takes part
in the conversion, and a graph takes one image, whose features so depend on no other.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from onnx import NodeProto, helper

from radvqa._util.arrays import Array
from radvqa._util.parallel import cores
from radvqa.encoders.graph import CONTRIB, OnnxGraph
from radvqa.encoders.runtime import INPUT, open_session

# Seven bits: x86 CPUs without VNNI saturate on eight, and one graph should serve every machine.
WEIGHT_LEVELS = 63
ZERO_POINT = 128
FEWEST_TOKENS = 64  # over all the samples: a layer that sees one vector per image costs nothing in fp32
TINY = np.float32(1e-12)  # keeps a scale of zeros from dividing by zero
# Their tokens are normalised, or means of such, so one scale serves all, and the product can apply it and the bias.
EVEN_TOKENS = ("LayerNormalization", "MultiHeadAttention")


@dataclass(frozen=True)
class _Linear:
    input: str
    weight: Array  # (n_inputs, n_outputs)
    bias: Array | float
    outputs: tuple[str, ...]  # of the nodes that it is made of; the last is its own


@dataclass(frozen=True)
class _Statistics:
    """Of one input, so that query, key and value share one rounding."""

    shape: tuple[int, ...]  # (..., n_channels)
    mean: Array  # (n_channels,)
    evening: Array  # (n_channels,): what the input is divided by, and the weights are multiplied by

    @property
    def tokens(self) -> int:
        return math.prod(self.shape[:-1])


@dataclass(frozen=True)
class _Rounded:
    levels: str  # (n_tokens, n_channels) bytes
    step: str | Array
    zero_point: str | Array
    steps_of_tokens: str | None = None  # (n_tokens, 1), if each has its own


def quantised(graph: OnnxGraph, samples: Sequence[Array]) -> OnnxGraph:
    """`graph`, whose input has a fixed shape, with int8 in each linear layer that `samples` send many tokens into."""
    linears = _linear_layers(graph)
    statistics = _calibrate(graph, sorted({linear.input for linear in linears}), samples) if linears else {}
    chosen = [linear for linear in linears if statistics[linear.input].tokens * len(samples) >= FEWEST_TOKENS]
    replaced = {output: linear for linear in chosen for output in linear.outputs}
    makers = {node.output[0]: node for node in graph.nodes}
    result, rounded = replace(graph, nodes=[], tensors=dict(graph.tensors)), {}
    for node in graph.nodes:
        if (linear := replaced.get(node.output[0])) is None:
            result.nodes.append(node)
        elif node.output[0] == linear.outputs[-1]:
            if linear.input not in rounded:
                rounded[linear.input] = _round(result, linear.input, makers.get(linear.input), statistics[linear.input])
            _multiply(result, rounded[linear.input], linear, statistics[linear.input])
    return result.pruned()


def _linear_layers(graph: OnnxGraph) -> list[_Linear]:
    """Each product with a constant matrix: a Gemm, or a MatMul with the Add that follows it."""
    readers: dict[str, list[NodeProto]] = defaultdict(list)
    for node in graph.nodes:
        for name in node.input:
            readers[name].append(node)
    linears = []
    for node in graph.nodes:
        if node.op_type not in ("MatMul", "Gemm") or not all(name in graph.tensors for name in node.input[1:]):
            continue
        x, output, (weight, *biases) = node.input[0], node.output[0], (graph.tensors[name] for name in node.input[1:])
        if weight.ndim != 2:
            continue
        if node.op_type == "Gemm":
            options = _options(node)
            if options.get("alpha", 1) == options.get("beta", 1) == 1 and not options.get("transA"):
                linears.append(_Linear(x, weight.T if options.get("transB") else weight, sum(biases), (output,)))
            continue
        linear = _Linear(x, weight, 0, (output,))
        if [reader.op_type for reader in readers[output]] == ["Add"] and output not in graph.outputs:
            (addition,) = readers[output]
            biases = [graph.tensors[name] for name in addition.input if name in graph.tensors]
            if biases and biases[0].ndim == 1:
                linear = _Linear(x, weight, biases[0], (output, addition.output[0]))
        linears.append(linear)
    return linears


def _calibrate(graph: OnnxGraph, names: list[str], samples: Sequence[Array]) -> dict[str, _Statistics]:
    session = open_session(*replace(graph, outputs=names).serialise(), threads=cores())
    shapes, moments = {}, defaultdict(list)
    for sample in samples:  # one at a time, as a large network's activations run to a gigabyte an image
        for name, values in zip(names, session.run(None, {INPUT: sample[None]})):
            tokens = values.reshape(-1, values.shape[-1]).astype(np.float64)
            shapes[name] = values.shape
            moments[name].append((tokens.mean(0), tokens.var(0)))
    return {name: _statistics(shapes[name], np.array(moments[name])) for name in names}


def _statistics(shape: tuple[int, ...], moments: Array) -> _Statistics:
    """`moments` is (n_samples, 2, n_channels): each sample's mean and variance."""
    means, variances, count = moments[:, 0], moments[:, 1], len(moments) * math.prod(shape[:-1])
    variance = (variances.mean(0) + means.var(0)) * count / max(1, count - 1)
    spread = np.sqrt(variance).astype(np.float32) + 1e-6
    # The floor keeps a channel that the samples leave quiet from being blown up for an image that does not.
    floor = np.quantile(spread, 0.5, method="lower") / 4
    # The square root shares a channel's range equally between the input and the weights, as SmoothQuant does.
    return _Statistics(shape, means.mean(0).astype(np.float32), np.sqrt(np.maximum(spread, floor)))


def _round(graph: OnnxGraph, x: str, maker: NodeProto | None, statistics: _Statistics) -> _Rounded:
    """`maker` is the node whose output `x` is."""
    add = graph.add
    tokens = add("Reshape", _evened(graph, x, maker, statistics), [statistics.tokens, -1])
    if maker and maker.op_type in EVEN_TOKENS:
        rounded = _Rounded(*(names := [f"{tokens}.{each}" for each in ("levels", "step", "zero_point")]))
        graph.nodes.append(helper.make_node("DynamicQuantizeLinear", [tokens], names))
        return rounded
    peaks = add("ReduceMax", add("Abs", tokens), [1], keepdims=0)
    steps = add("Add", add("Div", peaks, np.float32(ZERO_POINT - 1)), TINY)
    levels = add("QuantizeLinear", tokens, steps, np.full(statistics.tokens, ZERO_POINT, np.uint8), axis=0)
    return _Rounded(levels, np.array(1, np.float32), np.array(ZERO_POINT, np.uint8), add("Unsqueeze", steps, [1]))


def _evened(graph: OnnxGraph, x: str, maker: NodeProto | None, statistics: _Statistics) -> str:
    """A layer norm can centre and even its channels at no cost, with another gain and bias."""
    mean, evening = statistics.mean, statistics.evening
    if maker and maker.op_type == "LayerNormalization":
        constants = [graph.tensors[name] for name in maker.input[1:] if name in graph.tensors]
        if [each.shape for each in constants] == [mean.shape] * 2:
            gain, bias = constants
            return graph.add(maker.op_type, maker.input[0], gain / evening, (bias - mean) / evening, **_options(maker))
    return graph.add("Mul", graph.add("Sub", x, mean), 1 / evening)


def _multiply(graph: OnnxGraph, x: _Rounded, linear: _Linear, statistics: _Statistics) -> None:
    add = graph.add
    weight, bias = linear.weight * statistics.evening[:, None], statistics.mean @ linear.weight + linear.bias
    scale = np.maximum(np.abs(weight).max(0), TINY) / WEIGHT_LEVELS
    factors = x.levels, np.round(weight / scale).astype(np.int8), x.step, scale, x.zero_point
    if x.steps_of_tokens:
        result = add("Add", add("Mul", add("MatMulIntegerToFloat", *factors, domain=CONTRIB), x.steps_of_tokens), bias)
    else:
        result = add("MatMulIntegerToFloat", *factors, "", bias, domain=CONTRIB)
    add("Reshape", result, [*statistics.shape[:-1], -1], output=linear.outputs[-1])


def _options(node: NodeProto) -> dict[str, Any]:
    return {each.name: helper.get_attribute_value(each) for each in node.attribute}
