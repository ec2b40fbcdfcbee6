"""Heat spreads over a plate whose rows are shared among processes: `mpiexec -n 4 python examples/heat.py`."""

import argparse
import hashlib

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, f32
from ruda.lib import ccl


@ruda.kernel
def relax(old: ReadOnly[f32, 2], new: Tensor[f32, 2], change: Tensor[f32, 1]) -> None:
    """The first and last rows belong to the neighbours, or are the plate's edge, as the first and last columns are."""
    assert old.shape == new.shape
    y, x = ruda.position()
    mean = (old[y, x + 1] + old[y + 2, x + 1] + old[y + 1, x] + old[y + 1, x + 2]) / 4
    new[y + 1, x + 1] = mean
    ruda.atomic.max(change, 0, abs(mean - old[y + 1, x + 1]))


def solve(comm: ccl.Communicator, client: ruda.ComputeClient, size: int, tolerance: float) -> tuple[np.ndarray, int]:
    """The whole plate, on every rank, and the number of steps. Its top edge is at 100 degrees, and the rest at 0."""
    rows = size // comm.size
    above = comm.rank - 1 if comm.rank > 0 else None
    below = comm.rank + 1 if comm.rank < comm.size - 1 else None
    old, new = (client.zeros((rows + 2, size + 2), f32) for _ in range(2))
    if above is None:
        old[0] = new[0] = 100
    change, steps = client.full(1, np.inf, f32), 0
    comm.connect(client)
    while float(change[0]) > tolerance:
        change[0] = 0
        comm.send_recv(old[1], above, old[-1], below)
        comm.send_recv(old[-2], below, old[0], above)
        relax.over((rows, size))(old, new, change)
        comm.all_reduce(change, "max")
        old, new, steps = new, old, steps + 1
    return comm.all_gather(None, old[1:-1, 1:-1]).numpy().reshape(size, size), steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=128)
    parser.add_argument("--tolerance", type=float, default=0.01, help="stop when no point changes by more")
    parser.add_argument("--gpus", type=int, default=0, help="share out so many CUDA GPUs among the ranks")
    options = parser.parse_args()
    with ccl.Communicator() as comm:
        if options.size % comm.size:
            parser.error(f"{comm.size} ranks cannot share {options.size} rows evenly")
        client = ruda.ComputeClient(f"cuda:{comm.rank % options.gpus}" if options.gpus else None)
        plate, steps = solve(comm, client, options.size, options.tolerance)
        if comm.rank == 0:
            digest = hashlib.sha256(plate.tobytes()).hexdigest()[:16]
            print(f"{steps} steps; the mean is {plate.mean():.4f} degrees, and the plate's digest {digest}")


if __name__ == "__main__":
    main()
