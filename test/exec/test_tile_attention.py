"""Attention, which has two products, reductions, masks and carried rows in one loop."""

import numpy as np
import pytest
from samples.tiles import exact, floats

import ruda
from ruda import tile


def everything(row, key):
    return True


def causal(row, key):
    return key <= row


def sliding(row, key):
    return (key <= row) & (row - key < 70) | (key == 0)


def attend(q, k, v, out, sums, scale, step: ruda.Const, sees):
    (head, row, _), (_, m, d) = out.origin, out.shape
    # Two heads of queries share each head of keys and values.
    queries, keys, values = tile.load(q[head], (row, 0), (m, d)), k[head // 2], v[head // 2]
    top, total, acc = tile.full((m, 1), -np.inf, ruda.f32), tile.zeros((m, 1), ruda.f32), tile.zeros((m, d), ruda.f32)
    for at in range(0, len(keys) if sees is everything else min(row + m, len(keys)), step):
        scores = queries @ tile.load(keys, (at, 0), (step, d)).T * scale
        places = at + tile.arange(step)
        scores = np.where((places < len(keys)) & sees(row + tile.arange(m)[:, None], places), scores, -np.inf)
        new_top = np.maximum(top, scores.max(axis=1, keepdims=True))
        weights, decay = np.exp(scores - new_top), np.exp(top - new_top)
        total = total * decay + weights.sum(axis=1, keepdims=True)
        acc = acc * decay + weights.astype(v.dtype) @ tile.load(values, (at, 0), (step, d))
        top = new_top
    out.store(acc / total)
    sums.store((top + np.log(total))[:, 0])


@pytest.mark.parametrize(
    ("dtype", "rows", "step", "depth", "sees", "fast_math"),
    [
        (ruda.f16, 128, 128, 128, everything, True),
        (ruda.bf16, 128, 128, 128, causal, True),
        (ruda.f16, 128, 64, 64, causal, False),
        (ruda.bf16, 64, 128, 64, everything, False),
        (ruda.f16, 192, 96, 64, causal, True),
        (ruda.f16, 64, 64, 256, sliding, True),
        (ruda.bf16, 16, 32, 80, sliding, False),
        (ruda.f16, 1, 50, 24, everything, True),
        (ruda.f32, 32, 32, 32, causal, False),
    ],
)
def test_attention(dtype, rows, step, depth, sees, fast_math):
    kernel, scale = ruda.kernel(fast_math=fast_math)(attend), depth**-0.5
    for heads, m, n in [(2, 2 * rows + 8, 3 * step + 5), (4, rows, step), (2, 4, 2)]:
        q, (k, v) = floats(heads, m, depth, dtype=dtype), floats(2, heads // 2, n, depth, dtype=dtype)
        out, sums = np.zeros_like(q), np.zeros((heads, m), np.float32)
        kernel(q, k, v, ruda.partition(out, (1, rows, depth)), ruda.partition(sums, (1, rows)), scale, step, sees)
        k, v = exact(k).repeat(2, axis=0), exact(v).repeat(2, axis=0)
        weights = np.exp(exact(q) @ k.transpose(0, 2, 1) * scale) * sees(np.arange(m)[:, None], np.arange(n))
        error = {ruda.f16: 3e-3, ruda.bf16: 2.5e-2, ruda.f32: 1e-5}[dtype]
        np.testing.assert_allclose(exact(out), weights / weights.sum(axis=2, keepdims=True) @ v, 0, error)
        np.testing.assert_allclose(sums, np.log(weights.sum(axis=2)), 0, 1e-4)
