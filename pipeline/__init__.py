"""Ruda: GPU kernels in ordinary Python."""

import importlib as _importlib
import sys as _sys
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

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
from .driver.annotations import Const, ReadOnly
from .driver.client import ComputeClient, asarray
from .driver.externs import extern
from .driver.geometry import RudaCount, RudaDim
from .driver.kernel import kernel
from .driver.partitions import partition
from .driver.tensor import Tensor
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

if _TYPE_CHECKING:
    from . import ext
    from .driver.rust.crates import load_rust

# For `import ruda.tile`, and so on.
_sys.modules.update({f"{__name__}.tile": tile, f"{__name__}.atomic": atomic, f"{__name__}.warp": warp})

bool_ = _np.bool_
i8, i16, i32, i64 = _np.int8, _np.int16, _np.int32, _np.int64
u8, u16, u32, u64 = _np.uint8, _np.uint16, _np.uint32, _np.uint64
f16, f32, f64 = _np.float16, _np.float32, _np.float64
c64, c128 = _np.complex64, _np.complex128

# These come from ml_dtypes, which takes half a second to import, so `__getattr__` finds them on first use.
bf16: _Any
f8e4m3: _Any
f8e5m2: _Any
f8e8m0: _Any
f4e2m1: _Any

__all__ = [  # noqa: RUF022  (by topic)
    "kernel", "partition", "autotune", "Const", "ReadOnly", "RudaCount", "RudaDim", "ComputeClient", "Tensor", "sync",
    "asarray", "ext", "extern", "load_rust",
    "ABSOLUTE_POS", "position", "thread_idx", "block_idx", "block_dim", "grid_dim", "global_idx",
    "shared", "local", "barrier", "unsafe", "atomic", "warp", "tile", "cdiv", "fma", "rsqrt", "bitcast", "unroll",
    "bool_", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64",
    "f16", "bf16", "f32", "f64", "c64", "c128", "f8e4m3", "f8e5m2", "f8e8m0", "f4e2m1",
    "Error", "CompileError", "RaceError", "DivergenceError", "UnsupportedError",
    "LaunchError", "AliasError", "BoundsError", "DeviceError", "ConfigError",
]  # fmt: skip


def __getattr__(name: str) -> _Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if name == "ext":
        return _importlib.import_module(".ext", __name__)
    if name == "load_rust":
        return _importlib.import_module(".driver.rust.crates", __name__).load_rust
    return globals().setdefault(name, _dtypes.named(name).scalar_type)


def __dir__() -> list[str]:
    return sorted(__all__)
