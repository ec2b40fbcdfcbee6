"""Colour each point of the plane by the root that Newton's method takes it to.

It teaches complex numbers, functions as arguments and constant tables. The helpers have no decorator, so the same code
also runs in plain Python, which is the reference.
"""

import argparse
import cmath
import math
from collections.abc import Callable

import numpy as np
from PIL import Image

import ruda
from ruda import Tensor, u8

Function = Callable[[complex], complex]

# A read-only array is a constant table, which a kernel may capture.
COLOURS = np.array([(255, 107, 94), (255, 200, 87), (72, 214, 176), (66, 153, 255), (186, 128, 255)], np.float32)
COLOURS.flags.writeable = False


def colour(f: Function, slope: Function, y: int, x: int, height: int, width: int) -> list[float]:
    z = complex(x + 0.5 - width / 2, y + 0.25 - height / 2) * (3.2 / width)
    for step in range(48):
        move = f(z) / slope(z)
        z -= move
        if abs(move) < 0.01:
            root = round(cmath.phase(z) / math.tau * len(COLOURS)) % len(COLOURS)
            steps = step - math.log2(math.log(max(abs(move), 1e-4), 0.01))  # With a fraction, to hide the bands.
            return [COLOURS[root, channel] * math.exp(-max(steps - 1, 0) / 11) for channel in range(3)]
    return [0.0, 0.0, 0.0]


@ruda.kernel
def paint(f: Function, slope: Function, picture: Tensor[u8, 3]) -> None:
    """`f` and `slope` are compile-time values: they are inlined, and other functions make another kernel."""
    (y, x), (height, width, _) = ruda.position(), picture.shape
    picture[y, x] = colour(f, slope, y, x, height, width)


def main(size: int, out: str) -> None:
    functions: tuple[Function, Function] = (lambda z: z**5 - 1, lambda z: 5 * z**4)
    height, width = size * 5 // 8, size
    picture = np.empty((height, width, 3), np.uint8)
    paint.over((height, width))(*functions, picture)

    # Python works in 64 bits and the kernel in 32, which can tip a point on a border into the next basin.
    points = np.random.default_rng(0).integers((height, width), size=(500, 2)).tolist()
    same = sum(np.allclose(picture[y, x], colour(*functions, y, x, height, width), atol=2) for y, x in points)
    assert same >= 495, f"only {same} of 500 pixels are Python's"
    Image.fromarray(picture).save(out)
    print(f"wrote {out}; {same} of 500 pixels are Python's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1280, help="the picture's width")
    parser.add_argument("--out", default="newton.png")
    main(**vars(parser.parse_args()))
