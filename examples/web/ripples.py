"""The kernel that index.html draws: waves from three stones, where they meet."""

import math

import ruda

STONES = (0.3, 0.35), (0.7, 0.3), (0.55, 0.75)


def height(x: float, y: float, time: ruda.f32) -> float:
    waves = (math.sin(60 * math.hypot(x - across, y - down) - 3 * time) for across, down in STONES)
    return sum(waves) / len(STONES)


@ruda.kernel(fast_math=True)
def ripples(time: ruda.f32, picture: ruda.Tensor[ruda.u8, 3]) -> None:
    rows, columns, channels = picture.shape
    assert channels == 4
    row, column = ruda.position()
    light = 0.5 + 0.5 * height(column / columns, row / rows, time)
    for channel, value in enumerate((light**3, 0.2 + 0.7 * light, 0.5 + 0.5 * light, 1.0)):
        picture[row, column, channel] = 255 * value
