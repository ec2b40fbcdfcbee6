"""`ruda.lib.sparse` beside cuSPARSE, with 32-bit indexes, on matrices that are far larger than the cache.

The peer is called through PyTorch. Beside it, "prepared" is cuSPARSE after its own analysis of the matrix.
"""

import statistics
import warnings
from functools import partial

import torch

from ruda.lib import sparse

from .. import gpu
from ..harness import Benchmark, Race, wall_clock
from . import cusparse
from .timing import check, race

hardware = gpu.hardware

NNZ = 1 << 26

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


def _of_lengths(lengths):
    return torch.nn.functional.pad(lengths.cumsum(0), (1, 0)).int(), torch.repeat_interleave(lengths.int())


def banded(nnz, diagonals):
    row = torch.arange(side := nnz // diagonals, dtype=torch.int32)
    first = (row - diagonals // 2).clamp(min=0)
    indptr, rows = _of_lengths((row + diagonals // 2 + 1).clamp(max=side) - first)
    return indptr, (first - indptr[:-1]).index_select(0, rows) + torch.arange(len(rows), dtype=torch.int32)


def power_law(nnz, mean):
    """The row of rank r has a length in proportion to r^-0.75. Rows are shuffled, and columns random and distinct."""
    weights = torch.arange(1, (side := nnz // mean) + 1).double() ** -0.75
    lengths = (weights * (nnz / weights.sum()) + torch.rand(side)).int().clamp(max=side)[torch.randperm(side)]
    indptr, rows = _of_lengths(lengths)
    # Each entry of a row has a range of the columns to itself.
    step = (side // lengths.clamp(min=1)).index_select(0, rows)
    place = torch.arange(len(rows), dtype=torch.int32) - indptr.index_select(0, rows)
    return indptr, place * step + torch.randint_like(step, 1 << 30) % step


def _matrices(pattern, nnz, dtype=torch.float32):
    """Ours and PyTorch's, and a note of how long ours took to check and cut."""
    torch.manual_seed(0)
    with torch.device("cuda"):
        indptr, indices = pattern(nnz)
        data, shape = torch.randn(len(indices), dtype=dtype), (len(indptr) - 1,) * 2
    make = partial(sparse.csr_array, (data, indices, indptr), shape)
    a, seconds = make(), statistics.median(wall_clock(make) for _ in range(3))
    note = f"{shape[0]:,} rows, {a.nnz:,} entries, at most {int(indptr.diff().max()):,} in a row"
    return a, torch.sparse_csr_tensor(indptr, indices, data, shape), [f"{note}; made in {seconds * 1e3:.1f} ms"]


def _random(*shape, dtype=torch.float32):
    return torch.randn(shape, dtype=dtype, device="cuda")


def spmv(pattern, dtype=torch.float32):
    a, theirs, notes = _matrices(pattern, NNZ, dtype)
    x, y = _random(a.shape[1], dtype=dtype), _random(a.shape[0], dtype=dtype)
    ours, peer = partial(sparse.matmul, a, x, out=y), partial(torch.addmv, y, theirs, x, beta=0, out=y)
    expected, prepared = theirs @ x, cusparse.spmv(theirs, x, y)
    for work in ours, prepared:
        y.fill_(torch.nan)
        work()
        check(y, expected, 1e-3 if dtype == torch.float32 else 1e-10)
    moved = a.nnz * (4 + x.itemsize) + len(y) * (4 + 2 * x.itemsize)
    return race(ours, peer, {"prepared": prepared}, bytes_moved=moved, notes=notes)


def spmm(pattern, width):
    a, theirs, _ = _matrices(pattern, NNZ // 4)
    x, y = _random(a.shape[1], width), _random(a.shape[0], width)
    check(sparse.matmul(a, x, out=y), theirs @ x, 1e-3)
    return race(partial(sparse.matmul, a, x, out=y), partial(torch.addmm, y, theirs, x, beta=0, out=y))


def sddmm(pattern, depth):
    """The peer leaves out the product with the entries' values."""
    a, theirs, _ = _matrices(pattern, NNZ // 4)
    left, right = _random(a.shape[0], depth), _random(a.shape[1], depth).T
    peer, out = partial(torch.sparse.sampled_addmm, theirs, left, right, beta=0), torch.empty_like(a.data)
    check(sparse.sddmm(a, left, right, out=out).data, a.data * (found := peer()).values(), 1e-3)
    return race(partial(sparse.sddmm, a, left, right, out=out), partial(peer, out=found))


def transpose(pattern):
    """It waits for the device, so the host's part counts. A matrix keeps the pattern, so each round has a new one."""
    a, theirs, _ = _matrices(pattern, NNZ // 4)
    peer, made = cusparse.transpose(theirs), a.T.tocsr()
    for found, expected in zip((made.data, made.indices, made.indptr), peer(), strict=True):
        check(found, expected)

    def clock(prepare):
        work, _ = prepare(), torch.cuda.synchronize()
        return wall_clock(lambda: (work(), torch.cuda.synchronize()))

    return Race(lambda: sparse.csr_array((a.data, a.indices, a.indptr), a.shape).T.tocsr, lambda: peer, clock, 7)


_BANDED, _POWER_LAW = partial(banded, diagonals=27), partial(power_law, mean=16)
_PATTERNS = {"banded": _BANDED, "power-law": _POWER_LAW}

BENCHMARKS = [
    *(Benchmark(f"spmv-{name}", "cuSPARSE", partial(spmv, one), 1.0) for name, one in _PATTERNS.items()),
    Benchmark("spmv-banded-5", "cuSPARSE", partial(spmv, partial(banded, diagonals=5)), 1.0),
    Benchmark("spmv-power-law-64", "cuSPARSE", partial(spmv, partial(power_law, mean=64)), 1.0),
    *(
        Benchmark(f"spmv-{name}-f64", "cuSPARSE", partial(spmv, one, torch.float64), 1.0)
        for name, one in _PATTERNS.items()
    ),
    *(
        Benchmark(f"spmm-{name}-{width}", "cuSPARSE", partial(spmm, one, width))
        for name, one in _PATTERNS.items()
        for width in (8, 64)
    ),
    *(Benchmark(f"sddmm-{name}-64", "cuSPARSE", partial(sddmm, one, 64)) for name, one in _PATTERNS.items()),
    *(Benchmark(f"transpose-{name}", "cuSPARSE", partial(transpose, one)) for name, one in _PATTERNS.items()),
]
