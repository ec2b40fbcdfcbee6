"""Find three echoes of a ping in noise that is louder than they are, by correlating in the frequency domain.

It teaches the `fft`, `prim` and `random` libraries. They take NumPy's arguments, and give back the kind of array that
they were given, so everything stays on the device. One small kernel of complex numbers joins them.
"""

import argparse

import numpy as np

import ruda
from ruda import ReadOnly, Tensor, c64, f32
from ruda.lib import fft, prim, random

PING = 256


@ruda.kernel
def add_echo(sound: Tensor[f32, 1], ping: ReadOnly[f32, 1]) -> None:
    i = ruda.position()
    sound[i] += 0.7 * ping[i]


@ruda.kernel
def correlate(spectrum: Tensor[c64, 1], pattern: ReadOnly[c64, 1]) -> None:
    i = ruda.position()
    spectrum[i] *= pattern[i].conjugate()


def main(size: int) -> None:
    client, delays = ruda.ComputeClient(), [size // 7, size // 3, size // 2]
    ping = random.normal(1, 0, out=client.empty(PING, f32))
    sound = random.normal(2, 0, out=client.empty(size, f32))
    for delay in delays:
        add_echo.over(PING)(sound[delay:], ping)

    spectrum = fft.rfft(sound)
    correlate.over(len(spectrum))(spectrum, fft.rfft(ping, n=size))
    likeness = fft.irfft(spectrum, n=size)
    found = sorted(prim.topk(likeness, 3).indices.numpy().tolist())

    np.testing.assert_allclose(likeness.numpy()[: 1 - PING], np.correlate(sound.numpy(), ping.numpy()), atol=1e-2)
    assert found == delays, f"the echoes are at {delays}, not {found}"
    print(f"found the echoes at {found}; the correlation is NumPy's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=480_000, help="samples, at least 512")
    main(**vars(parser.parse_args()))
