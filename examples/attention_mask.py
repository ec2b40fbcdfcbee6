"""Flash attention under a mask of your own: a sliding window, and a few first tokens that every query sees.

It teaches products of tiles, and a rule that is passed as a function. The mask is never stored, and a tile of keys that
it hides altogether is skipped. The `dnn` library, given the mask as an array, agrees.
"""

import argparse
from collections.abc import Callable

import numpy as np

import ruda
from ruda import Piece, ReadOnly, tile
from ruda.lib import dnn

QUERIES, KEYS, DEPTH = 64, 64, 64

Rule = Callable[[np.ndarray, np.ndarray], np.ndarray]


def window_with_sinks(query: np.ndarray, key: np.ndarray) -> np.ndarray:
    return np.asarray((key <= query) & ((query - key < 48) | (key < 4)))


@ruda.kernel
def attend(q: ReadOnly, k: ReadOnly, v: ReadOnly, sees: Rule, out: Piece) -> None:
    (head, row, _), (_, m, d) = out.origin, out.shape
    queries = tile.load(q[head], (row, 0), (m, d))
    top, total, acc = -1e30, 0.0, tile.zeros((m, d), ruda.f32)
    for at in range(0, k.shape[1], KEYS):
        keys = at + tile.arange(KEYS)
        visible = sees(row + tile.arange(m)[:, None], keys) & (keys < k.shape[1])
        if not visible.any():
            continue
        scores = np.where(visible, queries @ tile.load(k[head], (at, 0), (KEYS, d)).T * d**-0.5, -np.inf)
        new_top = np.maximum(top, scores.max(axis=1, keepdims=True))
        weights, decay = np.exp(scores - new_top), np.exp(top - new_top)
        acc = acc * decay + weights.astype(v.dtype) @ tile.load(v[head], (at, 0), (KEYS, d))
        top, total = new_top, total * decay + weights.sum(axis=1, keepdims=True)
    out.store(acc / total)


def main(size: int, heads: int) -> None:
    q, k, v = np.random.default_rng(0).normal(size=(3, heads, size, DEPTH)).astype(np.float16)
    out = np.empty_like(q)
    attend(q, k, v, window_with_sinks, ruda.partition(out, (1, QUERIES, DEPTH)))

    mask = window_with_sinks(*np.ogrid[:size, :size])
    weights = np.exp(q.astype(np.float32) @ k.astype(np.float32).mT * DEPTH**-0.5) * mask
    np.testing.assert_allclose(out, weights / weights.sum(axis=2, keepdims=True) @ v, atol=3e-3)
    np.testing.assert_allclose(out, dnn.scaled_dot_product_attention(q, k, v, attn_mask=mask), atol=5e-3)
    print(f"the mask shows {mask.mean():.1%} of the scores; the result is NumPy's and the library's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=2048, help="tokens")
    parser.add_argument("--heads", type=int, default=4)
    main(**vars(parser.parse_args()))
