"""The engine's own kernels. Decoding one token reads every weight once, so each of its six launches for a layer does
all that it can on the way: norms, biases, the rotation, the gate and the residual sum.
"""

from typing import Any, NamedTuple

import numpy as np

import ruda
from ruda import Const, Piece, ReadOnly, Tensor, f32, tile


class Linear(NamedTuple):
    weight: Tensor
    bias: Tensor | None = None


class Norm(NamedTuple):
    gain: Tensor
    eps: float


class Rotation(NamedTuple):
    frequencies: Tensor
    amplitude: float

    def __call__(self, heads: np.ndarray, norm: Norm | None, position: int | np.ndarray) -> np.ndarray:
        """Normalises and turns each row of a tile. An element of its first half is paired with one of the second."""
        half = heads.shape[1] // 2
        if norm is not None:
            scale = ruda.rsqrt((heads * heads).mean(axis=1, keepdims=True) + norm.eps)
            heads = heads * scale * tile.load(norm.gain, 0, 2 * half).astype(f32)
        angle = tile.load(self.frequencies, 0, half) * f32(position)
        x, y, cos, sin = heads[:, :half], heads[:, half:], np.cos(angle), np.sin(angle)
        return np.asarray(self.amplitude * np.concatenate([x * cos - y * sin, y * cos + x * sin], axis=1))


def silu(x: Any) -> Any:
    return x / (1 + np.exp(-x))


@ruda.kernel
def embed(table: ReadOnly, tokens: ReadOnly, x: Tensor) -> None:
    row, column = ruda.position()
    x[row, column] = table[tokens[row], column]


# One token


def products(
    linears: tuple[Linear, ...], first: int, shape: tuple[int, ...], x: ReadOnly, norm: Norm | None, depth: int
) -> list[np.ndarray]:
    """Some rows of each `linear(norm(x))`. The norm's scale is a number, so it can wait until the end."""
    (rows,) = shape
    sums, squares = [tile.zeros((rows, depth), f32) for _ in linears], tile.zeros(depth, f32)
    for k in range(0, len(x), depth):
        part = tile.load(x, k, depth)
        if norm is not None:
            squares, part = squares + part * part, part * tile.load(norm.gain, k, depth).astype(f32)
        for n, linear in enumerate(linears):
            sums[n] += tile.load(linear.weight, (first, k), (rows, depth)).astype(f32) * part
    scale = 1.0 if norm is None else ruda.rsqrt(squares.sum() / len(x) + norm.eps)
    return [
        total.sum(axis=1) * scale + (0.0 if linear.bias is None else tile.load(linear.bias, first, rows).astype(f32))
        for total, linear in zip(sums, linears, strict=True)
    ]


@ruda.kernel
def project(linears: tuple[Linear, ...], x: ReadOnly, norm: Norm, out: Piece, depth: Const[int]) -> None:
    """`out` is the results of the linears, end to end. No piece lies across two."""
    (row,) = out.origin
    for linear in linears:
        if 0 <= row < len(linear.weight):
            out.store(*products((linear,), row, out.shape, x, norm, depth))
        row -= len(linear.weight)


@ruda.kernel
def project_and_gate(linears: tuple[Linear, ...], x: ReadOnly, norm: Norm, out: Piece, depth: Const[int]) -> None:
    opening, signal = products(linears, out.origin[0], out.shape, x, norm, depth)
    out.store(silu(opening) * signal)


@ruda.kernel
def project_and_add(linear: Linear, x: ReadOnly, out: Piece, depth: Const[int]) -> None:
    out.store(out.load() + products((linear,), out.origin[0], out.shape, x, None, depth)[0])


@ruda.kernel
def attend_in_parts(
    new: ReadOnly,
    position: ReadOnly,
    rotation: Rotation,
    norms: tuple[Norm | None, ...],
    keys: Piece,
    values: Piece,
    mixed: Piece,
    weights: Piece,
) -> None:
    """A program for each group of heads and each stretch of the cache. The one that holds `position` fills it in.

    `new` has the token's queries, keys and values, a head to a row. `weights` gets the logarithm of a stretch's share.
    """
    (group, start, _), (_, length, size), (*_, heads) = keys.origin, keys.shape, weights.shape
    now, groups = position[0], len(new) // (heads + 2)
    if start > now:
        return
    old_keys, old_values, places = keys.load()[0], values.load()[0], start + tile.arange(length)
    if now < start + length:
        key = rotation(tile.load(new, (heads * groups + group, 0), (1, size)), norms[1], now).astype(keys.dtype)
        value = tile.load(new, ((heads + 1) * groups + group, 0), (1, size)).astype(values.dtype)
        tile.store(keys, (0, now - start, 0), key)
        tile.store(values, (0, now - start, 0), value)
        is_new = (places == now)[:, None]
        old_keys, old_values = np.where(is_new, key, old_keys), np.where(is_new, value, old_values)
    queries = rotation(tile.load(new, (heads * group, 0), (heads, size)), norms[0], now).astype(keys.dtype)
    scores = np.where(places <= now, queries @ old_keys.T * size**-0.5, -1e30)
    top = scores.max(axis=1, keepdims=True)
    shares = np.exp(scores - top)
    total = shares.sum(axis=1, keepdims=True)
    mixed.store(shares.astype(values.dtype) @ old_values / total)
    weights.store((top + np.log(total))[:, 0])


@ruda.kernel
def join_parts(mixed: ReadOnly, weights: ReadOnly, position: ReadOnly, length: int, out: Piece) -> None:
    """A program for each head, which takes 16 stretches of `length` tokens at a time."""
    (group, head, _), size, used = out.origin, out.shape[2], position[0] // length + 1
    top, total, result = f32(-1e30), f32(0), tile.zeros(size, f32)
    for first in range(0, used, 16):
        logs = tile.load(weights[group, :used, head], first, 16, fill=-1e30)
        parts = tile.load(mixed[group, :used, head], (first, 0), (16, size))
        old, top = top, max(top, logs.max())
        shares, fading = np.exp(logs - top), np.exp(old - top)
        total, result = total * fading + shares.sum(), result * fading + (shares[:, None] * parts).sum(axis=0)
    out.store(result / total)


@ruda.kernel
def advance(position: Tensor) -> None:
    position[0] += 1


# Many tokens, beside the libraries' products and attention


@ruda.kernel
def rotate(heads: ReadOnly, start: int, rotation: Rotation, norm: Norm | None, out: Piece) -> None:
    """Both tensors are (heads, tokens, size), and the first token is at the position `start`."""
    (head, token, _), (_, count, size) = out.origin, out.shape
    given = tile.load(heads[head], (token, 0), (count, size)).astype(f32)
    out.store(rotation(given, norm, start + token + tile.arange(count)[:, None]))


@ruda.kernel
def gate(opening: ReadOnly, signal: Tensor) -> None:
    assert opening.shape == signal.shape
    at = ruda.position()
    signal[at] = silu(f32(opening[at])) * f32(signal[at])


@ruda.kernel
def add(change: ReadOnly, x: Tensor) -> None:
    assert change.shape == x.shape
    x[ruda.position()] += change[ruda.position()]
