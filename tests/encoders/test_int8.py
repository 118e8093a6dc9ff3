from collections import Counter

import numpy as np
import pytest
import transformers
from onnx import TensorProto, helper

from radvqa.encoders.builders import build_image_graph
from radvqa.encoders.export import export_image_graph
from radvqa.encoders.graph import OnnxGraph
from radvqa.encoders.int8 import quantised
from radvqa.encoders.runtime import INPUT, open_session
from tests.encoders.test_builders import TOWER, pixels, save

RANDOM = np.random.default_rng(0)
WEIGHT, BIAS = RANDOM.standard_normal((32, 24), np.float32), RANDOM.standard_normal(24, np.float32)
LAYERS = {
    "product and sum": lambda graph: graph.add("Add", BIAS, graph.add("MatMul", INPUT, WEIGHT)),
    "gemm": lambda graph: graph.add("Gemm", INPUT, WEIGHT.T, BIAS, transB=1),
}


def linear(kind, tokens):
    graph = OnnxGraph.taking(np.float32, [tokens, 32] if kind == "gemm" else [1, tokens, 32])
    graph.outputs.append(LAYERS[kind](graph))
    return graph


def operators(graph):
    return Counter(node.op_type for node in graph.nodes)


def run(graph, values):
    return open_session(*graph.serialise(), threads=1).run(None, {INPUT: values})[0]


def test_the_arithmetic_is_as_stated():
    samples = RANDOM.normal(5, np.geomspace(0.01, 100, 32), (4, 50, 32)).astype(np.float32)
    tokens = samples.reshape(-1, 32)
    mean, spread = tokens.mean(0), tokens.std(0, ddof=1) + 1e-6
    evening = np.sqrt(np.maximum(spread, np.sort(spread)[15] / 4))
    x, weight = (samples[0] - mean) / evening, WEIGHT * evening[:, None]
    step, scale = np.abs(x).max(1, keepdims=True) / 127, np.abs(weight).max(0) / 63
    expected = np.round(x / step) @ np.round(weight / scale) * scale * step + mean @ WEIGHT + BIAS
    result = run(quantised(linear("product and sum", 50), samples), samples[:1])[0]
    assert np.allclose(result, expected, atol=1e-3)
    assert not np.allclose(result, samples[0] @ WEIGHT + BIAS, atol=0.1)


@pytest.mark.parametrize("has_bias", [True, False])
def test_normalised_tokens_share_a_scale_however_unlike_they_were(has_bias):
    graph = OnnxGraph.taking(np.float32, [1, 50, 32])
    gain, shift = np.geomspace(0.1, 10, 32, dtype=np.float32), np.linspace(-20, 20, 32, dtype=np.float32)
    normalised = graph.add("LayerNormalization", INPUT, gain, *[shift] * has_bias, epsilon=1.0)
    graph.outputs += [graph.add("Add", graph.add("MatMul", normalised, WEIGHT), BIAS), normalised]
    samples = np.random.default_rng(1).normal(0, np.geomspace(1, 1000, 50)[:, None], (4, 50, 32)).astype(np.float32)
    result = quantised(graph, samples)
    assert (operators(result)["DynamicQuantizeLinear"], operators(result)["Sub"]) == (1, 0 if has_bias else 1)
    (rounded, kept), (exact, original) = (
        open_session(*each.serialise(), threads=1).run(None, {INPUT: samples[:1]}) for each in (result, graph)
    )
    assert np.abs(rounded - exact).max() < 0.1 * exact.std(1).mean()
    assert np.array_equal(kept, original)


def test_pruning_keeps_what_only_a_branch_reads():
    graph = OnnxGraph.taking(np.float32, [3])
    negated, _ = graph.add("Neg", INPUT), graph.add("Abs", INPUT)
    output = helper.make_tensor_value_info("chosen", TensorProto.FLOAT, [3])
    branch = helper.make_graph([helper.make_node("Identity", [negated], ["chosen"])], "branch", [], [output])
    graph.outputs.append(graph.add("If", True, then_branch=branch, else_branch=branch))
    assert operators(graph.pruned()) == {"Neg": 1, "If": 1}
    assert run(graph.pruned(), np.ones(3, np.float32)).tolist() == [-1] * 3


def test_a_gemm_is_quantised_unless_it_sees_few_tokens():
    samples = RANDOM.standard_normal((64, 32), np.float32)
    graph = quantised(linear("gemm", 1), samples)
    assert operators(graph)["MatMulIntegerToFloat"] == 1
    assert np.allclose(run(graph, samples[:1]), samples[0] @ WEIGHT + BIAS, atol=0.3)
    assert operators(quantised(linear("gemm", 1), samples[:63])) == {"Gemm": 1}


@pytest.mark.parametrize("make", [build_image_graph, export_image_graph])
def test_every_linear_layer_is_quantised_and_query_key_and_value_share_a_rounding(make, tmp_path):
    graph = make(save(transformers.Dinov2Model(transformers.Dinov2Config(**TOWER)), tmp_path), 64)
    result = quantised(graph, pixels(64))
    count = operators(result)
    assert (count["MatMulIntegerToFloat"], count["QuantizeLinear"] + count["DynamicQuantizeLinear"]) == (4 * 6, 4 * 4)
    assert np.corrcoef(run(result, pixels(64)), run(graph, pixels(64)))[0, 1] > 0.999


def test_a_built_graph_normalises_no_more_often_in_int8(tmp_path):
    graph = build_image_graph(save(transformers.Dinov2Model(transformers.Dinov2Config(**TOWER)), tmp_path), 64)
    assert operators(quantised(graph, pixels(64)))["LayerNormalization"] == operators(graph)["LayerNormalization"]
