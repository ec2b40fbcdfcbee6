"""Sparse matrices and their products with dense arrays, following `scipy.sparse`.

a = sparse.csr_array(scipy_matrix)
y = a @ x
"""

from ._arrays import coo_array, csc_array, csr_array, matmul, sddmm

__all__ = ["coo_array", "csc_array", "csr_array", "matmul", "sddmm"]
