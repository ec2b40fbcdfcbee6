"""Making sparse matrices and converting them, beside SciPy."""

import numpy as np
import pytest
from samples.sparse import assert_same, numbers, of_lengths, scipy_sparse

import ruda
from ruda.lib import sparse

FORMATS = "coo", "csr", "csc"
SHAPES = {"untidy": ([0, 9, 40, 0, 3, 1, 0], 11), "no-entries": ([0, 0], 3), "no-rows": ([], 3), "no-columns": ([0], 0)}


def assert_like(found, expected):
    assert (found.format, found.shape, found.ndim) == (expected.format, expected.shape, 2)
    assert (found.dtype, found.nnz) == (expected.dtype, expected.nnz)
    for name in "data", *(("row", "col") if expected.format == "coo" else ("indices", "indptr")):
        assert_same(getattr(found, name), getattr(expected, name))


def shuffled(rng, reference):
    order, coo = rng.permutation(reference.nnz), reference.tocoo()
    return scipy_sparse.coo_array((coo.data[order], (coo.row[order], coo.col[order])), shape=coo.shape)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("shape", SHAPES)
def test_conversions_keep_and_merge_what_scipy_does(shape, format):
    reference = of_lengths(rng := np.random.default_rng(0), *SHAPES[shape])
    reference = shuffled(rng, reference) if format == "coo" else reference.asformat(format)
    a = getattr(sparse, f"{format}_array")(reference)
    for found, expected in (a, reference), (a.T, reference.T), (a.transpose((1, 0), copy=True).T, reference):
        assert_like(found, expected)
        assert_same(found.toarray(), expected.toarray())
        for to in FORMATS:
            assert_like(getattr(found, f"to{to}")(), expected.asformat(to))
            assert_like(getattr(sparse, f"{to}_array")(found), expected.asformat(to))


@pytest.mark.large
@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_large_conversions(index):
    rng = np.random.default_rng(1)
    reference = of_lengths(rng, rng.pareto(0.7, 3000).clip(max=50_000), 70_000, index=index)
    assert_like(sparse.csr_array(reference).T.tocsr(), reference.T.tocsr())
    assert_like(sparse.csr_array(coo := shuffled(rng, reference)), coo.tocsr())
    assert_like(sparse.csr_array(coo := shuffled(rng, coo.tocsr())), coo.tocsr())


@pytest.mark.only("cpu", "cuda")
@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("format", [*FORMATS, "bsr", "dia", "dok", "lil"])
def test_every_scipy_class(format, kind):
    dense = numbers(np.random.default_rng(2), (6, 8)) * np.tri(6, 8, 2, np.float32)
    given = getattr(scipy_sparse, f"{format}_{kind}")(dense)
    assert_like(sparse.csr_array(given), scipy_sparse.csr_array(given))
    assert_same(sparse.coo_array(given).toarray(), dense)


@pytest.mark.only("cpu", "cuda", "wgpu")
def test_dense_arrays(client):
    dense = numbers(np.random.default_rng(3), (40, 66)).clip(0)[::-1, ::2]
    for given in dense, client.array(dense.T).T:
        assert_like(a := sparse.csr_array(given), scipy_sparse.csr_array(dense))
        assert type(a.data) is type(a.indices) is type(a.toarray()) is type(given)
    out = np.full((33, 40), 9, np.float32).T
    assert a.toarray(out=out) is out and np.array_equal(out, dense)
    assert_same(by_columns := sparse.coo_array(dense).toarray("F"), dense)
    assert by_columns.flags.f_contiguous


@pytest.mark.only("cpu", "cuda")
@pytest.mark.parametrize(
    "given, options",
    [
        ((3, 4), {}),
        ((0, 0), {"dtype": np.int8}),
        ([[0, 2], [np.nan, -0.0]], {}),
        ([[0, 1j], [0, 0]], {"shape": (2, 2)}),
        (np.zeros((0, 3)), {}),
        (np.zeros((3, 0), bool), {}),
        (np.array([[0.5, 0, 2]]), {"dtype": np.int32}),
        (([1, 2, 3], [4, 0, 4], [0, 1, 1, 3]), {}),
        (([1, 2, 3], [1, 0, 99], [0, 1, 2]), {"shape": (2, 2)}),
        (([1.5, 1.5, 3], ([2, 2, 0], [1, 1, 5])), {"dtype": np.int32}),
        (([True, True, False], np.array([[2, 2, 0], [1, 1, 5]], np.uint8)), {"shape": (9, 9)}),
        ((np.array([1, 2], ">f4"), np.array([1, 0], np.int16), np.array([0, 2], np.uint32)), {"dtype": np.float32}),
        (scipy_sparse.coo_array(([1.5, 1.5], ([0, 0], [1, 1]))), {"dtype": np.int32}),
    ],
)
def test_other_forms(given, options):
    assert_like(sparse.csr_array(given, **options), scipy_sparse.csr_array(given, **options))


@pytest.mark.parametrize(
    "given, shape, message",
    [
        (([1, 2], [0, 3], [0, 1, 2]), (2, 3), r"indices\[1\] is 3, but the matrix has 3 columns"),
        (([1, 2], [-1, -2], [0, 1, 2]), None, r"indices\[0\] is -1, but an index cannot be negative"),
        (([1, 2], [0, 2**32], [0, 1, 2]), (2, 3), r"indices\[1\] is 4294967296"),
        (([1], np.array([2**64 - 1], np.uint64), [0, 1]), (1, 3), r"indices\[0\] is 18446744073709551615"),
        (([1], [0], [0, 1]), (1, 0), "the matrix has 0 columns"),
        (([1, 2], [0, 1], [0, 2, 1, 2]), (3, 3), r"indptr\[2\] is 1, but the one before it is 2"),
        (([1, 2], [0, 1], [0, 1, 3]), (2, 3), r"indptr\[2\] is 3, but there are 2 entries"),
        (([1, 2], [0, 1], [1, 1, 2]), (2, 3), r"indptr\[0\] is 1, but must be 0"),
        (([1, 2], [0, 1], [0, 2]), (2, 3), "indptr has 2 elements, and 2 rows need 3"),
        (([1], [0], []), None, "indptr has 0 elements"),
        (([1, 2], [0], [0, 1]), None, "data has 2 elements, and indices has 1"),
        (([1, 2], ([0, 2], [0, 0])), (2, 3), r"row\[1\] is 2, but the matrix has 2 rows"),
        (([1, 2], ([0, 1], [0, -5])), (2, 3), r"col\[1\] is -5"),
        (([1, 2], ([0, 1], [0])), None, "data has 2 elements, and col has 1"),
        (([], ([], [])), None, "cannot be inferred"),
        (([[1]], [0], [0, 1]), None, "data must have one axis"),
        (([1], [0], [0, 1], [0]), None, "csr_array takes"),
        (([1], 5), None, "csr_array takes"),
        ((2, -1), None, "cannot have the shape"),
        (np.ones((2, 2, 2)), None, "has two axes"),
        (np.ones((2, 2)), (2, 3), r"`shape` is \(2, 3\), but the matrix has shape \(2, 2\)"),
    ],
)
def test_malformed_input_is_named(given, shape, message):
    with pytest.raises(ValueError, match=message):
        sparse.csr_array(given, shape)


@pytest.mark.only("cpu")
def test_other_refusals():
    (broken := scipy_sparse.csc_array(np.eye(3))).indices[1] = 3
    with pytest.raises(ValueError, match=r"indices\[1\] is 3, but the matrix has 3 rows"):
        sparse.csr_array(broken)
    for given, message in (([1], [0.0], [0, 1]), "indices must hold integers"), ([["a"]], "must hold numbers"):
        with pytest.raises(TypeError, match=message):
            sparse.csr_array(given)
    with pytest.raises(TypeError, match="masked"):
        sparse.csr_array(np.ma.ones((2, 2)))
    with pytest.raises(TypeError, match="maxprint"):
        sparse.csr_array((2, 2), maxprint=3)
    a = sparse.csr_array(np.eye(2))
    for wrong, name in (lambda: a.transpose((0, 1)), "axes"), (lambda: a.toarray("K"), "order"):
        with pytest.raises(ValueError, match=name):
            wrong()
    with pytest.raises(ruda.LaunchError, match="different devices"):
        sparse.csr_array((ruda.ComputeClient("sim").array([1]), ruda.ComputeClient("cpu").array([0]), [0, 1]))


def test_no_change_to_an_array_leaves_a_stale_matrix(client):
    data, indices, indptr, x = np.float32([1, 2]), np.int32([1, 0]), np.int32([0, 1, 2]), np.float32([10, 100])
    a = sparse.csr_array((data, indices, indptr), (2, 2))
    data[:] = indices[:] = indptr[:] = 9
    for array in a.data, a.indices, a.indptr:
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    assert list(a @ x) == [100, 20]
    a.data = a.data * 2
    assert list(a @ x) == [200, 40]
    with pytest.raises(ValueError, match="data has 3 elements"):
        a.data = np.ones(3)
    data, indices = client.array(np.float32([1, 2])), client.array(np.int32([1, 0]))
    a = sparse.csr_array((data, indices, np.int32([0, 1, 2])), (2, 2))
    transposed, copy = a.T, sparse.csr_array(a, copy=True)
    assert a.data is data and list(transposed @ x) == [200, 10]
    data[0], indices[:] = 5, 77
    assert list(a @ x) == [500, 20] and list(transposed @ x) == [200, 50] and list(copy @ x) == [100, 20]
