"""Sparse matrices and their products with dense arrays, following `scipy.sparse`."""

from ._arrays import coo_array, csc_array, csr_array, matmul, sddmm

__all__ = ["coo_array", "csc_array", "csr_array", "matmul", "sddmm"]
