"""Butterflies and trees whose partners change at each step: scans, bitonic sorts and FFTs."""

import math

import numpy as np

import ruda

from .catalogue import Problem, floats, idiom, in_place, mapping

N = 256

inclusive_scan = mapping(lambda x: x.cumsum(axis=1), 2, N)


@idiom(inclusive_scan, blocks=(2, N))
def hillis_steele(x, out, bug: ruda.Const):
    s, row, t = ruda.shared(N, ruda.f32), ruda.block_idx.x, ruda.thread_idx.x
    s[t] = x[row, t]
    offset = 1
    while offset < N:
        ruda.barrier()
        left = s[t - offset] if t >= offset else 0
        if not bug:
            ruda.barrier()
        s[t] += left
        offset *= 2
    out[row, t] = s[t]


@idiom(mapping(lambda x: x.cumsum(axis=1), 2, 200), blocks=(2, N))
def hillis_steele_in_two_buffers(x, out, bug: ruda.Const):
    s, row, t, n = ruda.shared(2 * N, ruda.f32), ruda.block_idx.x, ruda.thread_idx.x, x.shape[1]
    source, target, offset = 1, 0, 1
    s[t] = x[row, t] if t < n else 0
    ruda.barrier()
    while offset < n:
        target = 1 - target
        source = target if bug else 1 - target
        s[target * N + t] = s[source * N + t] + (s[source * N + t - offset] if t >= offset else 0)
        ruda.barrier()
        offset <<= 1
    if t < n:
        out[row, t] = s[target * N + t]


@idiom(mapping(lambda x: x.cumsum(axis=1) - x, 2, N), blocks=(2, N // 2))
def blelloch(x, out, bug: ruda.Const):
    s, row, t = ruda.shared(N, ruda.f32), ruda.block_idx.x, ruda.thread_idx.x
    s[2 * t], s[2 * t + 1] = x[row, 2 * t], x[row, 2 * t + 1]
    offset, active = 1, N // 2
    while active > 0:
        ruda.barrier()
        if t < active:
            s[offset * (2 * t + 2) - 1] += s[offset * (2 * t + 1) - 1]
        offset, active = offset * 2, active // 2
    if t == 0:
        s[N - 1] = 0
    active = 1
    while active < N:
        offset //= 2
        ruda.barrier()
        if t < active:
            left, right = offset * (2 * t + 1) - 1, offset * (2 * t + 2) - 1
            s[left], s[right] = s[right], s[left] + s[right]
        active *= 2
    if not bug:
        ruda.barrier()
    out[row, t], out[row, t + N // 2] = s[t], s[t + N // 2]


@idiom(mapping(lambda x: x.cumsum(axis=1) - x, 2, N), blocks=(2, N))
def blelloch_by_level(x, out, bug: ruda.Const):
    s, row, t = ruda.shared(N, ruda.f32), ruda.block_idx.x, ruda.thread_idx.x
    s[t] = x[row, t] if t < N - 1 else 0
    for level in range(7):
        ruda.barrier()
        if (t + 1) % (2 << level) == 0 and t < N - 1:
            s[t] += s[t - (1 << level)]
    for level in reversed(range(8)):
        if not bug:
            ruda.barrier()
        if (t + 1) % (2 << level) == 0:
            s[t - (1 << level)], s[t] = s[t], s[t] + s[t - (1 << level)]
    ruda.barrier()
    out[row, t] = s[t]


@idiom(in_place(np.sort, 2, N), blocks=(2, N))
def bitonic_by_xor(x, bug: ruda.Const):
    s, row, t = ruda.shared(N, ruda.f32), ruda.block_idx.x, ruda.thread_idx.x
    s[t] = x[row, t]
    ruda.barrier()
    k = 2
    while k <= N:
        j = k // 2
        while j > 0:
            partner = t ^ j
            if (bug or partner > t) and (s[t] > s[partner]) == (t & k == 0):
                s[t], s[partner] = s[partner], s[t]
            ruda.barrier()
            j //= 2
        k *= 2
    x[row, t] = s[t]


def order(x, low, high, ascending):
    a, b = x[low], x[high]
    if (a > b) == ascending:
        x[low], x[high] = b, a


@idiom(in_place(np.sort, 2, N), blocks=(2, N // 2))
def bitonic_by_pair(x, bug: ruda.Const):
    s, row, t = ruda.shared(N, ruda.f32), ruda.block_idx.x, ruda.thread_idx.x
    s[t], s[t + N // 2] = x[row, t], x[row, t + N // 2]
    for stage in range(1, 9):
        for step in range(stage - 1, -1, -1):
            if not bug or step == stage - 1:
                ruda.barrier()
            low = 2 * t - (t & ((1 << step) - 1))
            order(s, low, low + (1 << step), low & (1 << stage) == 0)
    ruda.barrier()
    x[row, t], x[row, t + N // 2] = s[t], s[t + N // 2]


def after_one_step(x, j=8, k=32):
    i = np.arange(len(x))
    return np.where((i & j == 0) == (i & k == 0), np.minimum(x, x[i ^ j]), np.maximum(x, x[i ^ j]))


bitonic_step = in_place(after_one_step, 1024, numbers=(8, 32))


@idiom(bitonic_step, blocks=(8, 128))
def bitonic_step_by_xor(j, k, x, bug: ruda.Const):
    i = ruda.global_idx.x
    partner = i ^ j
    if partner != i if bug else partner > i:
        order(x, i, partner, i & k == 0)


@idiom(bitonic_step, over=512)
def bitonic_step_by_pair(j, k, x, bug: ruda.Const):
    group, place = divmod(ruda.position(), j)
    low = group * (j if bug else 2 * j) + place
    order(x, low, low + j, low & k == 0)


@idiom(bitonic_step, over=512)
def bitonic_step_by_mask(j, k, x, bug: ruda.Const):
    p = ruda.position()
    low = 2 * p - (p & (j if bug else j - 1))
    order(x, low, low + j, low & k == 0)


def signal(rng, *shape):
    return (floats(rng, *shape) + 1j * floats(rng, *shape)).astype(np.complex64)


def spectra(rng):
    x = signal(rng, 2, N)
    return Problem((x, np.zeros_like(x)), np.fft.fft(x))


def twiddle(k, span):
    angle = -math.pi * k / span
    return complex(math.cos(angle), math.sin(angle))


@idiom(spectra, blocks=(2, N // 2))
def stockham_in_shared(x, out, bug: ruda.Const):
    source, target = ruda.shared(N, ruda.c64), ruda.shared(N, ruda.c64)
    row, t, span = ruda.block_idx.x, ruda.thread_idx.x, 1
    source[t], source[t + N // 2] = x[row, t], x[row, t + N // 2]
    while span < N:
        ruda.barrier()
        k = t % span
        a, b = source[t], source[t + N // 2] * twiddle(k, span)
        j = (t - k) * (1 if bug else 2) + k
        target[j], target[j + span] = a + b, a - b
        source, target, span = target, source, span * 2
    ruda.barrier()
    out[row, t], out[row, t + N // 2] = source[t], source[t + N // 2]


@idiom(spectra, blocks=(2, N // 2))
def stockham_in_one_buffer(x, out, bug: ruda.Const):
    s, row, t = ruda.shared(N, ruda.c64), ruda.block_idx.x, ruda.thread_idx.x
    a, b = x[row, t], x[row, t + N // 2]
    for stage in range(8):
        span = 1 << stage
        k = t & (span - 1)
        b *= twiddle(k, span)
        s[2 * t - k], s[2 * t - k + span] = a + b, a - b
        ruda.barrier()
        a, b = s[t], s[t + N // 2]
        if not bug:
            ruda.barrier()
    out[row, t], out[row, t + N // 2] = a, b


def one_pass(rng, span=8):
    x = signal(rng, 1024)
    a, b = x.reshape(2, -1, span)
    b = b * np.exp(-1j * np.pi * np.arange(span) / span)
    return Problem((x, span, np.zeros_like(x)), np.stack([a + b, a - b], axis=1).ravel())


@idiom(one_pass, over=512)
def stockham_pass(x, span, out, bug: ruda.Const):
    i = ruda.position()
    k = i % span
    a, b = x[i], x[i + len(x) // 2] * twiddle(k, span)
    j = i // span * 2 * span + k
    out[j], out[j + (1 if bug else span)] = a + b, a - b


@idiom(one_pass, blocks=(4, 128))
def stockham_pass_by_mask(x, span, out, bug: ruda.Const):
    i, half = ruda.global_idx.x, len(x) // 2
    if i < half:
        k = i & (span - 1)
        a, b = x[i], x[i + half] * twiddle(k, span)
        j = ((i - k) << (0 if bug else 1)) + k
        out[j], out[j + span] = a + b, a - b


def split_digits(x):
    return 2 * x.reshape(-1, 64, 4, 256).transpose(0, 2, 1, 3).reshape(x.shape)


@idiom(mapping(split_digits, 2, 65536), blocks=(128, 256))
def stockham_pass_of_16_lines(x, out, bug: ruda.Const):
    j, line = divmod(ruda.thread_idx.x, 16)
    row, part = divmod(ruda.block_idx.x * 16 + line, 1024)
    if row < len(out):
        for k in range(0, 64, 16):
            to = part // 256 * (256 * (48 if bug else 64)) + part % 256 + (j + k) * 256
            out[row, to] = 2 * x[row, part + (j + k) * 1024]
