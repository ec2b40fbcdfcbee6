"""What a target's own language or limits could get wrong: names, literals, and large arrays."""

import negations
import numpy as np
import pytest
from samples import odd_names

import ruda


@pytest.mark.parametrize("name", ["switch", "main", "sin", "größe", "核", "a.b<f32>"])
def test_a_kernel_may_have_any_name(name):
    def function(int, länge, threadIdx):
        threadIdx[ruda.position()] = int + länge

    function.__name__ = function.__qualname__ = name
    out = np.zeros(3, np.int32)
    ruda.kernel(function).over(3)(1, 2, out)
    np.testing.assert_array_equal(out, 3)


def test_names_and_text_stay_as_they_are(tmp_path, capsys):
    launch, arguments = odd_names.load(tmp_path)
    # The later launches take the generated shortcut.
    for _ in range(3):
        launch(**(given := arguments(1)))
        assert [given[name][0] - 23 for name in odd_names.NAMES] == list(range(len(odd_names.NAMES)))
        assert capsys.readouterr().out == " ".join([*odd_names.TEXTS, *odd_names.TEXTS[2::-2], '""1\n'])
    for main, error in ((2, ruda.LaunchError), (0, AssertionError)):
        with pytest.raises(error) as raised:
            launch(**arguments(main))
        assert "".join(odd_names.TEXTS) in str(raised.value) and odd_names.FOLDER in str(raised.value)


@pytest.mark.parametrize("name", ["i8", "i32", "i64", "u64", "f16", "f32", "f64"])
def test_extreme_constants_keep_their_bits(name):
    @ruda.kernel
    def kernel(constants: ruda.Const, out):
        for place, constant in enumerate(constants):
            out[place] = constant

    dtype = getattr(ruda, name)
    if name.startswith("f"):
        limits = np.finfo(dtype)
        values = limits.min, limits.smallest_subnormal, -0.0, 0.1, np.inf, -np.inf, np.nan
    else:
        values = np.iinfo(dtype).min, np.iinfo(dtype).max
    expected = np.array(values, dtype)
    out = np.ones_like(expected)
    kernel[1, 1](tuple(expected), out)
    assert out.tobytes() == expected.tobytes()


def test_signed_overflow_wraps_where_a_c_compiler_would_assume_it_away():
    @ruda.kernel
    def kernel(x, out):
        v = x[ruda.position()]
        out[ruda.position()] = (v + 1 > v) + 2 * (v * 2 // 2 == v) + 4 * (-v < 0)

    x = np.array([2**31 - 1, -(2**31), 2**30, 5], np.int32)
    out = np.zeros_like(x)
    kernel.over(len(x))(x, out)
    np.testing.assert_array_equal(out, (x + 1 > x) + 2 * (x * 2 // 2 == x) + 4 * (-x < 0))


def test_the_least_i16_is_its_own_negative():
    x = np.tile(np.int16([-32768, -32767, -1, 0, 32767, 128, -32768]), (len(negations.FORMS), 1))
    ruda.kernel(negations.negate).over(7)(x, out := np.zeros(x.shape, np.int64))
    with np.errstate(over="ignore"):
        assert out.tolist() == [[int(form(one)) for one in x[0]] for form in negations.FORMS]


def test_a_block_may_use_more_than_48_kib_of_shared_memory():
    @ruda.kernel
    def reverse(x, out):
        t, odd, large = ruda.thread_idx.x, ruda.shared(3, ruda.u8), ruda.shared(7000, ruda.i64)
        if t < 3:
            odd[t] = t
        for i in range(t, 7000, 128):
            large[i] = x[ruda.block_idx.x, i]
        ruda.barrier()
        for i in range(t, 7000, 128):
            out[ruda.block_idx.x, i] = large[6999 - i] + odd[i % 3]

    x = np.arange(3 * 7000).reshape(3, -1)
    out = np.zeros_like(x)
    reverse[3, 128](x, out)
    np.testing.assert_array_equal(out, x[:, ::-1] + np.arange(7000) % 3)


def test_what_one_thread_stores_in_a_tensor_another_reads_after_a_barrier():
    @ruda.kernel
    def rotate(x):
        t = ruda.thread_idx.x
        for _ in range(5):
            neighbour = x[(t + 33) % 256]
            ruda.barrier()
            x[t] = neighbour
            ruda.barrier()

    x = np.arange(256, dtype=np.int32)
    rotate[1, 256](x)
    np.testing.assert_array_equal(x, np.roll(np.arange(256), -5 * 33))
