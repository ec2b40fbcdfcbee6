"""Data for the tests of tiles, tensors that lie awkwardly in a device's memory, and what NumPy makes of a window."""

import numpy as np

import ruda
from ruda import tile

ARRANGEMENTS = ("rows", "columns", "shifted", "strided", "reversed")
"""The first two are aligned whatever their shape, so new shapes of them compile nothing."""


def floats(*shape, dtype=np.float32, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


def whole(*shape, dtype=np.float32, most=3, seed=0):
    """Small whole numbers, whose sums and products are exact in any order and precision."""
    rng, kind = np.random.default_rng([seed, *shape]), np.dtype(dtype).kind
    values = rng.integers(0 if kind in "bu" else -most, 2 if kind == "b" else most + 1, shape)
    return (values + 1j * rng.integers(-most, most + 1, shape) if kind == "c" else values).astype(dtype)


def exact(array):
    """In a type in which NumPy computes without loss."""
    array = np.asarray(array)
    return array if array.dtype.kind in "biu" else array.astype(complex if array.dtype.kind == "c" else float)


def assert_equal(got, want, what=""):
    np.testing.assert_array_equal(exact(got), exact(want), what)


def overlap(lengths, origin, shape):
    """Where a window and an array meet: the slices of the array, and those of the window."""
    starts = [min(max(at, 0), length) for at, length in zip(origin, lengths, strict=True)]
    ends = [
        max(min(at + n, length), start) for at, n, length, start in zip(origin, shape, lengths, starts, strict=True)
    ]
    inner = [(max(start - at, 0), end - start) for start, end, at in zip(starts, ends, origin, strict=True)]
    return tuple(map(slice, starts, ends)), tuple(slice(first, first + count) for first, count in inner)


def window(array, origin, shape, fill=0):
    result, (outer, inner) = np.full(shape, fill, array.dtype), overlap(array.shape, origin, shape)
    result[inner] = array[outer]
    return result


def paste(array, origin, value):
    outer, inner = overlap(array.shape, origin, value.shape)
    array[outer] = value[inner]


class Placed:
    """A copy of an array on the default device, as a view of a larger tensor whose other elements must not change.

    A host array would not do, since a GPU is sent a tidy copy of it.
    """

    def __init__(self, array, arrangement="rows"):
        self._turned = arrangement == "columns"
        shape = array.shape[::-1] if self._turned else array.shape
        step, first = {"strided": (2, 1), "shifted": (1, 1)}.get(arrangement, (1, 16))
        firsts = [1] * (len(shape) - 1) + [first]
        self._index = tuple(slice(at, at + length * step, step) for at, length in zip(firsts, shape, strict=True))
        self._flip = (slice(None, None, -1 if arrangement == "reversed" else 1),) * len(shape)
        *outer, last = (part.stop + 1 for part in self._index)
        self._before = np.empty((*outer, -(-last // 16) * 16 + (arrangement == "shifted")), array.dtype)
        # NaN in most floats, which shows in any sum that a stray element joins.
        self._before.view(np.uint8)[...] = 1 if array.dtype == bool else 0xFF
        self._view(self._before)[...] = array
        self._all = ruda.ComputeClient().array(self._before)
        self.tensor = self._view(self._all)

    def _view(self, memory):
        view = memory[self._index][self._flip]
        return view.T if self._turned else view

    def numpy(self):
        after = self._all.numpy()
        self._view(self._before)[...] = self._view(after)
        assert after.tobytes() == self._before.tobytes(), "memory beside the tensor has been written"
        return self._view(after)


@ruda.kernel
def _apply(function, shapes: ruda.Const, inputs, result_shapes: ruda.Const, outs):
    results = function(*[tile.load(x, (0,) * len(shape), shape) for x, shape in zip(inputs, shapes, strict=True)])
    for k in ruda.unroll(range(len(outs))):
        if result_shapes[k]:
            assert results[k].shape == result_shapes[k]
            tile.store(outs[k], (0,) * outs[k].ndim, results[k])
        else:
            outs[k][0] = results[k]


def on_tiles(function, arrays, like):
    """One tile program's results for a function of whole arrays, stored with the shapes and dtypes of `like`."""
    outs = tuple(np.zeros(np.shape(one) or 1, np.asarray(one).dtype) for one in like)
    _apply[1, None](function, tuple(x.shape for x in arrays), tuple(arrays), tuple(map(np.shape, like)), outs)
    return [out.reshape(np.shape(one)) for out, one in zip(outs, like, strict=True)]


def assert_like_numpy(function, *arrays, tolerance=0):
    """`function` gives a tuple, so that one compile makes many checks."""
    with np.errstate(all="ignore"):
        wanted = function(*arrays)
    for place, (got, want) in enumerate(zip(on_tiles(function, arrays, wanted), wanted, strict=True)):
        if tolerance:
            np.testing.assert_allclose(exact(got), exact(want), tolerance, tolerance, err_msg=f"result {place}")
        else:
            assert_equal(got, want, f"result {place}")


def packed(values):
    codes = values.view(np.uint8)
    return codes[:, ::2] | codes[:, 1::2] << 4
