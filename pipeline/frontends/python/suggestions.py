"""What the user may have meant by a name that a module lacks."""

import difflib
import types

import numpy as np

_ELSEWHERE = {
    "ruda": {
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
