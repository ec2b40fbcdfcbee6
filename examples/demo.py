"""Turn a picture into an oil painting with the Kuwahara filter, check it against NumPy, and compare their times."""

import argparse
import math
import sys
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

import ruda
from ruda import ReadOnly, Tensor, u32

RADIUS = 5
AREA = (RADIUS + 1) ** 2
CORNERS = ((-RADIUS, -RADIUS), (-RADIUS, 0), (0, -RADIUS), (0, 0))


class Patch(NamedTuple):
    """A square of pixels: how uneven its brightness is, and its mean colour."""

    spread: int
    colour: tuple[int, ...]


def unpack(pixel: Any) -> tuple[Any, ...]:
    """A pixel is a u32 of red, green, blue and opacity, lowest byte first."""
    return tuple(pixel >> shift & 255 for shift in (0, 8, 16, 24))


def pack(channels: Iterable[Any]) -> Any:
    return sum(u32(channel) << 8 * place for place, channel in enumerate(channels))


def clamp(index: int, length: int) -> int:
    return min(max(index, 0), length - 1)


def measure(picture: ReadOnly, top: int, left: int) -> Patch:
    height, width = picture.shape
    red = green = blue = squares = 0
    for y in range(top, top + RADIUS + 1):
        for x in range(left, left + RADIUS + 1):
            r, g, b, _ = unpack(picture[clamp(y, height), clamp(x, width)])
            red, green, blue, squares = red + r, green + g, blue + b, squares + (r + g + b) ** 2
    return Patch(AREA * squares - (red + green + blue) ** 2, (red // AREA, green // AREA, blue // AREA))


@ruda.kernel
def paint(picture: ReadOnly[u32, 2], out: Tensor[u32, 2]) -> None:
    """Each pixel takes the colour of the calmest of the four squares that meet at it."""
    assert picture.shape == out.shape
    y, x = ruda.position()
    calmest = min((measure(picture, y + down, x + across) for down, across in CORNERS), key=lambda p: p.spread)
    out[y, x] = pack((*calmest.colour, unpack(picture[y, x])[3]))


def escape_time(z: complex, limit: int = 400) -> float:
    for step in range(limit):
        if (size := z.real**2 + z.imag**2) > 256:
            return step + 4 - math.log2(math.log(size))
        z = z * z + (-0.7269 + 0.1889j)
    return 0.0


@ruda.kernel
def render(out: Tensor[u32, 2]) -> None:
    """A Julia set, for those who bring no picture."""
    (y, x), (height, width) = ruda.position(), out.shape
    depth = math.sqrt(escape_time(complex(x - width / 2, y - height / 2) * (2.9 / width)))
    colour = [127.5 - 127.5 * math.cos(0.42 * depth + shift) * math.exp(-depth / 60) for shift in (-1.0, -0.5, 0.1)]
    out[y, x] = pack((*colour, 255))


def paint_in_numpy(picture: np.ndarray) -> np.ndarray:
    """The same painting, from sums that are shared between pixels and taken one axis at a time."""
    height, width = picture.shape
    r, g, b, _ = unpack(np.pad(picture, RADIUS, mode="edge"))

    def box_sums(plane: np.ndarray) -> Any:
        rows: Any = sum(plane[k : k + height + RADIUS] for k in range(RADIUS + 1))
        return sum(rows[:, k : k + width + RADIUS] for k in range(RADIUS + 1))

    totals = [box_sums(plane) for plane in (r, g, b)]
    spreads, means = AREA * box_sums((r + g + b) ** 2) - sum(totals) ** 2, pack(total // AREA for total in totals)
    windows = [np.s_[RADIUS + y : RADIUS + y + height, RADIUS + x : RADIUS + x + width] for y, x in CORNERS]
    calmest = np.argmin([spreads[window] for window in windows], axis=0)
    return np.asarray(np.choose(calmest, [means[window] for window in windows]) | picture & 0xFF000000)


def best_seconds(job: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        job()
        ruda.sync()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def read_picture(path: Path) -> np.ndarray:
    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    if image.mode.startswith("I;16"):
        # Pillow's own conversion clips 16-bit greys.
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return np.asarray(image.convert("RGBA")).view("<u4")[..., 0]


def run(source: Path | None, target: Path) -> None:
    client = ruda.ComputeClient()
    if source is None:
        picture = client.empty((1080, 1920), u32)
        render.over(picture.shape)(picture)
    else:
        picture = client.array(read_picture(source))
    height, width = picture.shape
    out, pixels = client.empty(picture.shape, u32), picture.numpy()
    paint.over((height, width))(picture, out)
    if not np.array_equal(out.numpy(), paint_in_numpy(pixels)):
        sys.exit("The kernel's painting differs from NumPy's.")
    ours = best_seconds(lambda: paint.over((height, width))(picture, out), repeats=5)
    theirs = best_seconds(lambda: paint_in_numpy(pixels), repeats=2)
    Image.frombytes("RGBA", (width, height), out.numpy().astype("<u4").tobytes()).save(target, "PNG")
    print(f"device   {client}")
    print(f"picture  {source or 'a Julia set'}, {width} x {height}; the painting equals NumPy's")
    print(f"time     {ours * 1e3:.2f} ms, and NumPy takes {theirs * 1e3:.0f} ms: a speed-up of {theirs / ours:.1f}")
    print(f"wrote    {target}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", nargs="?", type=Path, help="a picture to paint; without one, a kernel renders one")
    parser.add_argument("-o", "--out", type=Path, default=Path("demo.png"), help="the PNG to write (demo.png)")
    arguments = parser.parse_args()
    try:
        if arguments.picture and arguments.out.exists() and arguments.out.samefile(arguments.picture):
            sys.exit(f"The painting would replace {arguments.picture}. Name another file with --out.")
        run(arguments.picture, arguments.out)
    except (OSError, Image.DecompressionBombError, ruda.Error) as error:
        sys.exit(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
