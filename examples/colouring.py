"""Smooth values over a graph in place, one colour of nodes at a time, as Gauss and Seidel's method does.

It teaches `ruda.unsafe`. The kernel is free of races only because of what its tensors hold, which no prover can know.
So it states its argument, and the `sim` device, which watches every access, tests that argument.
"""

import argparse

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, f32, i32


@ruda.kernel
def smooth(nodes: ReadOnly[i32, 1], neighbours: ReadOnly[i32, 2], values: Tensor[f32, 1]) -> None:
    node = nodes[ruda.position()]
    mean = sum(values[other] for other in neighbours[node]) / neighbours.shape[1]
    # `nodes` are distinct and have one colour, and no node has a neighbour of its own colour. So no other thread reads
    # or writes this element. Its index is still checked.
    with ruda.unsafe():
        values[node] = mean


def main(size: int) -> None:
    rng = np.random.default_rng(0)
    colours = rng.permutation(3 * size).astype(np.int32).reshape(3, size)
    neighbours = np.empty((3 * size, 4), np.int32)
    for colour, nodes in enumerate(colours):
        neighbours[nodes] = rng.choice(np.delete(colours, colour, axis=0).ravel(), (size, 4))

    values = rng.random(3 * size, np.float32)
    expected = values.copy()
    for nodes in colours:
        smooth.over(size)(nodes, neighbours, values)
        expected[nodes] = expected[neighbours[nodes]].mean(axis=1)
    np.testing.assert_allclose(values, expected, rtol=1e-5)

    watched = ruda.ComputeClient("sim").array(values)
    smooth.over(size)(colours[0], neighbours, watched)
    print("The values are NumPy's, and sim finds no race within a colour. With all the colours at once:\n")
    try:
        smooth.over(3 * size)(colours.ravel(), neighbours, watched)
    except ruda.RaceError as error:
        print(f"RaceError: {error}")
    else:
        raise AssertionError("there was no RaceError")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000, help="nodes of each of three colours")
    main(**vars(parser.parse_args()))
