"""Running totals within a block: two wrong kernels, the errors that they get, and the repair.

It teaches how to read a RaceError and a DivergenceError. Both come before anything runs, on every device.
"""

import argparse

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, i32

THREADS = 64


@ruda.kernel
def racy(x: ReadOnly[i32, 1], out: Tensor[i32, 1]) -> None:
    s, t, i = ruda.shared(THREADS, i32), ruda.thread_idx.x, ruda.global_idx.x
    s[t] = x[i] if i < len(x) else 0
    for gap in (1, 2, 4, 8, 16, 32):
        ruda.barrier()
        if t >= gap:
            s[t] += s[t - gap]  # Another thread is changing s[t - gap].
    if i < len(x):
        out[i] = s[t]


@ruda.kernel
def divergent(x: ReadOnly[i32, 1], out: Tensor[i32, 1]) -> None:
    s, t, i = ruda.shared(THREADS, i32), ruda.thread_idx.x, ruda.global_idx.x
    s[t] = x[i] if i < len(x) else 0
    for gap in (1, 2, 4, 8, 16, 32):
        ruda.barrier()
        if t >= gap:
            earlier = s[t - gap]
            ruda.barrier()  # The first threads never come here.
            s[t] += earlier
    if i < len(x):
        out[i] = s[t]


@ruda.kernel
def repaired(x: ReadOnly[i32, 1], out: Tensor[i32, 1]) -> None:
    s, t, i = ruda.shared(THREADS, i32), ruda.thread_idx.x, ruda.global_idx.x
    s[t] = x[i] if i < len(x) else 0
    for gap in (1, 2, 4, 8, 16, 32):
        ruda.barrier()
        earlier = s[t - gap] if t >= gap else 0
        ruda.barrier()
        s[t] += earlier
    if i < len(x):
        out[i] = s[t]


def main(size: int) -> None:
    x, out = np.random.default_rng(0).integers(100, size=size, dtype=np.int32), np.zeros(size, np.int32)
    blocks = ruda.cdiv(size, THREADS)
    for kernel, expected in (racy, ruda.RaceError), (divergent, ruda.DivergenceError):
        try:
            kernel[blocks, THREADS](x, out)
        except expected as error:
            print(f"{expected.__name__}: {error}\n")
        else:
            raise AssertionError(f"there was no {expected.__name__}")

    repaired[blocks, THREADS](x, out)
    np.testing.assert_array_equal(out, np.concatenate([x[i : i + THREADS].cumsum() for i in range(0, size, THREADS)]))
    print("The repaired kernel's totals are NumPy's.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=10_000, help="numbers")
    main(**vars(parser.parse_args()))
