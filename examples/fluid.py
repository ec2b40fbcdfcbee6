"""Two streams slide past each other and roll up into vortices, by the lattice Boltzmann method.

It teaches graphs. A step is too short to be worth a call from Python, so ten are recorded once and then replayed.
`collide` is written once, for the kernel's numbers and for the reference's NumPy arrays.
"""

import argparse
from typing import Any

import numpy as np
from PIL import Image

import ruda
from ruda import ReadOnly, Tensor, f32, u8

# The nine ways that fluid can leave a cell, as (down, across), and each one's share of it at rest.
WAYS = tuple((down, across) for down in (-1, 0, 1) for across in (-1, 0, 1))
SHARES = tuple(4 / 9 / 4 ** (abs(down) + abs(across)) for down, across in WAYS)
SPEED, RELAXATION = 0.08, 1.975


def velocity(flows: Any) -> tuple[Any, Any]:
    down, across = (sum(way[axis] * flow for way, flow in zip(WAYS, flows, strict=True)) for axis in (0, 1))
    return down / sum(flows), across / sum(flows)


def equilibrium(density: Any, v: Any, u: Any) -> list[Any]:
    along = [down * v + across * u for down, across in WAYS]
    return [
        share * density * (1 + 3 * a + 4.5 * a * a - 1.5 * (v * v + u * u))
        for share, a in zip(SHARES, along, strict=True)
    ]


def collide(flows: list[Any]) -> list[Any]:
    settled = equilibrium(sum(flows), *velocity(flows))
    return [flow + RELAXATION * (goal - flow) for flow, goal in zip(flows, settled, strict=True)]


@ruda.kernel
def step(old: ReadOnly[f32, 3], new: Tensor[f32, 3]) -> None:
    assert old.shape == new.shape and len(old) == 9
    (y, x), (_, height, width) = ruda.position(), new.shape
    arrived = [old[k, (y - down) % height, (x - across) % width] for k, (down, across) in enumerate(WAYS)]
    new[:, y, x] = collide(arrived)


@ruda.kernel
def paint(flows: ReadOnly[f32, 3], picture: Tensor[u8, 3]) -> None:
    """Orange where the fluid turns one way, and blue where it turns the other."""
    (y, x), (_, height, width) = ruda.position(), flows.shape

    def at(down: int, across: int) -> tuple[Any, Any]:
        return velocity([flows[k, (y + down) % height, (x + across) % width] for k in range(9)])

    curl = (at(0, 1)[0] - at(0, -1)[0] - at(1, 0)[1] + at(-1, 0)[1]) * width / (150 * SPEED)
    glow = (3.6, 1.2, 0.35) if curl > 0 else (0.35, 1.5, 3.6)
    picture[y, x] = [255 - (255 - dark) * np.exp(-g * abs(curl)) for dark, g in zip((8, 10, 22), glow, strict=True)]


def main(size: int, steps: int | None, out: str) -> None:
    client, height, width = ruda.ComputeClient(), size * 5 // 8, size
    y, x = np.mgrid[0 : 1 : 1 / height, 0 : 1 : 1 / width][:, :height, :width]
    u = SPEED * np.tanh((0.22 - abs(y - 0.5)) * 110)
    v = SPEED * (0.04 * np.sin(6 * np.pi * x + 4 * y) + 0.02 * np.sin(4 * np.pi * x)) * np.sin(2 * np.pi * y) ** 2
    flows = equilibrium(1, v, u)
    a, b = client.array(np.array(flows, np.float32)), client.empty((9, height, width), f32)

    with client.capture() as ten_steps:  # This runs nothing.
        for _ in range(5):
            step.over((height, width))(a, b)
            step.over((height, width))(b, a)

    ten_steps.replay()
    for _ in range(10):
        flows = collide([np.roll(flow, way, (0, 1)) for flow, way in zip(flows, WAYS, strict=True)])
    np.testing.assert_allclose(a.numpy(), flows, atol=1e-5)

    for _ in range(10, steps or 7 * size, 10):
        ten_steps.replay()
    picture = client.empty((height, width, 3), u8)
    paint.over((height, width))(a, picture)
    Image.fromarray(picture.numpy()).save(out)
    print(f"wrote {out}; the first ten steps are NumPy's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=640, help="cells across")
    parser.add_argument("--steps", type=int, help="by default 7 for each cell across")
    parser.add_argument("--out", default="fluid.png")
    main(**vars(parser.parse_args()))
