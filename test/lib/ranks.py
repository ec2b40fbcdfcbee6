"""What each rank checks. test_ccl.py runs these alone, and under mpiexec as a program."""

import numpy as np
import pytest

import ruda
from ruda.lib import ccl

REDUCTIONS = {"sum": np.sum, "product": np.prod, "min": np.min, "max": np.max, "avg": np.mean}


def of_rank(rank, shape=(4, 3), dtype=np.float32):
    """Small whole numbers, whose sums and products are exact in any order."""
    numbers = np.random.default_rng(rank).integers(-1, 4, (2, *shape))
    return (numbers[0] + 1j * numbers[1] if np.dtype(dtype).kind == "c" else numbers[0]).astype(dtype)


def of_all(comm, shape=(4, 3), dtype=np.float32):
    return np.stack([of_rank(rank, shape, dtype) for rank in range(comm.size)])


def reductions(comm, make):
    cases = [(op, np.float32) for op in REDUCTIONS] + [("avg", ruda.c64), ("sum", ruda.bf16), ("max", ruda.f16)]
    for op, dtype in [*cases, ("min", ruda.u64), ("sum", ruda.i16), ("sum", bool), ("product", bool)]:
        x = make(of_rank(comm.rank, dtype=dtype))
        assert comm.all_reduce(x, op) is x
        assert np.array_equal(x, REDUCTIONS[op](of_all(comm, dtype=dtype), axis=0).astype(dtype)), (op, dtype)
    x, out = make(of_rank(comm.rank)), make(np.zeros((3, 8), np.float32))
    comm.all_reduce(x.T, out=out[:, ::-2])
    assert np.array_equal(np.asarray(out)[:, ::-2], of_all(comm).sum(0).T) and np.array_equal(x, of_rank(comm.rank))
    assert comm.all_reduce(x[:0]).shape == (0, 3)


def gathers_and_scatters(comm, make):
    x, everyone = make(of_rank(comm.rank)), of_all(comm)
    assert np.array_equal(comm.all_gather(None, x.T), everyone.transpose(0, 2, 1))
    assert np.array_equal(comm.all_gather(make(np.concatenate(0 * everyone)), x), np.concatenate(everyone))
    entries = [make(0 * one) for one in everyone]
    assert comm.all_gather(entries, x) is entries and np.array_equal(list(map(np.asarray, entries)), everyone)
    shares, totals = make(of_rank(comm.rank, (comm.size, 5))), of_all(comm, (comm.size, 5)).sum(0)
    assert np.array_equal(comm.reduce_scatter(make(np.zeros(5, np.float32)), shares), totals[comm.rank])
    assert np.array_equal(comm.reduce_scatter(None, shares.reshape(-1)), totals[comm.rank])
    assert np.array_equal(comm.reduce_scatter(shares[0], list(shares)), totals[comm.rank])


def broadcasts_and_rings(comm, make):
    x, last = make(of_rank(comm.rank)), comm.size - 1
    comm.broadcast(x[:, 1], last)
    assert np.array_equal(np.asarray(x)[:, 1], of_rank(last)[:, 1])
    assert np.array_equal(np.asarray(x)[:, ::2], of_rank(comm.rank)[:, ::2])
    before, after = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
    x = make(of_rank(comm.rank, (100_000,)))
    assert np.array_equal(comm.send_recv(x, after, x, before), of_rank(before, (100_000,)))


def repeats(comm, make):
    """From its fourth time on, each call follows a plan."""
    for n in range(5):
        x, everyone = make(of_rank(comm.rank) + n), of_all(comm) + n
        assert np.array_equal(comm.all_gather(None, x), everyone)
        assert np.array_equal(comm.all_reduce(x, "max", out=make(0 * everyone[0])), everyone.max(0))
        assert np.array_equal(comm.broadcast(make(everyone[comm.rank]), 0), everyone[0])
        assert np.array_equal(comm.reduce_scatter(None, make(everyone)), comm.size * everyone[comm.rank, None])
        assert np.array_equal(comm.all_reduce(x), everyone.sum(0))
    ring = ruda.planned(lambda x, out: comm.send_recv(x, (comm.rank + 1) % comm.size, out, (comm.rank - 1) % comm.size))
    for n in range(5):
        # Were it planned, the ranks that had a plan would not pair up with the one that had none.
        sent = make(of_rank(comm.rank) + n)
        ring_of_rank = ring.__wrapped__ if comm.rank == 1 else ring
        assert np.array_equal(ring_of_rank(sent, make(of_rank(0))), of_rank((comm.rank - 1) % comm.size) + n)
    if comm.size > 1:
        with pytest.raises(ruda.LaunchError, match=r"rank 1: .*\[3, 3\]"):
            comm.all_reduce(x[comm.rank == 1 :])


def pairs(comm, make):
    # Otherwise a quick rank's message could be taken for one of the round before.
    comm.barrier()
    x = make(of_rank(comm.rank))
    if comm.rank:
        return comm.send(x.T, 0, tag=5)
    senders = []
    for _ in range(comm.size - 1):
        senders.append(comm.recv(out := make(np.zeros((3, 4), np.float32)), tag=5))
        assert np.array_equal(out, of_rank(senders[-1]).T)
    assert sorted(senders) == list(range(1, comm.size))


def mismatches(comm, make):
    """Every rank that is concerned raises, and the next call works."""
    x, is_odd = make(of_rank(comm.rank)), comm.rank == 1
    for wrong, told in [
        (lambda: comm.all_reduce(x[is_odd:]), r"rank 0: all_reduce\(float32\[4, 3\].*\n.*rank 1: .*\[3, 3\]"),
        (lambda: comm.all_reduce(x.view(ruda.i32) if is_odd else x), "int32"),
        (lambda: comm.all_reduce(x, "max" if is_odd else "sum"), "max"),
        (lambda: comm.broadcast(x, int(is_odd)), "src=1"),
        (lambda: comm.barrier() if is_odd else comm.all_gather(None, x), r"rank 1: barrier\(\)"),
        (lambda: comm.all_reduce(np.array(["text"]) if is_odd else x), "which failed"),
    ]:
        with pytest.raises(ruda.LaunchError, match=told):
            wrong()
    before, after = (comm.rank - 1) % comm.size, (comm.rank + 1) % comm.size
    out = make(np.zeros((3 if is_odd else 4, 3), np.float32))
    if comm.rank < 2:
        with pytest.raises(ruda.LaunchError, match=r"rank 0 sends float32\[4, 3\], but rank 1 expects float32\[3, 3\]"):
            comm.send_recv(x, after, out, before)
    else:
        comm.send_recv(x, after, out, before)
    assert np.array_equal(out, np.zeros((3, 3)) if is_odd else of_rank(before))


ALONE = reductions, gathers_and_scatters, broadcasts_and_rings, repeats

if __name__ == "__main__":
    with ccl.Communicator() as world:
        for check in (*ALONE, pairs, mismatches):
            check(world, np.array)
            check(world, ruda.ComputeClient().array)
        world.barrier()
        print(f"rank {world.rank} passed\n", end="")
