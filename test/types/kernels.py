"""Each kind of kernel and launch, annotated. It must pass the strictest checks, and it runs."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple, assert_type

import numpy as np

import ruda
from ruda import Const, Piece, ReadOnly, Tensor, f32, tile
from ruda.lib import blas, dnn, fft, prim, random


@ruda.kernel
def saxpy(a: ruda.f32, x: ReadOnly[f32, Literal[1]], y: Tensor[f32, Literal[1]]) -> None:
    assert x.shape == y.shape
    i = ruda.ABSOLUTE_POS
    y[i] = a * x[i] + y[i]


class Window(NamedTuple):
    low: float
    high: float


@dataclass(frozen=True)
class Image:
    pixels: Tensor
    gain: float


def shade(image: Image, y: int, x: int) -> float:
    return math.sqrt(image.pixels[y, x]) * image.gain


@ruda.kernel(fast_math=True, float=f32)
def develop(image: Image, window: Window, curve: Callable[[float], float], out: Tensor, bias: Tensor | None) -> None:
    y, x = ruda.position()
    value = min(max(curve(shade(image, y, x)), window.low), window.high)
    out[y, x] = ruda.u8(value) if bias is None else ruda.bf16(value + bias[x] + sum(bias[1:3]) + bias.T[-1])


@ruda.kernel
def total(x: ReadOnly[f32], out: Tensor[f32], scale: ruda.bf16, each: Const[int], unused: Const = None) -> None:
    t, i, part = ruda.thread_idx.x, ruda.global_idx.x, ruda.shared(ruda.block_dim.x, f32)
    own, acc = ruda.local(each, x.dtype), f32(0)
    for k in ruda.unroll(range(each)):
        own[k] = x[i * each + k] if i * each + k < len(x) else 0
        acc += ruda.fma(own[k], f32(scale), 0.0)
    part[t] = ruda.warp.sum(acc) + 0 * ruda.warp.shuffle_xor(acc, 1)
    ruda.barrier()
    if ruda.warp.lane == 0:
        with ruda.unsafe(check_bounds=False):
            ruda.atomic.add(out, 0, part[t], order="relaxed")


def softmax(x: np.ndarray) -> np.ndarray:
    e: np.ndarray = np.exp(x - x.max(axis=-1, keepdims=True))
    e /= e.sum(axis=-1, keepdims=True)
    return e


@ruda.kernel(precision="tf32")
def matmul(a: ReadOnly[ruda.bf16], b: ReadOnly[ruda.bf16], c: Piece[f32, Literal[2]]) -> None:
    (row, col), (m, n) = c.origin, c.shape
    acc = tile.zeros((m, n), f32)
    for k in range(0, a.shape[1], 64):
        acc += tile.load(a, (row, k), (m, 64)) @ tile.load(b, (k, col), (64, n))
    c.store(softmax(np.where(tile.arange(n) < c.view.shape[1], acc, -np.inf)).astype(c.dtype))


@ruda.kernel
def count(x: ReadOnly, counts: Tensor[ruda.i32]) -> None:
    ids = tile.load(x, 64 * ruda.block_idx.x, 64, fill=-1).astype(ruda.i32)
    ruda.atomic.add(counts, ids, 1, mask=ids >= 0)


@ruda.autotune(piece=[(16, 16)], stages=[2])
def product(a: Tensor, b: Tensor, c: Tensor, *, piece: tuple[int, int], stages: int) -> Tensor:
    matmul.tuned(stages=stages)(a, b, ruda.partition(c, piece))
    return c


client = ruda.ComputeClient()
x, y = client.full(100, 1, f32), np.zeros(100, f32)
saxpy.over(len(y))(2.0, x.numpy(), y=y)
develop.over((10, 10))(Image(x.reshape(10, 10), 2.0), Window(0, 9), math.exp, client.zeros((10, 10), f32), x)
with client.stream(), client.capture() as graph:
    total[ruda.RudaCount(2), (32, 1)](x, out := client.zeros(1, f32), 2, 2)
graph.replay()
count[assert_type(ruda.cdiv(len(x), 64), int), None](x, counts := client.zeros(2, ruda.i32))
ones = client.full((16, 16), 1, ruda.bf16)
shares = assert_type(product(ones, ones, client.empty((16, 16), f32)), Tensor)
assert (y == 2).all() and float(out[0]) == 200 and int(counts[1]) == 100
assert (asyncio.run(shares[:, 0].read()) == 1 / 16).all()


def only_checked() -> None:
    code: str | bytes = saxpy.over(np.int64(8)).compile(2.0, x, y, target="ptx", arch="sm_80", ptx_version="7.0").code
    ruda.load_rust("saxpy.rs").saxpy[4, 32](2.0, x, y)
    ruda.extern(code, "f", [f32, Tensor[f32], ReadOnly[ruda.f16]], f32)
    prim.topk(fft.rfft(dnn.relu(blas.matmul(x, random.normal(1, 0, out=y)))), 3).indices.numpy()
