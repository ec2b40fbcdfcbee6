"""Rank pages by the links that lead to them.

It teaches warps. A warp takes one page, so its lanes read neighbouring links, and they add up their parts with no
shared memory and no barrier. `ruda.warp.size` keeps the kernel right on devices whose warps are not 32 wide.
"""

import argparse

import numpy as np

import ruda
from ruda import ReadOnly, Tensor

THREADS, DAMPING = 128, 0.85


@ruda.kernel
def vote(starts: ReadOnly, sources: ReadOnly, links_out: ReadOnly, old: ReadOnly, new: Tensor) -> None:
    page = ruda.global_idx.x // ruda.warp.size
    if page >= len(new):  # Whole warps leave, so the sum below is not divergent.
        return
    part = 0.0
    for link in range(starts[page] + ruda.warp.lane, starts[page + 1], ruda.warp.size):
        part += old[sources[link]] / links_out[sources[link]]
    total = ruda.warp.sum(part)
    if ruda.warp.lane == 0:
        new[page] = 1 - DAMPING + DAMPING * total


def main(size: int, steps: int) -> None:
    client, rng = ruda.ComputeClient(), np.random.default_rng(0)
    sources = rng.integers(size, size=40 * size, dtype=np.int32)
    targets = np.sort(size * rng.random(len(sources)) ** 2).astype(np.int32)
    starts, links_out = np.searchsorted(targets, range(size + 1)), np.bincount(sources, minlength=size)
    graph = [client.array(array.astype(np.int32)) for array in (starts, sources, links_out)]

    old, new, ranks = client.full(size, 1, ruda.f32), client.empty(size, ruda.f32), np.ones(size)
    blocks = ruda.cdiv(size * client.capabilities.warp_size, THREADS)
    for _ in range(steps):
        vote[blocks, THREADS](*graph, old, new)
        old, new = new, old
        ranks = 1 - DAMPING + DAMPING * np.bincount(targets, ranks[sources] / links_out[sources], size)
    np.testing.assert_allclose(old.numpy(), ranks, rtol=1e-4)
    print(f"page {ranks.argmax()} of {size} leads with a rank of {ranks.max():.1f}, as in NumPy")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=100_000, help="pages")
    parser.add_argument("--steps", type=int, default=20)
    main(**vars(parser.parse_args()))
