"""What the constructors take. Every index is checked here, since the kernels trust them."""

import operator
from typing import Any

import numpy as np

import ruda

from .. import prim
from .._calls import Call, _dtype_of
from .._types import DType
from ._conversions import from_dense
from ._indexes import checked, index_type
from ._matrices import Matrix, Values, is_numpy
from ._patterns import Pattern

Shape = tuple[int, int]

_AXES = "rows", "columns"


def is_sparse(thing: Any) -> bool:
    """As SciPy's and CuPy's are."""
    return hasattr(thing, "tocsr") and hasattr(thing, "format")


def read(given: Any, format: str, shape: Any, dtype: DType | None) -> tuple[Matrix, str]:
    """The matrix, and the format that it is in. Three arrays are read as `format`. `dtype` is for one of zeros."""
    shape = None if shape is None else as_shape(shape)
    if is_sparse(given):
        as_shape(given.shape)
        given = given if given.format in ("csr", "csc", "coo") else given.tocsr()
        arrays = (given.row, given.col) if given.format == "coo" else (given.indices, given.indptr)
        return _of_arrays(given.data, *arrays, given.format, given.shape), given.format
    if not isinstance(given, tuple):
        as_shape((dense := _numbers("the matrix", given)).shape)
        return from_dense(dense), "coo"
    if given and all(isinstance(length, int | np.integer) for length in given):
        none = np.zeros(0, np.int32)
        return _of_arrays(np.zeros(0, dtype), none, none, "coo", as_shape(given)), "coo"
    if len(given) == 2 and hasattr(given[1], "__len__") and len(given[1]) == 2:
        return _of_arrays(given[0], given[1][0], given[1][1], "coo", shape), "coo"
    if len(given) == 3 and format != "coo":
        return _of_arrays(given[0], given[1], given[2], format, shape), format
    forms = "(data, (row, col)), " + "(data, indices, indptr), " * (format != "coo")
    raise ValueError(f"{format}_array takes {forms}a shape, or a dense or sparse matrix")


def as_shape(given: Any) -> Shape:
    lengths = tuple(map(operator.index, given))
    if len(lengths) != 2 or min(lengths) < 0:
        raise ValueError(f"a sparse matrix has two axes, and cannot have the shape {lengths}")
    return lengths


def _numbers(name: str, given: Any) -> Any:
    array = np.asarray(given) if is_numpy(given) else given if hasattr(given, "dtype") else ruda.asarray(given)
    if isinstance(given, np.ma.MaskedArray) or str(getattr(given, "layout", "")).startswith("torch.sparse"):
        raise TypeError(f"{name} cannot be a masked array or a sparse tensor: give the arrays that it is made of")
    if isinstance(array, np.ndarray) and array.dtype.kind in "OSUMm":
        raise TypeError(f"{name} must hold numbers, and has dtype {array.dtype}")
    return array


def vector(name: str, given: Any) -> Any:
    if (array := _numbers(name, given)).ndim != 1:
        raise ValueError(f"{name} must have one axis, and has shape {tuple(array.shape)}")
    return array


def _integers(name: str, given: Any) -> Any:
    if _dtype_of(array := vector(name, given)).kind in "iu":
        return array
    if len(array):
        raise TypeError(f"{name} must hold integers, and has dtype {array.dtype}")
    return np.zeros(0, np.int32)


def _length_for(indexes: ruda.Tensor) -> int:
    if not len(indexes):
        raise ValueError("the shape of a matrix with no entries cannot be inferred: give `shape`")
    return min(max(int(prim.max(indexes)) + 1, 0), 2**63 - 1)


def _of_arrays(data: Any, first: Any, second: Any, format: str, shape: Any) -> Matrix:
    names = ("row", "col") if format == "coo" else ("indices", "indptr")
    values, arrays = Values(vector("data", data)), list(map(_integers, names, (first, second)))
    for name, array in zip(names, arrays, strict=True):
        if name != "indptr" and len(array) != len(values.array):
            raise ValueError(f"data has {len(values.array)} elements, and {name} has {len(array)}")
    call = Call(f"{format}_array", *arrays, values.shared, follow_first=True)
    first, second, _ = call.tensors
    if format == "coo":
        pattern = _coordinates(first, second, shape or (_length_for(first), _length_for(second)))
    else:
        pattern = _compressed(first, second, shape and shape[:: 1 if format == "csr" else -1], format == "csc")
    if pattern.nnz < len(first):
        values = Values(values.array[: pattern.nnz])
    is_narrow = all(np.can_cast(tensor.dtype, np.int32) for tensor in (first, second))
    return Matrix(pattern, values, np.dtype(np.int32 if is_narrow else np.int64), format == "csc")


def _within(name: str, indexes: ruda.Tensor, dtype: DType, length: int, axis: int) -> ruda.Tensor:
    return checked(name, indexes, dtype, length - 1, f"the matrix has {length} {_AXES[axis]}")


def _coordinates(rows: ruda.Tensor, columns: ruda.Tensor, shape: Shape) -> Pattern:
    dtype = index_type(*shape, len(rows))
    rows, columns = _within("row", rows, dtype, shape[0], 0), _within("col", columns, dtype, shape[1], 1)
    return Pattern(shape, rows, columns, is_indptr=False)


def _compressed(indices: ruda.Tensor, indptr: ruda.Tensor, shape: Shape | None, by_columns: bool) -> Pattern:
    """As in SciPy, entries after the last row are dropped."""
    shape = shape or (max(len(indptr) - 1, 0), _length_for(indices))
    if len(indptr) != shape[0] + 1:
        raise ValueError(f"indptr has {len(indptr)} elements, and {shape[0]} {_AXES[by_columns]} need {shape[0] + 1}")
    dtype = index_type(*shape, len(indices))
    indptr = checked("indptr", indptr, dtype, len(indices), f"there are {len(indices)} entries", ascends=True)
    if start := int(indptr[0]):
        raise ValueError(f"indptr[0] is {start}, but must be 0")
    indices = _within("indices", indices[: int(indptr[-1])], dtype, shape[1], not by_columns)
    return Pattern(shape, indptr, indices, is_indptr=True)
