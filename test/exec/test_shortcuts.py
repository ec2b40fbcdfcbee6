"""A launch that repeats another takes a shortcut, which must notice every difference."""

import dataclasses
import types

import numpy as np
import pytest

import ruda


def test_the_shortcut_looks_into_dataclasses():
    @dataclasses.dataclass
    class Plain:
        out: ruda.Tensor
        value: float
        more: float | None = None

        def total(self):
            return self.value if self.more is None else self.value + self.more

    class Negated(Plain):
        def total(self):
            return -self.value

    @ruda.kernel
    def put(job):
        job.out[0] = job.total()

    x, y = (ruda.ComputeClient().zeros(1, ruda.f32) for _ in range(2))
    for job in Plain(x, 1.0), Plain(y, 2.0), Plain(y, 2.0, 3.0), Negated(x, 2.0):
        for _ in range(3):
            job.value += 1
            put[1, 1](job)
            assert job.out.numpy()[0] == job.total()


OFFSET = 0


def test_a_repeated_launch_notices_every_change(monkeypatch):
    @ruda.kernel
    def affine(x, out, a, f=abs):
        assert len(x) == len(out)
        out[ruda.position()] = f(x[ruda.position()] * a) + OFFSET

    client, n = ruda.ComputeClient(), 16
    wide = client.array(np.arange(2 * n, dtype=np.int64))
    x, out = wide[:n], client.zeros(n, ruda.i64)

    def after_repeats(launch, *args):
        for _ in range(3):
            affine.over(n)(x, out, -3)
        assert out.numpy().tolist() == [3 * i for i in range(n)]
        launch(*args)
        return np.asarray(args[1]).tolist()

    for given in wide[1 : n + 1], wide[::2], client.array(np.arange(n, dtype=np.int8)):
        assert after_repeats(affine.over(n), given, out, -3) == (3 * given.numpy()).tolist()
    for a in 1 << 40, 0.5, True:
        assert after_repeats(affine.over(n), x, out, a) == [int(i * a) for i in range(n)]
    assert after_repeats(affine.over(n), x, out, 1, lambda v: -v) == [-i for i in range(n)]
    assert after_repeats(affine.over(n), out, out, 2) == [6 * i for i in range(n)]
    assert after_repeats(affine.over((n,)), x, out, 1) == list(range(n))
    assert after_repeats(affine.over(0), x, out, 1)[1] == 3
    for error, launch, args in (
        (ruda.AliasError, affine.over(n), (x, wide[2 : n + 2])),
        (ruda.LaunchError, affine.over(n), (x[:8], out)),
        (ruda.BoundsError, affine.over(n + 1), (x, out)),
    ):
        with pytest.raises(error):
            after_repeats(launch, *args, -3)
    after_repeats(affine.over(n), x, out, 1)
    monkeypatch.setitem(globals(), "OFFSET", 100)
    affine.over(n)(x, out, 1)
    assert out.numpy()[1] == 101


@pytest.mark.parametrize("name", ["step", "class", "two words", "\N{MICRO SIGN}"])
def test_a_repeated_launch_notices_an_attribute_change_or_go(name):
    settings = types.ModuleType("settings")
    vars(settings).update({"\N{GREEK SMALL LETTER MU}": 1, name: 1})

    @ruda.kernel
    def read(out):
        out[0] = getattr(settings, name, -1)

    out = np.zeros(1, np.int32)
    for change, expected in (lambda: setattr(settings, name, 2), 2), (lambda: delattr(settings, name), -1):
        for _ in range(3):
            read.over(1)(out)
        change()
        read.over(1)(out)
        assert out[0] == expected


def test_the_shortcut_converts_annotated_numbers_as_the_long_way_does():
    @ruda.kernel
    def put(a: ruda.f32, n: ruda.u8, out):
        assert a != ruda.f32(0.3)
        out[0], out[1] = a, n

    out = ruda.ComputeClient().zeros(2, ruda.f32)
    for a, n in [(0.5, 1), (0.5, 1), (0.1, 255), (0.1, 255), (0.7, 0)]:
        put[1, 1](a, n, out)
        np.testing.assert_array_equal(out.numpy(), np.float32([a, n]))
    for a, n in [(0.3, 1), (0.5, 256), (0.5, -1)]:
        with pytest.raises(ruda.LaunchError):
            put[1, 1](a, n, out)


def test_the_shortcut_takes_a_number_of_its_annotations_own_type():
    @ruda.kernel
    def put(a: float, n: int, out):
        out[0], out[1] = 2 * a, n >> 4

    out = ruda.ComputeClient().zeros(2, ruda.i64)
    for a, n in [(0.5, 16), (0.5, 16), (1.5, 48), (1.5, 2**40), (3, 32.0), (2.5, -16)]:
        put[1, 1](a, n, out)
        assert out.numpy().tolist() == [2 * a, n // 16]
    with pytest.raises(ruda.LaunchError):
        put[1, 1](0.5, 2.5, out)


def test_the_shortcut_looks_into_tuples_and_constants():
    def scaler(factor):
        def set_factor(to):
            nonlocal factor
            factor = to

        return lambda v: v * factor, set_factor

    @ruda.kernel
    def put(parts, how: ruda.Const):
        out, (a, *rest) = parts
        out[0] = how[0] + (a if how[1] is None else how[1](a)) + sum(b for b in rest if b is not None)

    client, (scale, set_factor) = ruda.ComputeClient(), scaler(2)
    x, y, scaled = client.zeros(1, ruda.f32), client.zeros(1, ruda.f32), (0, scale)
    cases = [(x, (1, None), (0, None), 1), (y, (2, None), (0, None), 2), (y, (2, 3), (0, None), 5)]
    cases += [(y, (2, 3, 4), (0, None), 9), (y, (2.5, 3), (0, None), 5.5), (y, (2, 3), (10, None), 15)]
    for out, numbers, how, want in [*cases, (x, (2, 3), scaled, 7)]:
        for _ in range(3):
            put[1, 1]((out, numbers), how)
            assert out.numpy()[0] == want
    set_factor(5)
    put[1, 1]((x, (2, 3)), scaled)
    assert x.numpy()[0] == 13


def test_ranges_that_hold_the_same_numbers_are_told_apart():
    @ruda.kernel
    def step_of(numbers, out):
        out[0] = numbers.step

    out = np.zeros(1, np.int32)
    for step in 1, 1, 1, 7:
        step_of.over(1)(range(0, 1, step), out)
        assert out[0] == step
