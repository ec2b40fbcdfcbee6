"""Conway's Game of Life: a first kernel.

`step.over(shape)` runs the body once for each index, and Ruda picks the threads. Tensors that a client makes stay on
its device, so nothing is copied between launches.
"""

import argparse

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, u8


@ruda.kernel
def step(old: ReadOnly[u8, 2], new: Tensor[u8, 2]) -> None:
    assert old.shape == new.shape  # The host checks this before the launch, so the device need not.
    (y, x), (height, width) = ruda.position(), new.shape
    alive = sum(old[(y + down) % height, (x + across) % width] for down in (-1, 0, 1) for across in (-1, 0, 1))
    new[y, x] = alive == 3 or (alive == 4 and old[y, x] == 1)


def step_in_numpy(cells: np.ndarray) -> np.ndarray:
    alive = sum(np.roll(cells, (down, across), (0, 1)) for down in (-1, 0, 1) for across in (-1, 0, 1))
    return np.asarray((alive == 3) | (alive == 4) & (cells == 1), np.uint8)


def main(size: int, steps: int) -> None:
    client = ruda.ComputeClient()
    cells = np.random.default_rng(0).integers(2, size=(size, size), dtype=np.uint8)
    old, new = client.array(cells), client.empty(cells.shape, u8)
    for _ in range(steps):
        step.over(new.shape)(old, new)
        old, new, cells = new, old, step_in_numpy(cells)
    np.testing.assert_array_equal(old.numpy(), cells)
    print(f"{cells.sum()} cells are alive after {steps} steps on {client}, as in NumPy")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1024, help="cells along a side")
    parser.add_argument("--steps", type=int, default=100)
    main(**vars(parser.parse_args()))
