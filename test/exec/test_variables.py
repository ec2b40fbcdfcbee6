"""What a kernel's variables hold, views among them, and the order in which it evaluates."""

import numpy as np
import pytest

import ruda


def run(body, *arguments, size=4, dtype=np.float64):
    out = np.zeros(size, dtype)
    ruda.kernel(body).over(1)(out, *arguments)
    return out.tolist()


def test_evaluation_order():
    def body(out):
        def step(v):
            out[0] = out[0] * 10 + v
            return v

        out[step(1)] += step(2) if step(3) < step(4) < step(0) else step(5)
        out[step(2)] = step(6)

    want = np.zeros(4)
    body(want)
    assert run(body) == want.tolist()


@pytest.mark.parametrize("index", [
    np.s_[1:], np.s_[:, 2], np.s_[..., ::2], np.s_[::-1, 1:3], np.s_[2:99, 4:1:-2], np.s_[None, 1],
    np.s_[3:1], np.s_[9::-3],
])  # fmt: skip
def test_views_are_numpys(index):
    def total(view):
        acc = 0.0
        for row in view:
            acc = acc * 3 + (row if view.ndim == 1 else total(row))
        return acc

    def body(out, x):
        out[0], out[1], out[2] = total(x[index]), total(x[index].T), x[index].size

    x, want = np.arange(20.0).reshape(4, 5), np.zeros(4)
    body(want, x)
    assert run(body, x) == want.tolist()


@pytest.mark.parametrize("start, stop, step", [(1, 4, 1), (5, 0, -2), (0, 99, 3), (4, 2, 1)])
def test_slices_at_run_time_and_negative_literals(start, stop, step):
    def body(out, x, start, stop, step):
        out[0], out[1], out[2], out[-1] = sum(x[start:stop:step]), len(x[start:-1]), x[-2], sum(x[-3:])

    x, want = 2.0 ** np.arange(7), np.zeros(4)
    body(want, x, start, stop, step)
    assert run(body, x, start, stop, step) == want.tolist()


def test_assignment_to_a_view():
    @ruda.kernel
    def paint(image, source):
        y = ruda.position()
        image[y] = 7
        r, g, b = source[y]
        image[y, 0] = b, g, r
        image[y, 2:] = source[y]

    image, source = np.zeros((5, 4, 3), np.uint8), np.arange(15, dtype=np.uint8).reshape(5, 3)
    paint.over(5)(image, source)
    np.testing.assert_array_equal(image, np.stack([source[:, ::-1], np.full((5, 3), 7), source, source], axis=1))


def test_a_variable_holds_either_of_two_tensors():
    @ruda.kernel
    def relax(x, y, rounds):
        i = ruda.position()
        old, new = x[i], y[i]
        for _ in range(rounds):
            for k in range(len(old)):
                new[k] = old[k] + old[max(k - 1, 0)]
            old, new = new, old

    x, y = np.ones((3, 4), np.int32), np.zeros((3, 4), np.int32)
    relax.over(3)(x, y, 3)
    assert x.tolist() == [[4] * 4] * 3 and y.tolist() == [[8] * 4] * 3


def test_a_row_is_assigned_either_a_view_or_what_fills_it():
    @ruda.kernel
    def pad(x, out):
        i = ruda.position()
        out[0, i] = x[i] if i < len(x) else -i
        out[1, i] = (7, i) if i >= len(x) else x[i]
        row = 9
        for k in range(min(i, len(x))):
            row = x[k]
        out[2, i] = row

    out = np.zeros((3, 4, 2), np.int32)
    pad.over(4)(np.array([[1, 2], [3, 4]], np.int32), out)
    assert out.reshape(3, 8).tolist() == [
        [1, 2, 3, 4, -2, -2, -3, -3],
        [1, 2, 3, 4, 7, 2, 7, 3],
        [9, 9, 1, 2, 3, 4, 3, 4],
    ]


def test_a_local_array_is_zeroed_each_time():
    def body(out, n):
        for k in range(n):
            cells = ruda.local((2, 3), ruda.i32)
            cells[k % 2, k % 3] += k
            out[0] += sum(sum(row) for row in cells)

    assert run(body, 9)[0] == 36


def test_a_dead_variable_needs_no_common_type():
    def body(out, x):
        v = x[0]
        for v in range(1000):
            out[0] += v
        v = x if out[0] > 5 else x[1:]
        if out[1]:
            v = 1.5

    assert run(body, np.ones(2, np.uint8))[0] == 499500


def test_two_lambdas_on_one_line():
    first, second, third = (lambda v: v + 1), (lambda v: lambda w: v * w), (lambda v: v - 1)

    def body(out):
        out[0], out[1], out[2] = first(5), second(5)(3), third(5)

    assert run(body)[:3] == [6, 15, 4]
