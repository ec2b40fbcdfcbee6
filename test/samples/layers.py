"""Sets a function of `ruda.lib.dnn` against PyTorch's, which works in f64 on the same rounded inputs."""

import numpy as np
import pytest

import ruda
from ruda.lib import dnn

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

TOLERANCES = {torch.float16: 2**-9, torch.bfloat16: 2**-6, torch.float32: 2e-5, torch.float64: 1e-12}
f16, bf16, f32, f64 = TOLERANCES


def where():
    return "cuda" if ruda.ComputeClient().capabilities.device.startswith(("cuda", "hip")) else "cpu"


def random(*shape, dtype=f32, scale=1.0, seed=0):
    numbers = np.random.default_rng([seed, *shape]).standard_normal(shape) * scale
    return torch.tensor(numbers).to(where(), dtype)


def integers(high, *shape, low=0):
    return torch.tensor(np.random.default_rng(shape).integers(low, high, shape), device=where())


def exact(value):
    if not torch.is_tensor(value):
        return value
    copy = value.detach().to("cpu", f64 if value.is_floating_point() else None, copy=True)
    return copy.requires_grad_(value.requires_grad)


def close(found, expected, slack=1):
    """An element may be off by a share of its own size and of the typical one's."""
    tolerance, finite = TOLERANCES[found.dtype] * slack, expected.detach()[expected.isfinite()]
    typical = float(finite.square().mean().sqrt()) if finite.numel() else 0
    least = torch.finfo(found.dtype).tiny * TOLERANCES[found.dtype]
    torch.testing.assert_close(exact(found), expected, rtol=tolerance, atol=tolerance * typical + least, equal_nan=True)


def agree(name, *arguments, reference=None, slack=1, **options):
    """The result, and the gradient of each argument that requires one."""
    given = [*arguments, *options.values()]
    copies = [exact(value) for value in given]
    reference = reference or getattr(torch.nn.functional, name)
    expected = reference(*copies[: len(arguments)], **dict(zip(options, copies[len(arguments) :], strict=True)))
    found = getattr(dnn, name)(*arguments, **options)
    assert found.dtype == next(one.dtype for one in arguments if torch.is_tensor(one) and one.is_floating_point())
    close(found, expected, slack)
    if expected.requires_grad:
        grad = random(*found.shape, dtype=found.dtype, seed=99)
        leaves = [[one for one in side if getattr(one, "requires_grad", False)] for side in (given, copies)]
        ours, theirs = (
            torch.autograd.grad(found, leaves[0], grad),
            torch.autograd.grad(expected, leaves[1], exact(grad)),
        )
        for pair in zip(ours, theirs, strict=True):
            close(*pair, slack)
    return found


def needs_infinities():
    if not ruda.ComputeClient().capabilities.ieee_floats:
        pytest.skip("this device promises neither infinities nor NaN")
