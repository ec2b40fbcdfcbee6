"""An FFT in each thread with cuFFTDx, and a matrix product in each block with cuBLASDx.

It needs an NVIDIA GPU and `pip install ".[cuda,mathdx]"`. MathDx takes seconds to make a function's LTO-IR, so that is
kept in a folder, and a machine that is given the folder needs no MathDx.

    python examples/extern/mathdx.py --sm 90 [--folder build/mathdx] [--make-only]
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, c64, f32

POINTS = 16
TILE, THREADS = 32, 128


def make_fft(sm: tuple[int, int]) -> tuple[Any, str]:
    from nvmath.device import FFT, ComputeCapability
    from nvmath.device.cufftdx import compile_fft_execute

    kind = {"precision": np.float32, "fft_type": "c2c", "direction": "forward"}
    fft = FFT(size=POINTS, **kind, execution="Thread", sm=ComputeCapability(*sm))
    assert fft.storage_size == POINTS
    code, symbol = compile_fft_execute(fft, ("lto", sm))
    return code, symbol


def make_gemm(sm: tuple[int, int]) -> tuple[Any, str]:
    from nvmath.device import ComputeCapability, Matmul
    from nvmath.device.cublasdx import compile_blas_execute

    kind = {"precision": np.float32, "data_type": "real", "arrangement": ("row_major",) * 3}
    gemm = Matmul(size=(TILE,) * 3, **kind, execution="Block", block_size=THREADS, sm=ComputeCapability(*sm))
    code, symbol = compile_blas_execute(gemm, ("lto", sm), "static_leading_dimensions")
    return code, symbol


def kept(make: Callable[[tuple[int, int]], tuple[Any, str]], stem: Path, sm: int) -> tuple[bytes, str]:
    """A function's LTO-IR and its symbol."""
    code_file, symbol_file = stem.with_suffix(".ltoir"), stem.with_suffix(".symbol")
    if not symbol_file.exists():
        code, symbol = make(divmod(sm, 10))
        stem.parent.mkdir(parents=True, exist_ok=True)
        code_file.write_bytes(code.data)
        symbol_file.write_text(symbol)
    return code_file.read_bytes(), symbol_file.read_text()


def functions(sm: int, folder: Path) -> tuple[Any, Any]:
    read, written, points = ReadOnly[f32], Tensor[f32], Tensor[c64]
    fft = kept(make_fft, folder / f"fft_{POINTS}_sm{sm}", sm)
    gemm = kept(make_gemm, folder / f"gemm_{TILE}_{THREADS}_sm{sm}", sm)
    # c = alpha * a @ b + beta * c, with even the two numbers behind pointers.
    return ruda.extern(*fft, [points]), ruda.extern(*gemm, [read, read, read, read, written])


@ruda.kernel
def transform_rows(fft: Callable[..., None], x: ReadOnly[c64, 2], out: Tensor[c64, 2]) -> None:
    row = ruda.position()
    data = ruda.local(POINTS, c64)
    for k in ruda.unroll(range(POINTS)):
        data[k] = x[row, k]
    with ruda.unsafe():
        fft(data)
    for k in ruda.unroll(range(POINTS)):
        out[row, k] = data[k]


@ruda.kernel
def multiply(gemm: Callable[..., None], a: ReadOnly[f32, 2], b: ReadOnly[f32, 2], out: Tensor[f32, 2]) -> None:
    """Every length is a multiple of TILE."""
    left, right, total = (ruda.shared((TILE, TILE), f32) for _ in range(3))
    one = ruda.local(1, f32)
    one[0] = 1
    top, side = TILE * ruda.block_idx.y, TILE * ruda.block_idx.x
    first, j = divmod(ruda.thread_idx.x, TILE)
    rows = tuple(first + offset for offset in range(0, TILE, THREADS // TILE))
    for i in rows:
        total[i, j] = 0
    for k in range(0, a.shape[1], TILE):
        for i in rows:
            left[i, j], right[i, j] = a[top + i, k + j], b[k + i, side + j]
        # Ruda cannot see what the call touches, so these two barriers are ours to get right.
        ruda.barrier()
        with ruda.unsafe():
            gemm(one, left, right, one, total)
        ruda.barrier()
    for i in rows:
        out[top + i, side + j] = total[i, j]


def check(fft: Any, gemm: Any) -> None:
    client, rng = ruda.ComputeClient("cuda"), np.random.default_rng(0)
    x = rng.standard_normal((10_000, 2 * POINTS), np.float32).view(np.complex64)
    transform_rows.over(len(x))(fft, client.array(x), out := client.zeros(x.shape, c64))
    np.testing.assert_allclose(out.numpy(), np.fft.fft(x), atol=1e-4)
    print(f"{len(x):,} FFTs of {POINTS} points agree with NumPy")

    a, b = rng.standard_normal((256, 192), np.float32), rng.standard_normal((192, 320), np.float32)
    out = client.zeros((256, 320), f32)
    multiply[(320 // TILE, 256 // TILE), THREADS](gemm, client.array(a), client.array(b), out)
    np.testing.assert_allclose(out.numpy(), a @ b, atol=1e-3)
    print(f"the product of {a.shape} by {b.shape} agrees with NumPy")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sm", type=int, required=True, help="the GPU's: 90 for an H100")
    parser.add_argument("--folder", type=Path, default=Path("build/mathdx"))
    parser.add_argument("--make-only", action="store_true", help="fill the folder, which needs no GPU")
    options = parser.parse_args()
    made = functions(options.sm, options.folder)
    if not options.make_only:
        check(*made)


if __name__ == "__main__":
    main()
