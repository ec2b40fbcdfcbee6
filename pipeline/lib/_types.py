"""What the libraries ask of dtypes. NumPy's own tests do not know ml_dtypes' floats."""

import importlib
from functools import cache
from typing import Any

import numpy as np

DType = np.dtype[Any]

BOOL, INTEGER, FLOAT, COMPLEX = range(4)


@cache
def category(dtype: DType) -> int:
    return {"b": BOOL, "i": INTEGER, "u": INTEGER, "c": COMPLEX}.get(dtype.kind, FLOAT)


def working(dtype: DType) -> DType:
    """The type that sums of these floats are kept in."""
    return np.dtype(np.float32) if category(dtype) == FLOAT and dtype.itemsize < 4 else dtype


def dtype_named(given: Any) -> DType:
    """It may be PyTorch's."""
    if type(given).__module__ == "torch":
        given = str(given).removeprefix("torch.")
    if isinstance(given, str) and given.startswith(("bfloat", "float8")):
        # It teaches NumPy these names.
        importlib.import_module("ml_dtypes")
    found: DType = np.dtype(given)
    return found


def require_floats(function: str, **dtypes: DType) -> None:
    for name, dtype in dtypes.items():
        if category(dtype) != FLOAT:
            raise TypeError(f"{function}: `{name}` must hold real floats, and has dtype {dtype}")
