"""Run it after `pip install examples/plugin`. It prints the Python that a kernel becomes, and runs that."""

from typing import Any

import numpy as np

import ruda


@ruda.kernel
def brighten(picture: Any, amount: Any) -> None:
    i = ruda.global_idx.x
    if i < len(picture):
        picture[i] = min(max(picture[i] + amount, 0), 255)


def main() -> None:
    client, pixels = ruda.ComputeClient("plainpy"), np.arange(0, 256, 32, dtype=np.int32)
    print(brighten[2, 4].compile(pixels, ruda.i32(100), target="plainpy").code)
    brighten[2, 4](picture := client.array(pixels), ruda.i32(100))
    print(picture.numpy())


if __name__ == "__main__":
    main()
