"""Look up rows of a table, with a wrong shape, with a wrong index, and then rightly.

It teaches the two kinds of check. The host checks an `assert` on shapes, and nothing runs if it fails. An index that
comes from data is checked on the device, which reports the line, the index and the shape, and stays usable.
"""

import argparse

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, i32


@ruda.kernel
def embed(table: ReadOnly, tokens: ReadOnly[i32, 1], out: Tensor) -> None:
    assert out.shape == (len(tokens), table.shape[1]), f"out needs a row of {table.shape[1]} for each token"
    row, column = ruda.position()
    out[row, column] = table[tokens[row], column]


def main(size: int) -> None:
    rng = np.random.default_rng(0)
    table, tokens = rng.random((500, 16), np.float32), rng.integers(500, size=size, dtype=np.int32)
    out, one_too_far = np.empty((size, 16), np.float32), np.append(tokens[1:], np.int32(500))
    for wrong, expected in (tokens[1:], ruda.LaunchError), (one_too_far, ruda.BoundsError):
        try:
            embed.over(out.shape)(table, wrong, out)
        except expected as error:
            print(f"{expected.__name__}: {error}\n")
        else:
            raise AssertionError(f"there was no {expected.__name__}")

    embed.over(out.shape)(table, tokens, out)
    np.testing.assert_array_equal(out, table[tokens])
    print("With the right tokens, the rows are NumPy's.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000, help="tokens")
    main(**vars(parser.parse_args()))
