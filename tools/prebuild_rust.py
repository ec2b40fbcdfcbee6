"""Fill `build/rust` with all that the Rust tests and benchmarks need of rustc, for a machine that has none."""

import pickle
import sys
from pathlib import Path

from ruda.driver.rust import cargo

ROOT = Path(__file__).resolve().parents[1]


def main():
    sys.path[:0] = str(ROOT), str(ROOT / "test")
    import rust as conformance

    from bench import rust as benchmarks

    for path, built in {
        conformance.PREBUILT: conformance.build(),
        benchmarks.PREBUILT: cargo.build(benchmarks.SOURCE),
    }.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps(built))
        print(path)


if __name__ == "__main__":
    main()
