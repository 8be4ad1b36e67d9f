"""Gives PyTorch's linear layers the faster of its two libraries on this CPU.

It uses MKL for float32 by default, which on some AMD processors has half the rate of oneDNN.
"""

import contextlib
import timeit
from collections.abc import Callable
from typing import Any
from unittest import mock

import torch
import torch.nn.functional as F
from torch import Tensor

Linear = Callable[..., Tensor]


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


class _OneDnnLinear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x, weight)
        return _onednn(x, weight, bias)

    @staticmethod
    def backward(ctx: Any, errors: Tensor) -> tuple[Tensor | None, ...]:
        (x, weight), needed = ctx.saved_tensors, ctx.needs_input_grad
        flat = errors.flatten(0, -2)
        return (
            _onednn(errors, weight.T) if needed[0] else None,
            _onednn(flat.T, x.flatten(0, -2).T),
            flat.sum(0) if needed[2] else None,
        )


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return _OneDnnLinear.apply(x, weight, bias)


LINEARS: dict[str, Linear] = {"default": F.linear, "onednn": onednn_linear}


def fastest(shape: tuple[int, int, int], device: str) -> str:
    """Returns the name in `LINEARS` that does a layer's three products of this shape soonest."""
    if device != "cpu" or not torch.backends.mkldnn.is_available():
        return "default"
    rows, inputs, outputs = shape
    x, weight = (torch.randn(size, inputs, requires_grad=True) for size in (rows, outputs))
    errors = torch.randn(rows, outputs)

    def seconds(name: str) -> float:
        return min(timeit.repeat(lambda: LINEARS[name](x, weight).backward(errors), number=1))

    return min(LINEARS, key=seconds)


def using(name: str) -> contextlib.AbstractContextManager[object]:
    return mock.patch.object(F, "linear", LINEARS[name])
