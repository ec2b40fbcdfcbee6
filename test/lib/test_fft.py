"""The transforms themselves: each kind of pass, against NumPy's in f64 and FFTW's published results."""

import dataclasses
import math
from pathlib import Path

import numpy as np
import pytest

import ruda
from ruda.lib import fft
from ruda.lib.fft import _plans, _schedules, _tables
from ruda.lib.fft._passes import Form

rng = np.random.default_rng(0)
quick = pytest.mark.only("cpu", "cuda")


def signal(name, shape, dtype=np.float32):
    real, imag = rng.standard_normal((2, *shape)).astype(dtype)
    return real if name.startswith(("rfft", "ihfft")) else real + 1j * imag


def assert_close(found, expected):
    """Bounds the typical error, and the worst, in units of the typical element."""
    assert found.shape == expected.shape
    errors = abs(found - expected) / np.sqrt(np.mean(abs(expected) ** 2)) / np.finfo(found.dtype).eps
    assert np.sqrt(np.mean(errors**2)) < 4 and errors.max() < 20


def check(name, x, **options):
    wide = x.astype(np.result_type(x, np.longdouble))
    found = getattr(fft, name)(x, **options)
    assert found.dtype == getattr(np.fft, name)(x[..., :2]).dtype
    assert_close(found, getattr(np.fft, name)(wide, **options))


@pytest.fixture
def small_gpu(monkeypatch):
    """A GPU's schedules on any device, with so little shared memory that short lines take several passes."""

    def machine_of(client, dtype):
        return machines.setdefault(dtype, _schedules.Machine(dtype, 64, 64, 4))

    machines = {}
    monkeypatch.setattr(_plans, "machine_of", machine_of)


@pytest.mark.parametrize("n", [360, 1, 2, 8, 13, 77, 256, 4096])
def test_a_smooth_length(n):
    x = signal("fft", (37, n))
    check("fft", x)
    check("ifft", x, norm="ortho")


def test_a_prime_length():
    # They share one convolution's kernel.
    for n in 17, 19, 23, 29, 31:
        check("fft", signal("fft", (5, n)))


@pytest.mark.parametrize("n", [24, 2, 15, 34])
def test_real_lines(n):
    """Neither transform may read the imaginary parts that a Hermitian line cannot have."""
    for name in "rfft", "ihfft":
        check(name, signal(name, (19, n)))
    for name in "irfft", "hfft":
        check(name, signal(name, (19, n // 2 + 1)), n=n)


@pytest.mark.parametrize(("name", "n"), [("fft", 12), ("rfft", 20), ("irfft", 20)])
def test_lines_across_a_strided_f64_array_that_end_early(client, name, n):
    if ruda.f64 not in client.capabilities.dtypes:
        pytest.skip("it has no f64")
    check(name, signal(name, (3, 18, 43), np.float64)[::-1, ::2, 1:], n=n, axis=1)


@pytest.mark.only("cpu", "cuda", "sim")
def test_three_passes(small_gpu):
    check("ifft", signal("ifft", (2, 420)))


@quick
@pytest.mark.parametrize(
    ("name", "length", "n"), [("rfft", 190, 192), ("rfft", 75, 75), ("irfft", 30, 74), ("irfft", 40, 37)]
)
def test_real_lines_and_convolutions_in_several_passes(small_gpu, name, length, n):
    check(name, signal(name, (2, length, 3)), n=n, axis=1)


@quick
@pytest.mark.parametrize(("n", "dtype"), [(1009, "f4"), (1 << 20, "f4"), (3**9 * 7, "f8")])
def test_long_lines_are_accurate(n, dtype):
    check("fft", signal("fft", (2, n), dtype))


@pytest.mark.only("cuda")
@pytest.mark.parametrize(
    ("name", "n"),
    [
        *(("fft", 1 << k) for k in (4, 5, 6, 7, 9, 10, 11, 13, 14, 24)),
        ("fft", 1000003),
        ("rfft", 4096),
        ("irfft", 2049),
    ],
)
def test_a_gpus_schedules(name, n):
    check(name, signal(name, (1 if n > 1 << 14 else 301, n)))


@quick
@pytest.mark.parametrize(("precision", "n"), [("single", 17), ("single", 12), ("double", 15), ("double", 64)])
def test_fftws_cosine_and_sine_transforms(precision, n):
    """Those of type 2 are the odd points of a line four times as long, which is even or odd about its start."""
    scipy = pytest.importorskip("scipy")
    results = np.load(Path(scipy.__file__).parent / f"fftpack/tests/fftw_{precision}_ref.npz")
    x, line = np.arange(n), np.zeros((2, 4 * n), precision)
    line[:, 1 : 2 * n : 2], line[:, : 2 * n : -2] = x, [x, -x]
    even, odd = fft.rfft(line)
    assert_close(even.real[:n], results[f"dct_2_{n}"])
    assert_close(-odd.imag[1 : n + 1], results[f"dst_2_{n}"])


@quick
def test_a_line_spoils_no_other():
    x = signal("rfft", (19, 24))
    x[3, 5], x[4, 0], x[6] = np.nan, np.inf, 1e30
    found = fft.rfft(x)
    assert np.isnan(found[3]).all() and not np.isfinite(found[4]).any()
    assert_close(np.delete(found, [3, 4, 6], 0), np.fft.rfft(np.delete(x, [3, 4, 6], 0).astype(float)))
    found.imag[:, [0, -1]] = np.nan
    assert_close(fft.irfft(found)[7:], x[7:])


@pytest.mark.only("cpu")
def test_offsets_past_32_bits():
    # Only the pages that are touched take memory.
    x = np.zeros((3, (1 << 29) + 8), np.complex64)[:, :8]
    x[...] = signal("fft", x.shape)
    check("fft", x)


@pytest.mark.only("cpu")
def test_every_plan_fits_its_device():
    small = _schedules.Machine(np.complex128, 1024, 256, 8)
    machines = [small, dataclasses.replace(small, room=14528, threads=512, radix=16)]
    machines.append(_schedules.machine_of(ruda.ComputeClient(), np.complex64))
    for n in map(int, np.exp(rng.uniform(0, 20, 60))):
        smooth = math.prod(rng.choice([2, 2, 2, 3, 5, 7, 11, 13], n.bit_length() // 3).tolist())
        for machine, length in zip(rng.choice(machines, 2), (n, smooth), strict=True):
            source, across = rng.choice([Form.PLAIN, Form.REAL, Form.MIRRORED]), bool(rng.integers(2))
            plan = _plans.plan_for(_plans.Problem(machine, length, 1, source, False, False, across, across))
            for _, p in plan.passes:
                assert p.lines > 0 and p.slots <= machine.room and p.threads <= machine.threads
                assert p.length < 4 * length + 1


@quick
def test_dropped_tables_come_back(client, monkeypatch):
    monkeypatch.setattr(_tables, "KEPT_PLANS", 2)
    monkeypatch.setattr(_tables, "_kept", {})
    x = client.array(host := signal("fft", (5, 17)))
    with client.capture() as graph:
        y = fft.fft(x)
    for n in 19, 23, 29, 17:
        check("fft", signal("fft", (5, n)))
    assert len(_tables._kept) == 2
    graph.replay()
    assert_close(y.numpy(), np.fft.fft(host.astype(complex)))


@pytest.mark.only("cuda")
def test_pytorchs_graph_outlives_the_tables_cache(torch, client):
    x = torch.tensor(signal("fft", (5, 10007)), device="cuda")
    fft.fft(x)
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        y = fft.fft(x)
    _tables._kept.clear()
    junk = [client.full(n, math.nan, ruda.c64) for n in (10007, 32768) * 4]
    client.sync()
    x += 1j * x.flip(0)
    graph.replay()
    assert junk and torch.allclose(y, torch.fft.fft(x), atol=1e-3)
