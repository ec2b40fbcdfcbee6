"""A language model's loss and its gradient in one kernel, which overwrites the bf16 logits and stores nothing else.

It teaches pieces with an axis of run-time length, a softmax that runs along it, `tile.gather` and a narrow type.
"""

import argparse

import numpy as np

import ruda
from ruda import Piece, ReadOnly, bf16, f32, i32, tile

ROWS, STEP = 4, 512


@ruda.kernel
def cross_entropy(logits: Piece[bf16, 2], labels: ReadOnly[i32, 1], losses: Piece[f32, 1]) -> None:
    rows, words = logits.shape
    label = tile.load(labels, losses.origin, rows)
    right = tile.gather(logits, (tile.arange(rows), label))

    def chunk(at: int) -> np.ndarray:
        return tile.load(logits, (0, at), (rows, STEP), fill=-1e30).astype(f32)

    top, total = -np.inf, 0.0
    for at in range(0, words, STEP):
        x = chunk(at)
        new_top = np.maximum(top, x.max(axis=1, keepdims=True))
        top, total = new_top, total * np.exp(top - new_top) + np.exp(x - new_top).sum(axis=1, keepdims=True)
    log_total = top + np.log(total)
    losses.store(log_total.ravel() - right)
    for at in range(0, words, STEP):
        tile.store(logits, (0, at), np.exp(chunk(at) - log_total) - (at + tile.arange(STEP) == label[:, None]))


def main(size: int, words: int) -> None:
    rng = np.random.default_rng(0)
    logits, labels = rng.normal(0, 3, (size, words)).astype(bf16), rng.integers(words, size=size, dtype=np.int32)
    chances = np.exp(logits.astype(np.float64))
    chances /= chances.sum(axis=1, keepdims=True)

    losses = np.empty(size, np.float32)
    cross_entropy(ruda.partition(logits, (ROWS, None)), labels, ruda.partition(losses, ROWS))
    np.testing.assert_allclose(losses, -np.log(chances[range(size), labels]), atol=1e-4)
    chances[range(size), labels] -= 1
    np.testing.assert_allclose(logits.astype(np.float64), chances, rtol=2**-7, atol=1e-6)
    print(f"the mean loss is {losses.mean():.4f}; it and the gradient are NumPy's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=512, help="tokens")
    parser.add_argument("--words", type=int, default=32_000, help="the size of the vocabulary")
    main(**vars(parser.parse_args()))
