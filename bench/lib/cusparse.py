"""cuSPARSE called directly, since PyTorch neither lets it prepare a matrix nor uses its transposition."""

import ctypes
from ctypes import byref, c_int64, c_size_t, c_void_p
from functools import cache

import torch

_INDEX_32, _FROM_0, _AS_IT_IS, _CSR_ALG1, _WITH_VALUES, _CSR2CSC_ALG1 = 2, 0, 0, 2, 1, 1
_TYPES = {torch.float32: (0, ctypes.c_float), torch.float64: (1, ctypes.c_double)}


@cache
def _library():
    """PyTorch has loaded it."""
    return ctypes.CDLL("libcusparse.so.12")


def _call(name, *arguments):
    plain = (c_void_p(one.data_ptr()) if torch.is_tensor(one) else one for one in arguments)
    if status := getattr(_library(), f"cusparse{name}")(*plain):
        raise RuntimeError(f"cusparse{name} gave the status {status}")


def _create(kind, *arguments):
    _call(f"Create{kind}", byref(made := c_void_p()), *arguments)
    return made


def _buffer(name, *arguments):
    _call(f"{name}_bufferSize", *arguments, byref(size := c_size_t()))
    return torch.empty(size.value + 1, dtype=torch.uint8, device="cuda")


def _run(name, handle, *arguments):
    _call("SetStream", handle, c_void_p(torch.cuda.current_stream().cuda_stream))
    _call(name, handle, *arguments)


def spmv(a, x, y):
    """The work of `y = a @ x`, which needs those tensors to be kept."""
    (dtype, number), sizes = _TYPES[x.dtype], map(c_int64, (*a.shape, len(a.values())))
    matrix = _create("Csr", *sizes, a.crow_indices(), a.col_indices(), a.values(), _INDEX_32, _INDEX_32, _FROM_0, dtype)
    source, to = (_create("DnVec", c_int64(len(one)), one, dtype) for one in (x, y))
    arguments = _create(""), _AS_IT_IS, byref(number(1)), matrix, source, byref(number(0)), to, dtype, _CSR_ALG1
    _run("SpMV_preprocess", *arguments, buffer := _buffer("SpMV", *arguments))
    return lambda: _run("SpMV", *arguments, buffer)


def transpose(a):
    """Work that gives the transpose's data, indices and indptr."""
    given = a.values(), a.crow_indices(), a.col_indices()
    data, indptr, indices = made = torch.empty_like(given[0]), given[1].new_empty(a.shape[1] + 1), given[2].clone()
    options = _TYPES[a.dtype][0], _WITH_VALUES, _FROM_0, _CSR2CSC_ALG1
    arguments = _create(""), *a.shape, len(data), *given, *made, *options
    buffer = _buffer("Csr2cscEx2", *arguments)

    def work():
        _run("Csr2cscEx2", *arguments, buffer)
        return data, indices, indptr

    return work
