"""Two chemicals react and spread, by Gray and Scott's equations, and grow a coral.

It is a first tile program. `ruda.partition` cuts the outputs into pieces, and the kernel is the NumPy for one piece. A
load may hang over the edge, where it reads `fill`, so neither the border nor a ragged size needs any code.
"""

import argparse

import numpy as np
from PIL import Image

import ruda
from ruda import Piece, ReadOnly, f32, tile

FEED, KILL, PIECE = 0.0545, 0.062, (16, 64)
SEEDS = (0.27, 0.16), (0.72, 0.2), (0.3, 0.44), (0.5, 0.52), (0.72, 0.47), (0.24, 0.8), (0.7, 0.78), (0.6, 0.85)


def react(u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One step, for all but the outermost cells. It takes tiles or NumPy's arrays."""
    du, dv = (a[:-2, 1:-1] + a[2:, 1:-1] + a[1:-1, :-2] + a[1:-1, 2:] - 4 * a[1:-1, 1:-1] for a in (u, v))
    u, v = u[1:-1, 1:-1], v[1:-1, 1:-1]
    return u + 0.2 * du - u * v * v + FEED * (1 - u), v + 0.1 * dv + u * v * v - (FEED + KILL) * v


@ruda.kernel
def step(u: ReadOnly[f32, 2], v: ReadOnly[f32, 2], new_u: Piece, new_v: Piece) -> None:
    (row, column), (m, n) = new_u.origin, new_u.shape
    halo = (row - 1, column - 1), (m + 2, n + 2)
    next_u, next_v = react(tile.load(u, *halo, fill=1), tile.load(v, *halo))
    new_u.store(next_u)
    new_v.store(next_v)


def main(size: int, steps: int, out: str) -> None:
    client, shape = ruda.ComputeClient(), (size * 5 // 8, size)
    u, v = np.ones(shape, np.float32), np.zeros(shape, np.float32)
    for y, x in (np.array(SEEDS) * shape).astype(int):
        v[y : y + 6, x : x + 9] = 0.5
    old, new = ([client.array(u), client.array(v)] for _ in range(2))
    for done in range(steps):
        step(*old, *(ruda.partition(chemical, PIECE) for chemical in new))
        old, new = new, old
        if done < 10:
            u, v = react(np.pad(u, 1, constant_values=1), np.pad(v, 1))
            np.testing.assert_allclose([chemical.numpy() for chemical in old], [u, v], atol=1e-5)

    v = old[1].numpy()
    lit = v + 0.9 * (v - np.roll(v, (1, 1), (0, 1)))
    ramps = (6, 16, 235, 255), (30, 84, 96, 226), (52, 104, 88, 184)
    picture = np.dstack([np.interp(lit, (0, 0.12, 0.27, 0.44), ramp) for ramp in ramps])
    Image.fromarray(picture.astype(np.uint8)).save(out)
    print(f"wrote {out}; the first steps are NumPy's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=640, help="cells across")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--out", default="coral.png")
    main(**vars(parser.parse_args()))
