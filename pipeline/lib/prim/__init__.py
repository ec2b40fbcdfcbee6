"""NumPy's reductions, scans, sorts and counts along any axis, and PyTorch's top-k."""

from ._counts import bincount
from ._reductions import argmax, argmin, max, min, sum
from ._scans import cumsum
from ._selections import compress
from ._sorts import argsort, sort, topk

__all__ = ["argmax", "argmin", "argsort", "bincount", "compress", "cumsum", "max", "min", "sort", "sum", "topk"]
