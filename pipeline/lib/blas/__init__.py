"""Products of matrices and vectors: NumPy's `matmul`, SciPy's BLAS, and the products that language models need."""

from ._grouped import grouped_mm
from ._int4 import int4_mm
from ._matmul import matmul
from ._routines import axpy, dot, dotc, dotu, gemm, gemv, nrm2
from ._scaled import scaled_mm

__all__ = ["axpy", "dot", "dotc", "dotu", "gemm", "gemv", "grouped_mm", "int4_mm", "matmul", "nrm2", "scaled_mm"]
