"""The tile programs that the GPU benchmarks run. `triton_kernels.py` has Triton's."""

import math

import numpy as np

import ruda
from ruda import tile

WIDE, MIDDLING, SQUARE, QUERIES = (128, 256), (128, 192), (128, 128), (1, 128, 128)
"""Pieces: for one accumulator, for one that each step's sums are added to, for two, and for attention."""


@ruda.kernel
def matmul(a, b, c):
    (row, col), (m, n) = c.origin, c.shape
    acc = tile.zeros((m, n), ruda.f32)
    for k in range(0, a.shape[1], 64):
        acc += tile.load(a, (row, k), (m, 64)) @ tile.load(b, (k, col), (64, n))
    c.store(acc)


@ruda.kernel
def matmul_f8(a, b, c):
    (row, col), (m, n) = c.origin, c.shape
    acc = tile.zeros((m, n), ruda.f32)
    for k in range(0, a.shape[1], 128):
        acc += tile.load(a, (row, k), (m, 128)) @ tile.load(b, (k, col), (128, n))
    c.store(acc)


@ruda.kernel
def matmul_quantised(a, weights, scales, c):
    """Each column of weights has a scale for every 64 rows."""
    (row, col), (m, n) = c.origin, c.shape
    acc = tile.zeros((m, n), ruda.f32)
    for k in range(0, a.shape[1], 64):
        b = tile.load(weights, (k, col), (64, n)).astype(a.dtype) * tile.load(scales, (k // 64, col), (1, n))
        acc += tile.load(a, (row, k), (m, 64)) @ b
    c.store(acc)


def gelu(x):
    return 0.5 * x * (1 + math.erf(x * math.sqrt(0.5)))


def gelu_by_tanh(x):
    return 0.5 * x * (1 + np.tanh(math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)))


@ruda.kernel
def linear(a, b, bias, c, activation):
    (row, col), (m, n) = c.origin, c.shape
    acc = tile.zeros((m, n), ruda.f32)
    for k in range(0, a.shape[1], 64):
        acc += tile.load(a, (row, k), (m, 64)) @ tile.load(b, (k, col), (64, n))
    c.store(activation(acc + tile.load(bias, (col,), (n,))))


@ruda.kernel
def gated(x, w_gate, w_up, out):
    (row, col), (m, n) = out.origin, out.shape
    gate, up = tile.zeros((m, n), ruda.f32), tile.zeros((m, n), ruda.f32)
    for k in range(0, x.shape[1], 64):
        inputs = tile.load(x, (row, k), (m, 64))
        gate += inputs @ tile.load(w_gate, (k, col), (64, n))
        up += inputs @ tile.load(w_up, (k, col), (64, n))
    out.store(gate / (1 + np.exp(-gate)) * up)


@ruda.kernel(fast_math=True)
def attention(q, k, v, out, scale, causal: ruda.Const):
    (head, row, _), (_, m, d) = out.origin, out.shape
    queries = tile.load(q[head], (row, 0), (m, d))
    top, total, acc = tile.full((m, 1), -np.inf, ruda.f32), tile.zeros((m, 1), ruda.f32), tile.zeros((m, d), ruda.f32)
    for at in range(0, min(row + m, k.shape[1]) if causal else k.shape[1], 128):
        scores = queries @ tile.load(k[head], (at, 0), (128, d)).T * scale
        keys = at + tile.arange(128)
        visible = keys < k.shape[1]
        if causal:
            visible = visible & (keys <= row + tile.arange(m)[:, None])
        scores = np.where(visible, scores, -np.inf)
        new_top = np.maximum(top, scores.max(axis=1, keepdims=True))
        weights, decay = np.exp(scores - new_top), np.exp(top - new_top)
        total = total * decay + weights.sum(axis=1, keepdims=True)
        acc = acc * decay + weights.astype(v.dtype) @ tile.load(v[head], (at, 0), (128, d))
        top = new_top
    out.store(acc / total)


@ruda.kernel
def axpy(a, x, y, out):
    out.store(a * tile.load(x, out.origin, out.shape) + tile.load(y, out.origin, out.shape))


@ruda.kernel
def softmax(x, out):
    rows = tile.load(x, out.origin, out.shape, fill=-np.inf).astype(ruda.f32)
    e = np.exp(rows - rows.max(axis=-1, keepdims=True))
    out.store(e / e.sum(axis=-1, keepdims=True))


@ruda.kernel
def rms_norm(x, weight, out, eps):
    rows = tile.load(x, out.origin, out.shape).astype(ruda.f32)
    scale = 1 / np.sqrt((rows * rows).mean(axis=-1, keepdims=True) + eps)
    out.store(rows * scale * tile.load(weight, (0,), out.shape[1:]))


def fast(kernel):
    """The same kernel under `fast_math`."""
    return ruda.kernel(fast_math=True)(kernel.__wrapped__)


def fresh_matmul(offset):
    """A constant makes it new to every cache."""

    @ruda.kernel
    def matmul(a, b, c):
        (row, col), (m, n) = c.origin, c.shape
        acc = tile.zeros((m, n), ruda.f32)
        for k in range(0, a.shape[1], 64):
            acc += tile.load(a, (row, k), (m, 64)) @ tile.load(b, (k, col), (64, n))
        c.store(acc + offset)

    return matmul
