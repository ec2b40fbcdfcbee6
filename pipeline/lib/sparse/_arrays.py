"""The formats, as users see them."""

from typing import Any, ClassVar, Self, TypeVar

from .._types import DType, dtype_named
from . import _conversions, _inputs, _products
from ._conversions import index_array, with_dtype
from ._matrices import Matrix


class _Sparse:
    format: ClassVar[str]
    """"csr", "csc" or "coo", as the class is named."""
    ndim = 2
    """Always 2."""
    # NumPy and CuPy then leave `x @ a` to `__rmatmul__`.
    __array_ufunc__ = None

    def __init__(self, arg1: Any, shape: Any = None, dtype: Any = None, copy: bool = False) -> None:
        """From a sparse or dense matrix, `(data, (row, col))`, `(data, indices, indptr)`, or a shape."""
        dtype = None if dtype is None else dtype_named(dtype)
        is_ours = isinstance(arg1, _Sparse)
        matrix, format = (arg1._matrix, arg1.format) if is_ours else _inputs.read(arg1, self.format, shape, dtype)
        if shape is not None and _inputs.as_shape(shape) != matrix.shape:
            raise ValueError(f"`shape` is {tuple(shape)}, but the matrix has shape {matrix.shape}")
        # SciPy casts a matrix after it has summed the duplicates, and loose entries before.
        matrix = _cast(matrix, dtype if isinstance(arg1, tuple) else None, False)
        self._matrix: Matrix = _cast(_converted(matrix, format, self.format), dtype, copy)
        if (values := self._matrix.values).shared is None:
            # Its first product can then be captured.
            values.tensor(values.call(type(self).__name__))

    @classmethod
    def _of(cls, matrix: Matrix, copy: bool = False) -> Self:
        made = object.__new__(cls)
        made._matrix = _cast(matrix, None, copy)
        return made

    def __repr__(self) -> str:
        return f"<{self.format}_array of shape {self.shape} and dtype {self.dtype}, with {self.nnz} stored elements>"

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of columns."""
        return self._matrix.shape

    @property
    def dtype(self) -> DType:
        """The values' type."""
        return self._matrix.values.dtype

    @property
    def nnz(self) -> int:
        """The number of stored entries. Duplicates and explicit zeros count."""
        return self._matrix.stored.nnz

    @property
    def data(self) -> Any:
        """The values. A NumPy array is read-only: assign another."""
        return self._matrix.values.array

    @data.setter
    def data(self, values: Any) -> None:
        if len(values := _inputs.vector("data", values)) != self.nnz:
            raise ValueError(f"data has {len(values)} elements, and the matrix has {self.nnz} entries")
        self._matrix = self._matrix.with_values(values)

    def tocsr(self, copy: bool = False) -> "csr_array":
        """The matrix in CSR. Duplicates are summed on the way from COO."""
        return self._to(csr_array, copy)

    def tocsc(self, copy: bool = False) -> "csc_array":
        """The matrix in CSC. Duplicates are summed on the way from COO."""
        return self._to(csc_array, copy)

    def tocoo(self, copy: bool = False) -> "coo_array":
        """The matrix in COO."""
        return self._to(coo_array, copy)

    def _to(self, kind: type["Format"], copy: bool) -> "Format":
        if isinstance(self, kind) and not copy:
            return self
        return kind._of(_converted(self._matrix, self.format, kind.format), copy)

    def toarray(self, order: str | None = None, out: Any = None) -> Any:
        """A dense array of the values' kind, with duplicates summed."""
        if order not in (None, "C", "F") or (order and out is not None):
            raise ValueError(f"toarray: `order` is {order!r}, but can only be 'C' or 'F', and only without `out`")
        return _conversions.to_dense(self._matrix, order == "F", out)

    def transpose(self, axes: Any = None, copy: bool = False) -> "_Sparse":
        """The same arrays, so CSR becomes CSC. Its `tocsr()` moves the entries."""
        if axes is not None and tuple(axes) != (1, 0):
            raise ValueError(f"transpose: `axes` is {axes}, but can only be (1, 0)")
        return _TRANSPOSES[self.format]._of(self._matrix.T, copy)

    @property
    def T(self) -> "_Sparse":
        """`transpose()`"""
        return self.transpose()

    def __matmul__(self, dense: Any) -> Any:
        """The product with a dense array."""
        return matmul(self, dense)

    def __rmatmul__(self, dense: Any) -> Any:
        return matmul(dense, self)

    dot = __matmul__


Format = TypeVar("Format", bound=_Sparse)


class _Compressed(_Sparse):
    @property
    def indices(self) -> Any:
        """A copy of each entry's column, or in CSC its row."""
        return index_array(self._matrix, self._matrix.stored.columns)

    @property
    def indptr(self) -> Any:
        """A copy of where each row starts, or in CSC each column."""
        return index_array(self._matrix, self._matrix.stored.by_rows.indptr)


class csr_array(_Compressed):
    """`scipy.sparse.csr_array`: row `i` has `data[k]` in column `indices[k]`, for `k` in `range(*indptr[i:i + 2])`."""

    format = "csr"


class csc_array(_Compressed):
    """`scipy.sparse.csc_array`: the same arrays as its transpose has in CSR."""

    format = "csc"


class coo_array(_Sparse):
    """`scipy.sparse.coo_array`: `data[k]` lies at `(row[k], col[k])`."""

    format = "coo"

    @property
    def row(self) -> Any:
        """A copy of each entry's row."""
        return index_array(self._matrix, self._matrix.pattern(self._matrix.stored.client).rows)

    @property
    def col(self) -> Any:
        """A copy of each entry's column."""
        return index_array(self._matrix, self._matrix.pattern(self._matrix.stored.client).columns)

    @property
    def coords(self) -> tuple[Any, Any]:
        """`(row, col)`"""
        return self.row, self.col


_TRANSPOSES: dict[str, type[_Sparse]] = {"csr": csc_array, "csc": csr_array, "coo": coo_array}


def _converted(matrix: Matrix, old: str, new: str) -> Matrix:
    """As in SciPy, duplicates are summed only on the way from COO."""
    if new in (old, "coo"):
        return matrix
    made = _conversions.compressed(matrix.T if new == "csc" else matrix, merges=old == "coo")
    # Whether the values are shared must not depend on the order that the entries happened to be in.
    return _cast(made.T if new == "csc" else made, None, copy=made.values is matrix.values)


def _cast(matrix: Matrix, dtype: DType | None, copy: bool) -> Matrix:
    dtype = matrix.values.dtype if dtype is None else dtype
    is_needed = dtype != matrix.values.dtype or (copy and matrix.values.shared is not None)
    return with_dtype(matrix, dtype) if is_needed else matrix


def _is_dense(operand: Any) -> bool:
    return operand is not None and not _inputs.is_sparse(operand)


def matmul(a: Any, b: Any, *, out: Any = None) -> Any:
    """`a @ b`, where one is a sparse matrix of this module's and the other is dense, with one or two axes."""
    sparse, dense = (a, b) if isinstance(a, _Sparse) else (b, a)
    if not isinstance(sparse, _Sparse) or not _is_dense(dense):
        kinds = " and ".join(f"{type(one).__module__}.{type(one).__name__}" for one in (a, b))
        raise TypeError(f"matmul takes one sparse matrix of ruda.lib.sparse and one dense array, not {kinds}")
    return _products.product(sparse._matrix, dense, sparse is b, out)


def sddmm(a: Format, left: Any, right: Any, *, out: Any = None) -> Format:
    """`a * (left @ right)`, with the format and the entries of `a`. `out` is for its `data`."""
    if not isinstance(a, _Sparse) or not (_is_dense(left) and _is_dense(right)):
        raise TypeError("sddmm takes one sparse matrix of ruda.lib.sparse, and then two dense arrays")
    return a._of(a._matrix.with_values(_products.sampled(a._matrix, left, right, out)))
