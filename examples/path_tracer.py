"""Trace paths of light among matt, metal and glass balls, through a lens.

It teaches dataclasses, with methods and operators and as arguments, and random numbers in a kernel. A random number
depends only on its key and counter, so plain Python can follow the very same paths, and is the reference.
"""

import argparse
import math
from dataclasses import astuple, dataclass
from enum import IntEnum
from typing import Self

import numpy as np
from PIL import Image

import ruda
from ruda import ReadOnly, Tensor, f32, u8
from ruda.lib import random

BOUNCES = 10


class Material(IntEnum):
    MATT = 0
    METAL = 1
    GLASS = 2


@dataclass(frozen=True)
class Vec:
    x: float
    y: float
    z: float

    def __add__(self, other: Self) -> "Vec":
        return Vec(self.x + other.x, self.y + other.y, self.z + other.z)

    def __sub__(self, other: Self) -> "Vec":
        return Vec(self.x - other.x, self.y - other.y, self.z - other.z)

    def __mul__(self, other: Self | float) -> "Vec":
        x, y, z = astuple(other) if isinstance(other, Vec) else (other, other, other)
        return Vec(self.x * x, self.y * y, self.z * z)

    def __matmul__(self, other: Self) -> float:
        return self.x * other.x + self.y * other.y + self.z * other.z

    def unit(self) -> "Vec":
        return self * ruda.rsqrt(self @ self)


@dataclass(frozen=True)
class Camera:
    """It looks along z and a little down, and is sharp at the distance `focus`."""

    eye: Vec
    tilt: float
    focus: float
    aperture: float

    def ray(self, across: float, up: float, u: float, v: float) -> tuple[Vec, Vec]:
        lens = Vec(math.cos(math.tau * u), math.sin(math.tau * u), 0) * (self.aperture * math.sqrt(v))
        return self.eye + lens, (Vec(across, up - self.tilt, 1) * self.focus - lens).unit()


def draw(pixel: int, counter: int) -> list[float]:
    return [(word >> 8) / 2**24 for word in random.philox(1, counter, stream=pixel)]


def sky(way: Vec) -> Vec:
    sun = math.exp(22 * (way @ Vec(-0.74, 0.56, -0.37) - 1))
    return Vec(0.62, 0.56, 0.56) + Vec(-0.9, -0.5, 0.2) * min(abs(way.y), 0.5) + Vec(15, 11.5, 7.5) * sun


def nearest(balls: ReadOnly | np.ndarray, start: Vec, way: Vec) -> tuple[int, float]:
    best, reach = -1, 1e9
    for i in range(len(balls)):
        offset = Vec(balls[i, 0], balls[i, 1], balls[i, 2]) - start
        middle = offset @ way
        if (square := middle**2 - offset @ offset + balls[i, 3] ** 2) > 0:
            half = math.sqrt(square)
            distance = middle - half if middle - half > 0.01 else middle + half
            if 0.01 < distance < reach:
                best, reach = i, distance
    return best, reach


def scatter(material: int, way: Vec, normal: Vec, u: float, v: float) -> Vec:
    height, cosine = 2 * v - 1, -(way @ normal)
    radius, mirrored = math.sqrt(1 - height**2), way + normal * (2 * cosine)
    anywhere = Vec(radius * math.cos(math.tau * u), height, radius * math.sin(math.tau * u))
    match material:
        case Material.MATT:
            return normal + anywhere * 0.999
        case Material.METAL:
            return mirrored + anywhere * 0.04
    ratio = 1 / 1.5 if cosine > 0 else 1.5
    square = 1 - ratio**2 * (1 - cosine**2)
    if square < 0 or u < 0.04 + 0.96 * (1 - abs(cosine)) ** 5:
        return mirrored
    return way * ratio + normal * (ratio * cosine - math.copysign(math.sqrt(square), cosine))


def shade(
    camera: Camera, balls: ReadOnly | np.ndarray, y: int, x: int, height: int, width: int, samples: int
) -> list[float]:
    pixel, light = y * width + x, Vec(0, 0, 0)
    for sample in range(samples):
        dx, dy, u, v = draw(pixel, sample * BOUNCES)
        start, way = camera.ray((x + dx - width / 2) / width * 0.7, (height / 2 - y - dy) / width * 0.7, u, v)
        tint = Vec(1, 1, 1)
        for bounce in range(1, BOUNCES):
            ball, distance = nearest(balls, start, way)
            if ball < 0:
                light += tint * sky(way)
                break
            *centre, radius, red, green, blue, material = (balls[ball, field] for field in range(8))
            start, tint = start + way * distance, tint * Vec(red, green, blue)
            u, v, _, _ = draw(pixel, sample * BOUNCES + bounce)
            way = scatter(material, way, (start - Vec(*centre)) * (1 / radius), u, v).unit()
    return [255 * math.sqrt(1 - math.exp(-1.5 * channel / samples)) for channel in astuple(light)]


@ruda.kernel
def render(camera: Camera, balls: ReadOnly[f32, 2], samples: int, picture: Tensor[u8, 3]) -> None:
    """The camera's fields are run-time numbers, so moving it compiles nothing."""
    (y, x), (height, width, _) = ruda.position(), picture.shape
    picture[y, x] = shade(camera, balls, y, x, height, width, samples)


def scene() -> np.ndarray:
    """A row for each ball: its centre, radius, colour and material. The first is the ground."""
    balls: list[tuple[float, ...]] = [
        (0, -100, 0, 100, 0.42, 0.42, 0.45, Material.MATT),
        (-2.1, 0.97, 0.9, 1, 0.75, 0.07, 0.04, Material.MATT),
        (0, 1, 0, 1, 0.97, 0.99, 0.99, Material.GLASS),
        (2.1, 0.97, 0.9, 1, 0.9, 0.62, 0.25, Material.METAL),
    ]
    for i in range(26):
        distance, angle, radius = 3.4 + 0.07 * i if i % 3 else 2.4 + 0.1 * i, 2.4 * i, 0.2 + 0.05 * (i % 4)
        x, z = distance * math.cos(angle), distance * math.sin(angle) * 0.8
        red, green, blue = (0.03 + 0.8 * math.cos(0.9 * i + shift) ** 4 for shift in (0, 1, 2))
        balls.append((x, radius - (x * x + z * z) / 200, z, radius, red, green, blue, Material(i % 5 % 2)))
    return np.array(balls, np.float32)


def main(size: int, samples: int, out: str) -> None:
    camera, balls = Camera(Vec(0, 2.6, -10.5), tilt=0.19, focus=10, aperture=0.11), scene()
    height, width = size * 5 // 8, size
    picture = np.empty((height, width, 3), np.uint8)

    # Rounding can send a path that grazes a ball the other way.
    render.over((height, width))(camera, balls, 1, picture)
    points = np.random.default_rng(0).integers((height, width), size=(100, 2)).tolist()
    same = sum(np.allclose(picture[y, x], shade(camera, balls, y, x, height, width, 1), atol=2) for y, x in points)
    assert same >= 95, f"only {same} of 100 paths are Python's"

    render.over((height, width))(camera, balls, samples, picture)
    Image.fromarray(picture).save(out)
    print(f"wrote {out}; {same} of 100 paths are Python's")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=800, help="the picture's width")
    parser.add_argument("--samples", type=int, default=128, help="paths for each pixel")
    parser.add_argument("--out", default="path_tracer.png")
    main(**vars(parser.parse_args()))
