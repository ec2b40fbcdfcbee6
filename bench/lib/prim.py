"""The primitives beside PyTorch's, whose scans and sorts are CUB's."""

from functools import partial

import torch

from ruda.lib import prim

from .. import gpu
from ..harness import Benchmark, Race, Unavailable
from .timing import check, in_turn, race

hardware = gpu.hardware


def _keys(n, low=-(2**31), high=2**31):
    return torch.randint(low, high, (n,), dtype=torch.int32, device="cuda")


def sums(name, shape, axis):
    x, ours, peer = torch.randn(shape, device="cuda"), getattr(prim, name), getattr(torch, name)
    found = ours(x, axis)
    check(found, peer(x, axis), 1e-3)
    return race(partial(ours, x, axis), partial(peer, x, axis), bytes_moved=x.nbytes + found.nbytes)


def argmax(shape, axis):
    x = torch.randn(shape, device="cuda")
    check(prim.argmax(x, axis), x.argmax(axis))
    return race(partial(prim.argmax, x, axis), partial(x.argmax, axis), bytes_moved=x.nbytes)


def sort_with_places(shape, axis=-1):
    """`torch.sort` gives the values and their places, as a whole `topk` does."""
    x = _keys(torch.Size(shape).numel()).view(shape)
    ours, peer = partial(prim.topk, x, shape[axis], axis, False), partial(x.sort, dim=axis, stable=True)
    for found, expected in zip(ours(), peer(), strict=True):
        check(found, expected)
    return race(ours, peer, {"argsort": partial(prim.argsort, x, axis), "sort": partial(prim.sort, x, axis)})


def sort_keys(n):
    """CuPy's is Thrust's, which sorts no places. It works in place and cannot be captured, so both sides copy first."""
    try:
        import cupy
    except ImportError:
        raise Unavailable("CuPy is not installed") from None
    x, y = _keys(n), _keys(n)
    check(prim.sort(x), torch.from_dlpack(cupy.sort(lent := cupy.asarray(x))))
    return Race(lambda: prim.sort(y.copy_(x)), partial(cupy.sort, lent), partial(gpu.device_clock, launches=4), 7)


def topk(rows, k):
    x = torch.randn(rows, 150_000, device="cuda")
    values, places = prim.topk(x, k)
    check(values, x.topk(k).values)
    check(x.gather(1, places), values)
    return race(in_turn(lambda x: prim.topk(x, k), x), in_turn(lambda x: x.topk(k), x))


def _waiting(ours, peer, tolerance=0):
    """Both sides read the result's length back, so the host's time counts."""
    check(ours(), peer(), tolerance)
    return Race(ours, peer, partial(gpu.device_clock, launches=4), 7)


def bincount(bins, weighted=False):
    x = _keys(1 << 26, 0, bins)
    weights = torch.rand(len(x), dtype=torch.float64, device="cuda") if weighted else None
    return _waiting(partial(prim.bincount, x, weights), partial(torch.bincount, x, weights), 1e-6 * weighted)


def compress(n):
    x = torch.randn(n, device="cuda")
    return _waiting(partial(prim.compress, keep := x > 0, x), lambda: x[keep])


AXES = {"short-rows": ((1 << 22, 16), 1), "rows": ((1 << 16, 1000), 1), "long-rows": ((8, 1 << 23), 1)}
AXES |= {"columns": ((1 << 14, 4096), 0)}

BENCHMARKS = [
    Benchmark("sum", "PyTorch", partial(sums, "sum", 1 << 28, 0), 0.98),
    Benchmark("cumsum", "PyTorch", partial(sums, "cumsum", 1 << 28, 0), 1),
    Benchmark("sort", "PyTorch", partial(sort_with_places, (1 << 26,)), 0.7),
    Benchmark("sort-keys", "CuPy", partial(sort_keys, 1 << 26), 0.7),
    *(
        Benchmark(f"{name}-{label}", "PyTorch", partial(sums, name, *case))
        for name in ("sum", "cumsum")
        for label, case in AXES.items()
    ),
    Benchmark("argmax-logits", "PyTorch", partial(argmax, (1, 151_936), 1)),
    *(Benchmark(f"argmax-{label}", "PyTorch", partial(argmax, *AXES[label])) for label in ("long-rows", "columns")),
    *(
        Benchmark(f"sort-rows-{n}", "PyTorch", partial(sort_with_places, ((1 << 24) // n, n)))
        for n in (32, 1000, 65536)
    ),
    Benchmark("sort-columns", "PyTorch", partial(sort_with_places, (4096, 4096), 0)),
    *(Benchmark(f"top-{k}-of-{rows}", "PyTorch", partial(topk, rows, k)) for rows, k in ((1, 50), (64, 50), (1, 1024))),
    *(Benchmark(f"bincount-{bins}", "PyTorch", partial(bincount, bins)) for bins in (256, 1 << 20)),
    Benchmark("bincount-weighted", "PyTorch", partial(bincount, 256, True)),
    Benchmark("compress", "PyTorch", partial(compress, 1 << 26)),
]
