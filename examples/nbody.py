"""Every star pulls on every other.

It teaches blocks, shared memory and barriers. A block's threads each fetch one star, and then all read all of those.
Take out either barrier, and the kernel is a RaceError.
"""

import argparse

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, f32

THREADS, SOFTENING, DT = 128, 0.01, 0.001


@ruda.kernel
def kick(stars: ReadOnly[f32, 2], velocities: Tensor[f32, 2]) -> None:
    """A row of `stars` is x, y, z and the mass."""
    assert stars.shape[1] == 4 and velocities.shape == (len(stars), 3)
    batch = ruda.shared((THREADS, 4), f32)
    t, i, n = ruda.thread_idx.x, ruda.global_idx.x, len(stars)
    x, y, z, _ = stars[min(i, n - 1)]  # A spare thread cannot return, since the others would wait for it.
    ax = ay = az = 0.0
    for first in range(0, n, THREADS):
        batch[t] = stars[first + t] if first + t < n else 0
        ruda.barrier()
        for other_x, other_y, other_z, mass in batch:
            dx, dy, dz = other_x - x, other_y - y, other_z - z
            pull = mass * ruda.rsqrt(dx * dx + dy * dy + dz * dz + SOFTENING) ** 3
            ax, ay, az = ax + pull * dx, ay + pull * dy, az + pull * dz
        ruda.barrier()
    if i < n:
        for axis, acceleration in enumerate((ax, ay, az)):
            velocities[i, axis] += DT * acceleration


@ruda.kernel
def drift(places: Tensor, velocities: ReadOnly) -> None:
    index = ruda.position()
    places[index] += DT * velocities[index]


def main(size: int, steps: int) -> None:
    client, rng = ruda.ComputeClient(), np.random.default_rng(0)
    places, masses, speeds = rng.normal(size=(size, 3)), rng.uniform(0, 2 / size, size), np.zeros((size, 3))
    stars = client.array(np.column_stack([places, masses]).astype(np.float32))
    velocities = client.zeros((size, 3), f32)
    for _ in range(steps):
        kick[ruda.cdiv(size, THREADS), THREADS](stars, velocities)
        drift.over((size, 3))(stars[:, :3], velocities)

    for _ in range(steps):
        for i, place in enumerate(places):
            offsets = places - place
            speeds[i] += DT * masses * ((offsets**2).sum(axis=1) + SOFTENING) ** -1.5 @ offsets
        places += DT * speeds
    np.testing.assert_allclose(velocities.numpy(), speeds, atol=1e-4 * abs(speeds).max())
    print(f"{size} stars move as in NumPy for {steps} steps")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=4000, help="stars")
    parser.add_argument("--steps", type=int, default=4)
    main(**vars(parser.parse_args()))
