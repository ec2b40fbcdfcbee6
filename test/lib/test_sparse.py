"""Sparse products beside SciPy's. Whole numbers make sums exact in any order, so a lost term cannot hide."""

import numpy as np
import pytest
from samples.sparse import LENGTHS, assert_same, numbers, of_lengths, scipy_sparse

import ruda
from ruda.lib import sparse


@pytest.mark.parametrize("lengths", LENGTHS)
def test_rows_of_any_lengths(lengths):
    rng = np.random.default_rng(0)
    reference = of_lengths(rng, LENGTHS[lengths](rng), 300)
    a = sparse.csr_array(reference)
    for x in numbers(rng, 300), numbers(rng, (300, 4)):
        assert_same(a @ x, reference @ x)


@pytest.mark.parametrize("seed", range(12))
def test_random_matrices_on_either_side(seed):
    rng = np.random.default_rng(seed)
    height, width, count = rng.integers(1, 400), rng.integers(1, 400), rng.choice([1, 3, 8, 33])
    reference = of_lengths(rng, rng.pareto(0.8, height).clip(max=3000), width).asformat(["csr", "coo", "csc"][seed % 3])
    a = getattr(sparse, f"{reference.format}_array")(reference)
    for x in numbers(rng, width), numbers(rng, (width, count)):
        assert_same(a @ x, reference @ x)
        assert_same(x.T @ a.T, x.T @ reference.T)
    for x in numbers(rng, height), numbers(rng, (count, height)):
        assert_same(x @ a, x @ reference)
        assert_same(a.T.dot(x.T), reference.T @ x.T)


@pytest.mark.parametrize("depth", [32, 0, 1, 5, 67, 200])
def test_sddmm(depth):
    rng = np.random.default_rng(depth)
    reference = of_lengths(rng, rng.integers(0, 9, 70), 50)
    u, v = numbers(rng, (70, depth)), numbers(rng, (depth, 50))
    for a, left, right in (reference, u, v), (reference.T, v.T, u.T), (reference.tocoo(), u, v):
        found = sparse.sddmm(getattr(sparse, f"{a.format}_array")(a), left, right)
        assert (found.format, found.shape) == (a.format, a.shape)
        assert_same(found.data, a.data * (left @ right)[a.tocoo().coords])


@pytest.mark.only("cpu", "cuda")
@pytest.mark.parametrize(
    "name", ["airfoil", "bar", "helmholtz_2D", "knot", "local_disc_galerkin_diffusion", "recirc_flow", "unit_square"]
)
def test_the_matrices_of_finite_elements(name):
    reference = pytest.importorskip("pyamg.gallery").load_example(name)["A"]
    a, x = sparse.csr_array(reference), np.random.default_rng(0).standard_normal((reference.shape[0], 2))
    for found, expected in (a @ x[:, 0].copy(), reference @ x[:, 0]), (x.T @ a, x.T @ reference):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-14 * abs(expected).max(), strict=True)


@pytest.mark.only("cpu", "cuda")
def test_stencils_and_blocks():
    gallery = pytest.importorskip("pyamg.gallery")
    for reference in gallery.poisson((30, 20, 10), format="dia"), gallery.linear_elasticity((20, 30))[0]:
        x = np.random.default_rng(0).standard_normal(reference.shape[1])
        expected = reference @ x
        np.testing.assert_allclose(sparse.csr_array(reference) @ x, expected, rtol=0, atol=1e-14 * abs(expected).max())


TYPES = "c8 f4", "f8 f8", "c16 c8", "i4 f4", "i8 i4", "i1 i1", "u1 i1", "? ?", "f4 f2", "u8 i8"


@pytest.mark.parametrize("index, dtypes", list(zip([np.int64, np.int32] * 5, TYPES, strict=True)))
def test_types(index, dtypes):
    rng, (matrix_type, dense_type) = np.random.default_rng(0), dtypes.split()
    reference = of_lengths(rng, [0, 5, 21_000, 1, 300, 0], 40, matrix_type, index)
    a, x, left = sparse.csr_array(reference), numbers(rng, (40, 16), dense_type), numbers(rng, (6, 16), dense_type)
    if dtypes == "u8 i8":
        reference.data, x, left = reference.data % 7, abs(x), abs(left)
        a.data = reference.data
    assert_same(a @ x, reference @ x)
    assert_same(a @ x[:, 0].copy(), reference @ x[:, 0])
    dtype = np.result_type(matrix_type, dense_type)
    dots = (left.astype(dtype) @ x.T.astype(dtype))[reference.tocoo().coords]
    assert_same(sparse.sddmm(a, left, x.T).data, reference.data * dots)


@pytest.mark.only("cpu", "cuda", "wgpu")
def test_narrow_floats_are_summed_in_f32():
    ones = np.ones(5000, np.float16)
    a = sparse.csr_array((ones, np.arange(5000, dtype=np.int32), np.int32([0, 5000])), (1, 5000))
    assert_same(a @ ones, np.float16([5000]))
    assert_same(a @ np.ones((5000, 8), np.float16), np.full((1, 8), 5000, np.float16))


def test_a_special_value_reaches_only_its_rows(client):
    if not client.capabilities.ieee_floats:
        pytest.skip("it promises no NaN")
    rng = np.random.default_rng(0)
    reference, x = of_lengths(rng, [*rng.integers(0, 40, 200), 3000], 300), numbers(rng, (300, 4))
    reference.data[::501], x[0], x[7, 0] = np.inf, np.nan, -np.inf
    for operand in x, x[:, 0].copy():
        assert_same(sparse.csr_array(reference) @ operand, reference @ operand)


@pytest.mark.large
def test_large_products_are_accurate_and_repeat(client):
    rng = np.random.default_rng(0)
    reference = of_lengths(rng, [*rng.pareto(1, 50_000).clip(max=10**5), 10**6], 20_000)
    reference.data = rng.standard_normal(reference.nnz, np.float32)
    a, exact = sparse.csr_array(reference), reference.astype(np.float64)
    sizes = scipy_sparse.csr_array((abs(reference.data), reference.indices, reference.indptr))
    for x in rng.standard_normal(20_000, np.float32), rng.standard_normal((20_000, 4), np.float32):
        first, *others = ((a @ client.array(x)).numpy() for _ in range(4))
        assert all(np.array_equal(first, other) for other in others)
        assert (abs(first - exact @ x) <= 1e-6 * (sizes @ abs(x))).all()


@pytest.mark.only("cpu", "cuda", "sim")
def test_columns_past_32_bits(client):
    width = 2**33
    a = sparse.csr_array((np.float32([1, 2, 4]), [width - 1, 2**31, 5], [0, 2, 3]), (2, width))
    assert a.indices.tolist() == [width - 1, 2**31, 5]
    x = client.array(np.float32([[1, 10]])).broadcast_to((width, 2))
    assert_same(a @ x[:, 1], np.float32([30, 40]))
    assert_same(a @ x, np.float32([[3, 30], [4, 40]]))


def small():
    reference = of_lengths(rng := np.random.default_rng(0), [3, 0, 9, 1, 4], 6)
    return reference, numbers(rng, 6), numbers(rng, (6, 4))


@pytest.mark.only("cpu", "cuda", "sim")
def test_any_strides_and_out(client):
    reference, x, b = small()
    spaced = [
        client.array(np.repeat(one[::-1], 2))[::-2] for one in (reference.data, reference.indices, reference.indptr)
    ]
    a, room = sparse.csr_array(tuple(spaced), reference.shape), client.zeros((4, 10), np.float32)
    out = room[:, ::-2].T
    assert sparse.matmul(a, client.array(b.T[::-1])[::-1].T, out=out) is out
    assert_same(out, reference @ b)
    assert not room.numpy()[:, ::2].any()
    vector = client.array(x)
    assert_same(sparse.matmul(a, vector, out=vector[1:]), reference @ x)
    assert_same(sparse.matmul(x, a.T, out=np.empty(5)), (reference @ x).astype(float))
    assert sparse.sddmm(a, client.array(b[1:]), client.array(b).T, out=a.data).data is a.data
    assert_same(a.data, reference.data * (b[1:] @ b.T)[reference.tocoo().coords])


@pytest.mark.parametrize("shape", [(5, 0), (0, 5), (0, 0)])
def test_empty_shapes(shape):
    a, (height, width) = sparse.coo_array(shape, dtype=np.float32), shape
    for count in (), (0,), (4,):
        assert_same(a @ np.ones((width, *count), np.float32), np.zeros((height, *count), np.float32))
        assert_same(np.ones((*count, height), np.float32) @ a, np.zeros((*count, width), np.float32))
    assert sparse.sddmm(a, np.ones((height, 3), np.float32), np.ones((3, width), np.float32)).nnz == 0


@pytest.mark.only("cpu", "cuda")
def test_the_result_is_of_the_dense_kind(client, torch, place):
    reference, x, _ = small()
    kinds = np.array, client.array, torch.tensor, lambda array: torch.tensor(array, device=place)
    for matrix_kind in kinds:
        a = sparse.csr_array(tuple(map(matrix_kind, (reference.data, reference.indices, reference.indptr))), (5, 6))
        assert type(a.indptr) is type(a.tocsc().data) is type(a.toarray()) is type(a.data)
        for operand in (kind(x) for kind in kinds):
            for found in a @ operand, operand @ a.T:
                assert type(found) is type(operand) and getattr(found, "device", 0) == getattr(operand, "device", 0)
                assert_same(ruda.asarray(found), reference @ x)


@pytest.mark.only("cpu", "cuda")
def test_a_host_matrix_follows_its_operand_and_stays(client):
    (reference, x, _), other = small(), ruda.ComputeClient("sim" if client == ruda.ComputeClient("cpu") else "cpu")
    a, there = sparse.csr_array(reference), other.array(x)
    assert (a @ there).client == other
    with other.capture() as graph:
        found = a @ there
    graph.replay()
    assert_same(found, reference @ x)
    with pytest.raises(ruda.LaunchError, match="different devices"):
        sparse.csr_array(client.array(reference.toarray())) @ there


@pytest.mark.only("cpu", "cuda", "vulkan")
def test_products_can_be_captured(client):
    reference, x, b = small()
    a, vector, matrix = sparse.csr_array(reference), client.zeros(6, np.float32), client.array(b)
    with pytest.raises(ruda.LaunchError, match="graph"), client.capture():
        vector[1:] @ a
    assert_same(x[1:] @ a, x[1:] @ reference)
    with client.capture() as graph:
        found = (a @ vector) @ a, a @ matrix, sparse.sddmm(a, matrix[1:], matrix.T).data
    vector[...] = x
    graph.replay()
    dots = (b[1:] @ b.T)[reference.tocoo().coords]
    for one, expected in zip(found, ((reference @ x) @ reference, reference @ b, reference.data * dots), strict=True):
        assert_same(one, expected)


@pytest.mark.only("cuda")
def test_pytorch_and_cupy_on_a_gpu(torch):
    reference, x, _ = small()
    a, vector = sparse.csr_array(reference), torch.zeros(6, device="cuda")
    (a @ vector) @ a
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        found = (a @ vector) @ a
    vector += torch.tensor(x, device="cuda")
    graph.replay()
    assert_same(found.cpu(), (reference @ x) @ reference)
    nothing, out = sparse.csr_array((5, 6), dtype=np.float32), torch.ones(5, device="cuda")
    sparse.matmul(nothing, vector, out=out)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        sparse.matmul(nothing, vector, out=out)
    out += 1
    graph.replay()
    assert not out.any()
    cupy, cupy_sparse = pytest.importorskip("cupy"), pytest.importorskip("cupyx.scipy.sparse")
    a = sparse.csr_array(cupy_sparse.csr_matrix(reference))
    assert_same(((a @ cupy.asarray(x)) @ a).get(), (reference @ x) @ reference)


@pytest.mark.only("cpu", "cuda")
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_gradients(torch, place, dtype):
    coords, rng = ([2, 0, 2, 1, 2], [1, 3, 0, 1, 1]), np.random.default_rng(0)

    def everything(data, x, left, right):
        a = sparse.coo_array((data, coords), (3, 4))
        again = sparse.csr_array(a.toarray() + 9, dtype=np.complex128)
        return a @ x, left.T @ a, a.tocsr() @ right.T, sparse.sddmm(a, left, right).data, again.tocsc().data

    inputs = [numbers(rng, 5, dtype), numbers(rng, 4, float), numbers(rng, (3, 2), dtype), numbers(rng, (2, 4), dtype)]
    leaves = [torch.tensor(one, device=place, requires_grad=True) for one in inputs]
    assert torch.autograd.gradcheck(everything, leaves, fast_mode=True)


@pytest.mark.only("cpu")
def test_wrong_operands_are_named():
    reference, x, b = small()
    a = sparse.csr_array(reference)
    for wrong, error, message in [
        (lambda: a @ x[1:], ValueError, r"dimension mismatch between \(5, 6\) and \(5,\)"),
        (lambda: b @ a, ValueError, r"dimension mismatch between \(6, 4\) and \(5, 6\)"),
        (lambda: a @ 2.0, ValueError, "one or two axes"),
        (lambda: a @ b[None], ValueError, "one or two axes"),
        (lambda: a @ None, TypeError, "one dense array"),
        (lambda: a @ a.T, TypeError, "one dense array"),
        (lambda: a @ reference.T, TypeError, "one dense array"),
        (lambda: sparse.matmul(reference, x), TypeError, "of ruda.lib.sparse"),
        (lambda: sparse.matmul(a, x, out=np.empty(6)), ValueError, "`out` has shape"),
        (lambda: sparse.sddmm(a, b, b.T), ValueError, r"no product of shape \(5, 6\)"),
        (lambda: sparse.sddmm(reference, b[1:], b.T), TypeError, "of ruda.lib.sparse"),
    ]:
        with pytest.raises(error, match=message):
            wrong()
