"""Search a graph breadth first, one launch for each level.

It teaches atomics. Of the threads that reach a node, `cas` picks one, and `add` gives that one a slot in the next
frontier. The store to the slot is a plain one: the prover knows that no two threads can claim the same.
"""

import argparse
from collections import deque

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, i32, i64

UNSEEN = -1


@ruda.kernel
def expand(
    starts: ReadOnly, targets: ReadOnly, frontier: ReadOnly, level: int, levels: Tensor, found: Tensor, count: Tensor
) -> None:
    node = frontier[ruda.position()]
    for target in targets[starts[node] : starts[node + 1]]:
        if ruda.atomic.cas(levels, target, UNSEEN, level) == UNSEEN:
            found[ruda.atomic.add(count, 0, 1)] = target


def search(starts: Tensor, targets: Tensor) -> Tensor:
    """How many edges from node 0 each node is. The edges of `node` are `targets[starts[node] : starts[node + 1]]`."""
    client, nodes = starts.client, len(starts) - 1
    levels, frontier, found = (client.full(nodes, value, i32) for value in (UNSEEN, 0, 0))
    levels[0], level, width = 0, 1, 1
    while width:
        count = client.zeros(1, i64)  # Too wide to wrap round, however many edges a node has.
        expand.over(width)(starts, targets, frontier, level, levels, found, count)
        frontier, found, level, width = found, frontier, level + 1, int(count[0])
    return levels


def search_in_python(starts: list[int], targets: list[int]) -> list[int]:
    levels, queue = [0] + [UNSEEN] * (len(starts) - 2), deque([0])
    while queue:
        node = queue.popleft()
        for target in targets[starts[node] : starts[node + 1]]:
            if levels[target] == UNSEEN:
                levels[target] = levels[node] + 1
                queue.append(target)
    return levels


def main(size: int) -> None:
    client, rng = ruda.ComputeClient(), np.random.default_rng(0)
    starts = np.cumsum([0, *rng.integers(1, 7, size)], dtype=np.int32)
    targets = rng.integers(size, size=starts[-1], dtype=np.int32)
    levels = search(client.array(starts), client.array(targets)).numpy()
    np.testing.assert_array_equal(levels, search_in_python(starts.tolist(), targets.tolist()))
    print(f"reached {(levels != UNSEEN).sum()} of {size} nodes in {levels.max()} levels, as Python does")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="nodes")
    main(**vars(parser.parse_args()))
