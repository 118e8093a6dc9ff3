"""Rewrites a network's linear layers so that its ONNX export multiplies in 8-bit integers.

Vision transformers have a few huge channels and a few huge tokens, and one scale per tensor
rounds everything else away. So each channel is centred and evened out with fixed statistics,
and each token gets its own scale at run time. No user's image takes part in the conversion,
and an image's features never depend on its neighbours in a batch.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

# Seven bits: x86 CPUs without VNNI saturate on eight, and one graph should serve every machine.
WEIGHT_LEVELS = 63
ZERO_POINT = 128


class _IntegerProduct(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: Tensor, step: Tensor, zero: Tensor, weight: Tensor, scale: Tensor) -> Tensor:
        return (x / step[:, None]).round() @ weight.float() * scale

    @staticmethod
    def symbolic(graph: Any, x: Any, step: Any, zero: Any, weight: Any, scale: Any) -> Any:
        rounded = graph.op("QuantizeLinear", x, step, zero, axis_i=0)
        one = graph.op("Constant", value_t=torch.tensor(1.0))
        offset = graph.op("Constant", value_t=torch.tensor(ZERO_POINT, dtype=torch.uint8))
        product = graph.op("com.microsoft::MatMulIntegerToFloat", rounded, weight, one, scale, offset)
        return product.setType(x.type().with_sizes([x.type().varyingSizes()[0], weight.type().sizes()[1]]))


class Int8Linear(nn.Module):
    """Stands in for `linear`, whose inputs have about this `mean` and `spread` per channel."""

    def __init__(self, linear: nn.Linear, mean: Tensor, spread: Tensor) -> None:
        super().__init__()
        # Taken from the inputs alone, so that query, key and value share one rounding.
        evening = spread.clamp_min(spread.median() / 4).pow(0.5)
        weight = (linear.weight * evening).T
        scale = weight.abs().amax(0).clamp_min(1e-12) / WEIGHT_LEVELS
        bias = linear.weight @ mean + (0 if linear.bias is None else linear.bias)
        self.mean, self.gain = nn.Buffer(mean), nn.Buffer(1 / evening)
        self.weight = nn.Buffer((weight / scale).round().to(torch.int8).contiguous())
        self.scale, self.bias = nn.Buffer(scale), nn.Buffer(bias)

    def forward(self, x: Tensor) -> Tensor:
        tokens = (x.reshape(-1, x.shape[-1]) - self.mean) * self.gain
        step = tokens.abs().amax(1) / (ZERO_POINT - 1) + 1e-12
        zero = torch.full_like(step, ZERO_POINT, dtype=torch.uint8)
        product = _IntegerProduct.apply(tokens, step, zero, self.weight, self.scale)
        return (product * step[:, None] + self.bias).reshape(*x.shape[:-1], -1)


@torch.no_grad()
def quantise(network: nn.Module, run_samples: Callable[[], object]) -> None:
    """Replace, in place, each linear layer that `run_samples` sends many tokens through."""
    statistics: dict[str, tuple[Tensor, Tensor]] = {}

    def record(name: str, _: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        tokens = inputs[0].flatten(0, -2)
        if len(tokens) >= 64:  # a layer that sees one vector per image costs nothing in fp32
            statistics[name] = tokens.mean(0), tokens.std(0) + 1e-6

    linears = {name: layer for name, layer in network.named_modules() if type(layer) is nn.Linear}
    hooks = [layer.register_forward_pre_hook(partial(record, name)) for name, layer in linears.items()]
    run_samples()
    for hook in hooks:
        hook.remove()
    for name, (mean, spread) in statistics.items():
        network.set_submodule(name, Int8Linear(linears.pop(name), mean, spread))
