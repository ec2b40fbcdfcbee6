"""Ruda: GPU kernels in ordinary Python."""

import importlib as _importlib
import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING

import numpy as _np

from .core import dtypes as _dtypes
from .core.errors import (
    AliasError,
    BoundsError,
    CompileError,
    ConfigError,
    DeviceError,
    DivergenceError,
    Error,
    LaunchError,
    RaceError,
    UnsupportedError,
)
from .driver.arguments.annotations import Const, Piece, ReadOnly
from .driver.arguments.geometry import RudaCount, RudaDim
from .driver.arguments.partitions import partition
from .driver.externs import extern
from .driver.kernel import kernel
from .driver.plans import planned
from .driver.tensors.client import ComputeClient, asarray
from .driver.tensors.tensor import Tensor
from .driver.tuning import autotune
from .language import (
    ABSOLUTE_POS,
    atomic,
    barrier,
    bitcast,
    block_dim,
    block_idx,
    cdiv,
    fma,
    global_idx,
    grid_dim,
    local,
    position,
    rsqrt,
    shared,
    thread_idx,
    tile,
    unroll,
    unsafe,
    warp,
)
from .runtime.devices import sync
from .runtime.work import each_time

# For `import ruda.tile`, and so on.
_sys.modules.update({f"{__name__}.tile": tile, f"{__name__}.atomic": atomic, f"{__name__}.warp": warp})

# One to a line, or a type checker takes them for variables.
bool_ = _np.bool_
i8 = _np.int8
i16 = _np.int16
i32 = _np.int32
i64 = _np.int64
u8 = _np.uint8
u16 = _np.uint16
u32 = _np.uint32
u64 = _np.uint64
f16 = _np.float16
f32 = _np.float32
f64 = _np.float64
c64 = _np.complex64
c128 = _np.complex128

__all__ = [  # noqa: RUF022  (by topic)
    "kernel", "partition", "autotune", "Const", "ReadOnly", "Piece", "RudaCount", "RudaDim", "ComputeClient", "Tensor",
    "sync", "asarray", "planned", "each_time", "ext", "extern", "load_rust",
    "ABSOLUTE_POS", "position", "thread_idx", "block_idx", "block_dim", "grid_dim", "global_idx",
    "shared", "local", "barrier", "unsafe", "atomic", "warp", "tile", "cdiv", "fma", "rsqrt", "bitcast", "unroll",
    "bool_", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64",
    "f16", "bf16", "f32", "f64", "c64", "c128", "f8e4m3", "f8e5m2", "f8e8m0", "f4e2m1",
    "Error", "CompileError", "RaceError", "DivergenceError", "UnsupportedError",
    "LaunchError", "AliasError", "BoundsError", "DeviceError", "ConfigError",
]  # fmt: skip

# These are found on first use, since ml_dtypes alone takes half a second to import. A type checker that saw
# `__getattr__` would let any misspelt name pass.
if _TYPE_CHECKING:
    from typing import Any as _Any

    from . import ext
    from .driver.rust.crates import load_rust

    bf16 = _np.floating[_Any]
    f8e4m3 = _np.floating[_Any]
    f8e5m2 = _np.floating[_Any]
    f8e8m0 = _np.floating[_Any]
    f4e2m1 = _np.floating[_Any]
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            meant = "".join(f". Write ruda.{dtype}." for dtype in _dtypes.ALL if dtype.numpy_name == name)
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}{meant}")
        if name == "ext":
            return _importlib.import_module(".ext", __name__)
        if name == "load_rust":
            return _importlib.import_module(".driver.rust.crates", __name__).load_rust
        return globals().setdefault(name, _dtypes.named(name).scalar_type)


def __dir__() -> list[str]:
    return sorted(__all__)
