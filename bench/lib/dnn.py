"""`ruda.lib.dnn` on an NVIDIA GPU: attention beside cuDNN, and the rest beside a copy of as many bytes."""

import math
from functools import partial

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

from ruda.lib import dnn

from .. import gpu
from ..harness import Benchmark
from .timing import check, race

hardware = gpu.hardware

DEVICE, ELEMENTS, TOLERANCE = "cuda", 1 << 27, 2**-6


def _random(*shape, dtype=torch.bfloat16):
    return torch.randn(shape, device=DEVICE, dtype=dtype)


def _beside_a_copy(ours, moved, theirs=None):
    source = _random(moved // 4)
    # In a graph, the driver's own copy is a fifth slower at some lengths, which would flatter us.
    copy = partial(torch.neg, source, out=torch.empty_like(source))
    return race(ours, copy, {"PyTorch": theirs} if theirs else None, bytes_moved=moved)


def _check_heads(found, q, k, v, mask=None, causal=False):
    """The first and the last of each sequence, in f32."""
    mask = mask.float() if mask is not None and mask.is_floating_point() else mask
    for head in 0, -1:
        sides = (tensor[:, head].float() for tensor in (q, k, v))
        with sdpa_kernel(SDPBackend.MATH):
            expected = functional.scaled_dot_product_attention(
                *sides, None if mask is None else mask[:, head], is_causal=causal
            )
        typical = expected.square().mean(-1, keepdim=True).sqrt()
        check(found[:, head] / typical, expected / typical, 2 * TOLERANCE)


def attention(size, causal=False, groups=32, mask=None, batch=4, length=4096, keys=4096, heads=32):
    q, k, v = _random(batch, heads, length, size), *(_random(batch, groups, keys, size) for _ in range(2))
    if mask == "padding":
        mask = torch.arange(keys, device=DEVICE) < torch.randint(keys // 2, keys, (batch, 1, 1, 1), device=DEVICE)
    elif mask:
        mask = _random(1, 1, length, keys) > -1 if mask == "bool" else _random(1, 1, length, keys)
    arguments, options = (q, k, v, mask), {"is_causal": causal, "enable_gqa": groups < heads}

    def cudnn():
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return functional.scaled_dot_product_attention(*arguments, **options)

    ours = partial(dnn.scaled_dot_product_attention, *arguments, **options)
    _check_heads(ours(), *arguments, causal)
    if length == 1:
        return race(ours, cudnn, bytes_moved=2 * k.nbytes)
    return race(ours, cudnn, operations=(2 if causal else 4) * q.numel() * keys)


def paged(batch, longest, page, is_ragged=False, heads=32, groups=8, size=128):
    count = batch * longest // page
    q, k, v = _random(batch, heads, size), _random(count, page, groups, size), _random(count, page, groups, size)
    table = torch.randperm(count, device=DEVICE).int().view(batch, -1)
    lengths = torch.randint(longest // 8 if is_ragged else longest, longest + 1, (batch,), device=DEVICE).int()
    ours = partial(dnn.paged_attention, q, k, v, table, lengths)
    seen = torch.arange(longest, device=DEVICE) < lengths.view(-1, 1, 1, 1)
    whole = (cache[table].flatten(1, 2).transpose(1, 2) for cache in (k, v))
    _check_heads(ours()[:, :, None], q[:, :, None], *whole, seen)
    return _beside_a_copy(ours, int(lengths.sum()) * groups * size * 4)


def rows(name, width, dtype=torch.bfloat16, dim=-1):
    x = _random(*((ELEMENTS // width, width) if dim == -1 else (ELEMENTS // width // 1024, width, 1024)), dtype=dtype)
    parameters = [_random(width, dtype=dtype) for _ in range({"layer_norm": 2, "rms_norm": 1}.get(name, 0))]
    options = ((width,),) if parameters else (dim,) if "softmax" in name else ()
    ours, theirs = (partial(getattr(module, name), x, *options, *parameters) for module in (dnn, functional))
    expected = getattr(functional, name)(x[-64:].float(), *options, *(one.float() for one in parameters))
    check(ours()[-64:], expected, TOLERANCE)
    return _beside_a_copy(ours, 2 * x.nbytes, theirs)


def norm_backward(name, width):
    grad, x = (_random(ELEMENTS // 2 // width, width) for _ in range(2))
    parameters = [_random(width) for _ in range(2 if name == "layer_norm" else 1)]
    ours = partial(getattr(dnn, f"{name}_backward"), grad, x, (width,), *parameters, eps=1e-5)
    leaves = [one.float().requires_grad_() for one in (x, *parameters)]
    y = getattr(functional, name)(leaves[0], (width,), *leaves[1:], eps=1e-5)
    for found, expected in zip(ours(), torch.autograd.grad(y, leaves, grad.float()), strict=True):
        check(found, expected, TOLERANCE)
    return _beside_a_copy(ours, 3 * x.nbytes)


def cross_entropy(classes, is_backward):
    x = _random(math.ceil(ELEMENTS / classes), classes)
    labels, wide = torch.randint(classes, (len(x),), device=DEVICE), x.float().requires_grad_()
    loss = functional.cross_entropy(wide, labels)
    if not is_backward:
        check(dnn.cross_entropy(x, labels), loss, TOLERANCE)
        ours, theirs = (partial(module.cross_entropy, x, labels) for module in (dnn, functional))
        return _beside_a_copy(ours, x.nbytes, theirs)
    ours = partial(dnn.cross_entropy_backward, torch.ones((), device=DEVICE), x, labels)
    check(ours()[-64:], torch.autograd.grad(loss, wide)[0][-64:], TOLERANCE)
    return _beside_a_copy(ours, 2 * x.nbytes)


def rotary(interleaved, batch=8, tokens=4096):
    x, angles = _random(batch, tokens, 32, 128).transpose(1, 2), _random(tokens, 64, dtype=torch.float32)
    tables = angles.cos(), angles.sin(), torch.arange(tokens, device=DEVICE).repeat(batch, 1)
    ours = partial(dnn.rotary_embedding, x, *tables, interleaved=interleaved)
    a, b = (x[-1, ..., ::2], x[-1, ..., 1::2]) if interleaved else x[-1].chunk(2, -1)
    turned = a * tables[0] - b * tables[1], a * tables[1] + b * tables[0]
    check(ours()[-1], torch.stack(turned, -1 if interleaved else -2).flatten(-2), TOLERANCE)
    return _beside_a_copy(ours, 2 * x.nbytes)


def embedding(width=4096):
    table, indexes = _random(128256, width), torch.randint(128256, (ELEMENTS // width,), device=DEVICE)
    ours, theirs = (partial(module.embedding, indexes, table) for module in (dnn, functional))
    check(ours(), theirs())
    return _beside_a_copy(ours, 4 * ELEMENTS, theirs)


def _rows():
    for size in 64, 128:
        yield f"attention-{size}-full", "cuDNN", partial(attention, size), 0.9
        yield f"attention-{size}-causal", "cuDNN", partial(attention, size, causal=True), 0.9
        yield f"attention-{size}-grouped", "cuDNN", partial(attention, size, causal=True, groups=8), 0.9
    yield "attention-256-causal", "cuDNN", partial(attention, 256, causal=True, batch=2), None
    for mask in "padding", "bool", "additive":
        yield f"attention-128-{mask}", "cuDNN", partial(attention, 128, mask=mask), None
    for batch, keys in (1, 65536), (32, 4096):
        yield (
            f"decode-{batch}x{keys}",
            "cuDNN",
            partial(attention, 128, groups=8, batch=batch, length=1, keys=keys),
            None,
        )
    for batch, longest, page in (64, 4096, 16), (64, 4096, 256), (1, 131072, 16):
        yield f"paged-{batch}x{longest}-by-{page}", "a copy", partial(paged, batch, longest, page, batch > 1), None
    for name in "softmax", "layer_norm", "rms_norm":
        for width in 768, 4096, 5000, 16384:
            yield f"{name}-{width}", "a copy", partial(rows, name, width), 0.95
        yield f"{name}-4096-f32", "a copy", partial(rows, name, 4096, torch.float32), 0.95
    yield "log_softmax-4096", "a copy", partial(rows, "log_softmax", 4096), 0.95
    yield "softmax-128256", "a copy", partial(rows, "softmax", 128256), None
    yield "softmax-256-middle", "a copy", partial(rows, "softmax", 256, dim=1), None
    for name in "layer_norm", "rms_norm":
        yield f"{name}-backward", "a copy", partial(norm_backward, name, 4096), None
    for classes in 32000, 50257, 128256:
        yield f"cross_entropy-{classes}", "a copy", partial(cross_entropy, classes, False), None
        yield f"cross_entropy-{classes}-back", "a copy", partial(cross_entropy, classes, True), None
    for name in "relu", "gelu", "silu":
        yield name, "a copy", partial(rows, name, 4096), None
    yield "rotary-halves", "a copy", partial(rotary, False), None
    yield "rotary-interleaved", "a copy", partial(rotary, True), None
    yield "embedding", "a copy", embedding, None


BENCHMARKS = [Benchmark(*row) for row in _rows()]
