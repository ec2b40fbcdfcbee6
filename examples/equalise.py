"""Bring out a hazy picture by equalising its histogram. The left half of the result is left as it was.

It teaches atomics in shared memory, and tiles among threads: a block hands its threads' numbers to a tile operation,
here a running total, in place of a scan written by hand.
"""

import argparse

import numpy as np
from PIL import Image

import ruda
from ruda import ReadOnly, Tensor, i32, tile, u8

GREYS = 256


@ruda.kernel
def count(pixels: ReadOnly[u8, 1], counts: Tensor[i32, 1]) -> None:
    """Each block counts in its own memory first, so that few threads compete for a bin."""
    bins, t = ruda.shared(GREYS, i32), ruda.thread_idx.x
    bins[t] = 0
    ruda.barrier()
    for grey in pixels[ruda.global_idx.x :: ruda.grid_dim.x * GREYS]:
        ruda.atomic.add(bins, grey, 1)
    ruda.barrier()
    ruda.atomic.add(counts, t, bins[t])


@ruda.kernel
def spread(counts: ReadOnly[i32, 1], curve: Tensor[u8, 1]) -> None:
    """A grey's new value is the share of the pixels that are no brighter."""
    t = ruda.thread_idx.x
    bins = tile.from_threads(counts[t])
    curve[t] = tile.to_threads(bins.cumsum()) * (GREYS - 1) // bins.sum()


@ruda.kernel
def look_up(curve: ReadOnly[u8, 1], pixels: Tensor[u8, 1]) -> None:
    i = ruda.position()
    pixels[i] = curve[pixels[i]]


def hazy_hills(height: int, width: int) -> np.ndarray:
    rng, (y, x) = np.random.default_rng(3), np.mgrid[:height, :width] / height
    light = 165 - 12 * y + 14 * np.exp(-(np.hypot(x - 1.15, y - 0.2) ** 2) * 30)
    for ridge in range(6):
        top = 0.3 + 0.115 * ridge + sum(np.sin(1.9**k * 3 * x + 7 * rng.random()) / 2.1**k for k in range(7)) / 18
        light = np.where(y > top, 150 - 8 * ridge + 40 * np.minimum(y - top, 0.25), light)
    return np.asarray(light + rng.random(light.shape), np.uint8)


def main(size: int, out: str) -> None:
    client, picture = ruda.ComputeClient(), hazy_hills(size * 5 // 8, size)
    pixels, counts, curve = client.array(picture.ravel()), client.zeros(GREYS, i32), client.empty(GREYS, u8)
    count[ruda.cdiv(len(pixels), 64 * GREYS), GREYS](pixels, counts)
    spread[1, GREYS](counts, curve)
    look_up.over(len(pixels))(curve, pixels)

    result = pixels.numpy().reshape(picture.shape)
    np.testing.assert_array_equal(result, (np.bincount(picture.ravel()).cumsum() * 255 // picture.size)[picture])
    Image.fromarray(np.hstack([picture[:, : size // 2], result[:, size // 2 :]])).save(out)
    print(f"wrote {out}; greys from {picture.min()} to {picture.max()} now reach from {result.min()} to {result.max()}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1280, help="the picture's width")
    parser.add_argument("--out", default="equalise.png")
    main(**vars(parser.parse_args()))
