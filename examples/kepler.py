"""Find how far each comet is from the sun on average, by solving Kepler's equation all round its orbit.

It teaches `tile.map`, which runs scalar code, with its loops and branches, on each element of a tile. The reference is
exact: the mean distance is 1 + e² / 2 semi-major axes, for an eccentricity e.
"""

import argparse
import math

import numpy as np

import ruda
from ruda import Piece, ReadOnly, f32, tile

MOMENTS = 256


def eccentric_anomaly(time: float, eccentricity: float) -> float:
    """Newton's method, which takes more steps for a longer orbit."""
    angle = math.pi
    while abs(error := angle - eccentricity * math.sin(angle) - time) > 1e-5:
        angle -= error / (1 - eccentricity * math.cos(angle))
    return angle


@ruda.kernel
def mean_distance(eccentricities: ReadOnly[f32, 1], out: Piece[f32, 1]) -> None:
    e = tile.load(eccentricities, out.origin, out.shape)[:, None]
    angles = tile.map(eccentric_anomaly, (tile.arange(MOMENTS) + 0.5) * (math.tau / MOMENTS), e)
    out.store((1 - e * np.cos(angles)).mean(axis=1))


def main(size: int) -> None:
    eccentricities, out = np.linspace(0, 0.9, size, dtype=np.float32), np.empty(size, np.float32)
    mean_distance(eccentricities, ruda.partition(out, 4))
    np.testing.assert_allclose(out, 1 + eccentricities**2 / 2, atol=1e-4)
    print(f"{size} comets have mean distances from {out[0]:.4f} to {out[-1]:.4f}, as the formula says")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="comets")
    main(**vars(parser.parse_args()))
