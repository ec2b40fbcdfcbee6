"""Improve a transpose in three steps, by what the compiler says of each.

It teaches `.compile`, which needs no GPU, and its remarks: which accesses are not coalesced, and which meet in a bank
of shared memory.
"""

import argparse

import numpy as np

import ruda
from ruda import Const, ReadOnly, Tensor

SIDE, ROWS = 32, 8


@ruda.kernel
def direct(x: ReadOnly, out: Tensor) -> None:
    assert out.shape == x.T.shape
    column = ruda.global_idx.x
    for step in range(0, SIDE, ROWS):
        row = ruda.block_idx.y * SIDE + ruda.thread_idx.y + step
        if row < x.shape[0] and column < x.shape[1]:
            out[column, row] = x[row, column]


@ruda.kernel
def staged(x: ReadOnly, out: Tensor, padding: Const[int]) -> None:
    assert out.shape == x.T.shape
    square = ruda.shared((SIDE, SIDE + padding), x.dtype)
    top, left, t = ruda.block_idx.y * SIDE, ruda.block_idx.x * SIDE, ruda.thread_idx.x
    for row in range(ruda.thread_idx.y, SIDE, ROWS):
        if top + row < x.shape[0] and left + t < x.shape[1]:
            square[row, t] = x[top + row, left + t]
    ruda.barrier()
    for row in range(ruda.thread_idx.y, SIDE, ROWS):
        if left + row < out.shape[0] and top + t < out.shape[1]:
            out[left + row, top + t] = square[t, row]


def main(size: int, code: bool) -> None:
    x = np.random.default_rng(0).random((size, size + 8), np.float32)
    geometry = (ruda.cdiv(size + 8, SIDE), ruda.cdiv(size, SIDE)), (SIDE, ROWS)
    for name, kernel, *padding in ("Direct", direct), ("Through shared memory", staged, 0), ("Padded", staged, 1):
        out = np.zeros((size + 8, size), np.float32)
        kernel[geometry](x, out, *padding)
        np.testing.assert_array_equal(out, x.T)
        compiled = kernel[geometry].compile(x, out, *padding, target="cuda", arch="sm_90a")
        print(f"{name}:", *compiled.remarks or ["no remarks"], sep="\n  ")
    if code:
        print(compiled.code)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1000, help="rows")
    parser.add_argument("--code", action="store_true", help="also print the last kernel's CUDA C++")
    main(**vars(parser.parse_args()))
