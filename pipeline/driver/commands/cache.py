"""Show what the disk cache holds, or clear it."""

import argparse
from collections import Counter

from ...core.errors import ConfigError
from .. import disk
from ..rust import cargo
from ..tuning import results
from .script import counted


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("show", "clear"), default="show")
    parser.add_argument("--keep-tuning", action="store_true", help="clear only the compiled kernels")


def _megabytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"


def run(options: argparse.Namespace) -> int:
    if (root := disk.folder()) is None:
        print("The disk cache is turned off by RUDA_CACHE_DIR.")
        return 0
    files, tuned = list(disk.files(root)), results.files(root)
    kernels = Counter(file.path.parent.name for file in files if file.path.suffix == ".code")
    total = _megabytes(sum(file.size for file in files))
    if options.action == "show":
        print(f"{root}: {total} of at most {_megabytes(disk.MOST_BYTES)}")
        for namespace in sorted({file.path.parent.name for file in files}):
            size = sum(file.size for file in files if file.path.parent.name == namespace)
            print(f"  {namespace:20} {counted(kernels[namespace], 'kernel'):>14} {_megabytes(size):>12}")
        print(f"  {'tuning':20} {counted(len(tuned), 'result'):>14}")
        if builds := cargo.size(root / cargo.FOLDER):
            print(f"Cargo's builds of Rust kernels take {_megabytes(builds)} more.")
        return 0
    removed = [] if options.keep_tuning else tuned
    try:
        disk.clear(root)
        if (root / cargo.FOLDER).is_dir():
            cargo.clear()
        for path in removed:
            path.unlink(missing_ok=True)
    except OSError as error:
        raise ConfigError(f"cannot remove {error.filename}: {error.strerror}") from None
    print(f"Removed {counted(kernels.total(), 'kernel')} ({total}) and {counted(len(removed), 'tuning result')}.")
    return 0
