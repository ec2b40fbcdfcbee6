"""What the user may have meant by a name that is not there, or a function that a kernel cannot call."""

import difflib
import re
import sys
import types
from typing import Any

import numpy as np

from ...core import dtypes

_ELSEWHERE = {
    "ruda": {
        **{dtype.numpy_name: f"ruda.{dtype}" for dtype in dtypes.ALL},
        "syncthreads": "ruda.barrier()",
        "grid": "ruda.global_idx.x, or ruda.position() under .over",
        "gridsize": "ruda.grid_dim.x * ruda.block_dim.x",
        "laneid": "ruda.warp.lane",
        "program_id": "ruda.block_idx.x, or a piece's .index",
    },
    "ruda.tile": {
        "program_id": "ruda.block_idx.x, or a piece's .index",
        "num_programs": "ruda.grid_dim.x",
        "atomic_add": "ruda.atomic.add",
    },
    "ruda.atomic": {"sub": "ruda.atomic.add, with the value negated", "compare_and_swap": "ruda.atomic.cas"},
}
"""Numba's and Triton's names, where no likeness of spelling would find Ruda's."""

_FOR_CALLS = {
    r"numpy\.(zeros|ones|empty|full)": "For an array that a thread can write, use ruda.local(shape, dtype).",
    r"((numpy\.)?random|Random|RandomState|Generator)\..*": "Use ruda.lib.random, as in random.uniform(key, i).",
    r"ruda\.sync": "That waits on the host. For a block's threads, use ruda.barrier().",
    r"ruda\.lib\..*": "Call it on the host, between launches.",
}


def for_call(name: str) -> str:
    found = (remedy for pattern, remedy in _FOR_CALLS.items() if re.fullmatch(pattern, name))
    return next(found, "Call it on the host, and pass in what it gives.")


def host_name(function: Any) -> str | None:
    """The public name of a function of Ruda's or of its libraries'. Those of `random` also serve kernels."""
    if not isinstance(function, types.FunctionType):
        return None
    parts, name = str(function.__module__).split("."), function.__name__
    module = ".".join(parts[:3] if parts[:2] == ["ruda", "lib"] else parts[:1])
    if parts[0] != "ruda" or module == "ruda.lib.random" or module not in sys.modules:
        return None
    names = vars(sys.modules[module])
    return f"{module}.{name}" if name in names.get("__all__", ()) and names.get(name) is function else None


def for_tensor(name: str) -> str | None:
    """It lacks the members of pieces and of tiles."""
    if name in ("origin", "index", "load", "store"):
        return "Pass it as ruda.partition(t, shape), or use tile.load and tile.store on the whole tensor."
    if name in ("sum", "min", "max", "any", "all"):
        return f"Write {name}(t), which loops over it, or read a tile of it with tile.load."
    return None


def public_name(module: types.ModuleType) -> str:
    return module.__name__.replace("ruda.language.", "ruda.")


def instead_of(module: types.ModuleType, name: str) -> str:
    if ours := _ELSEWHERE.get(shown := public_name(module), {}).get(name):
        return f"Write {ours}."
    if shown == "ruda.tile" and name in np.__all__:
        return f"Write np.{name}: tiles take NumPy's functions."
    names = vars(module).get("__all__") or [one for one in vars(module) if not one.startswith("_")]
    close = difflib.get_close_matches(name.lower(), names, n=1, cutoff=0.7)
    return f"The nearest name is {shown}.{close[0]}." if close else "Check the name."
