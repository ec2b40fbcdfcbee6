"""Value a book of options: a Rust kernel prices them, and a Python tile kernel adds them up, on one stream.

The crate's native program, which shares the kernel's code, checks the result.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import ruda
from ruda import Piece, ReadOnly, f32, tile

CRATE = Path(__file__).parent
SCENARIOS, CONTRACTS = 4096, 256


@ruda.kernel
def row_sums(prices: ReadOnly[f32, 2], values: Piece[f32, 1]) -> None:
    rows = tile.load(prices, (values.origin[0], 0), (values.shape[0], CONTRACTS))
    values.store(rows.sum(axis=1))


def natively(spots: np.ndarray) -> list[float]:
    with tempfile.TemporaryDirectory() as target:
        command = [os.environ.get("CARGO", "cargo"), "run", "--quiet", f"--target-dir={target}", "--", *map(str, spots)]
        return [float(line) for line in subprocess.check_output(command, cwd=CRATE).split()]


def main() -> None:
    crate, client = ruda.load_rust(CRATE), ruda.ComputeClient()
    spots = np.linspace(60, 140, SCENARIOS, dtype=np.float32)
    with client.stream():
        prices, values = client.empty((SCENARIOS, CONTRACTS), f32), client.empty(SCENARIOS, f32)
        crate.price_all[SCENARIOS, CONTRACTS](client.array(spots), prices.reshape(-1))
        row_sums(prices, ruda.partition(values, 8))
    sample = slice(None, None, SCENARIOS // 5)
    found, expected = values.numpy()[sample], natively(spots[sample])
    for spot, ours, theirs in zip(spots[sample], found, expected, strict=True):
        print(f"at {spot:5.1f}: {ours:7.1f} on {client.capabilities.device}, {theirs:7.1f} natively")
    np.testing.assert_allclose(found, expected, rtol=1e-4)


if __name__ == "__main__":
    main()
