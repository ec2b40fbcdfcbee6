"""Arrays for the tests of convolution and pooling, and the comparison of both with PyTorch."""

import importlib
import os

import numpy as np
import pytest

from ruda.lib import dnn

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

f16, bf16, f32, f64 = torch.float16, torch.bfloat16, torch.float32, torch.float64


def seeds(count):
    return range(*map(int, os.environ.get("RUDA_SEEDS", f"0:{count}").split(":")))


def whole(shape, dtype=f32, layout="first", place="cpu", most=2):
    """Small whole numbers, whose sums are exact in any order. A view lies among NaNs."""
    values = torch.tensor(np.random.default_rng(shape).integers(-most, most + 1, shape), device=place).to(dtype)
    if layout.startswith("last"):
        channel = len(shape) - 3
        values = values.movedim(channel, -1).contiguous().movedim(-1, channel)
    if layout.endswith("view"):
        around = torch.full([2 * length + 1 for length in shape], torch.nan, dtype=dtype, device=place)
        around = around.movedim(channel, -1).contiguous().movedim(-1, channel) if layout != "view" else around
        values = around[(slice(1, None, 2),) * len(shape)].copy_(values)
    return values


def assert_like_torch(name, tensors, backward=True, rounds=False, **options):
    """Results and gradients equal those in f64, rounded once. With `rounds`, there are quotients on the way."""
    exact = [one.detach().cpu().double().requires_grad_() for one in tensors]
    tensors = [one.detach().requires_grad_(backward) for one in tensors]
    found, wanted = getattr(dnn, name)(*tensors, **options), getattr(torch.nn.functional, name)(*exact, **options)
    if isinstance(wanted, tuple):
        assert torch.equal(found[1].cpu(), wanted[1])
        found, wanted = found[0], wanted[0]
    pairs = [(found, wanted)]
    if backward:
        grad = whole(found.shape, found.dtype, place=found.device)
        ours, theirs = (
            torch.autograd.grad(found, tensors, grad),
            torch.autograd.grad(wanted, exact, grad.cpu().double()),
        )
        pairs += zip(ours, theirs, strict=True)
    for got, want in pairs:
        limits = {} if rounds else {"rtol": 0, "atol": 0}
        torch.testing.assert_close(got.cpu(), want.to(tensors[0].dtype), equal_nan=True, **limits)
    return found


def onnx_cases(module, operator):
    """The name, attributes, inputs and outputs of each of an operator's cases."""
    onnx, cases = pytest.importorskip("onnx"), importlib.import_module("onnx.backend.test.case.node")
    importlib.import_module(f"{cases.__name__}.{module}")
    for case in cases._NodeTestCases:
        if len(nodes := case.model.graph.node) == 1 and nodes[0].op_type == operator:
            attributes = {one.name: onnx.helper.get_attribute_value(one) for one in nodes[0].attribute}
            yield case.name, attributes, *case.data_sets[0]


def onnx_pads(attributes, lengths):
    """Before and after each axis."""
    rank, mode = len(lengths), attributes.get("auto_pad", b"")
    if not mode.startswith(b"SAME"):
        pads = attributes.get("pads", [0] * 2 * rank)
        return list(zip(pads[:rank], pads[rank:], strict=True))
    sides = zip(lengths, attributes["kernel_shape"], attributes.get("strides", [1] * rank), strict=True)
    totals = [max((length - 1) // stride * stride + size - length, 0) for length, size, stride in sides]
    return [(total // 2, total - total // 2)[:: 1 if mode == b"SAME_UPPER" else -1] for total in totals]
