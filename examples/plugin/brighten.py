"""Run it after `pip install examples/plugin`. It prints the Python that a kernel becomes, and runs that."""

import numpy as np

import ruda
from ruda import Tensor, i32


@ruda.kernel
def brighten(picture: Tensor[i32, 1], amount: i32) -> None:
    i = ruda.global_idx.x
    if i < len(picture):
        picture[i] = min(max(picture[i] + amount, 0), 255)


def main() -> None:
    client, pixels = ruda.ComputeClient("plainpy"), np.arange(0, 256, 32, dtype=np.int32)
    print(brighten[2, 4].compile(pixels, i32(100), target="plainpy").code)
    brighten[2, 4](picture := client.array(pixels), i32(100))
    print(picture.numpy())


if __name__ == "__main__":
    main()
