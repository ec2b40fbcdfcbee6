"""A block's threads working together: reductions, leaders, and tiles staged in shared memory."""

import numpy as np

import ruda

from .catalogue import Problem, floats, idiom, in_place, mapping

BLOCK = 256
TILE = 16

block_sums = mapping(lambda x: x.reshape(-1, BLOCK).sum(axis=1), 3 * BLOCK)


@idiom(block_sums, blocks=(3, BLOCK))
def tree_sum(x, out, bug: ruda.Const):
    s, t = ruda.shared(BLOCK, ruda.f32), ruda.thread_idx.x
    s[t] = x[ruda.global_idx.x]
    ruda.barrier()
    stride = ruda.block_dim.x // 2
    while stride > 0:
        if t < stride:
            s[t] += s[t + stride]
        if not bug:
            ruda.barrier()
        stride //= 2
    if t == 0:
        out[ruda.block_idx.x] = s[0]


@idiom(block_sums, blocks=(3, BLOCK), refusal=ruda.DivergenceError)
def tree_sum_unrolled(x, out, bug: ruda.Const):
    s, t = ruda.shared(BLOCK, ruda.f32), ruda.thread_idx.x
    s[t] = x[ruda.global_idx.x]
    ruda.barrier()
    for stride in (128, 64, 32, 16, 8, 4, 2, 1):
        if t < stride:
            s[t] += s[t + stride]
            if bug:
                ruda.barrier()
        if not bug:
            ruda.barrier()
    if t == 0:
        out[ruda.block_idx.x] = s[0]


@idiom(block_sums, blocks=(3, BLOCK))
def tree_sum_interleaved(x, out, bug: ruda.Const):
    s, t = ruda.shared(BLOCK, ruda.f32), ruda.thread_idx.x
    s[t] = x[ruda.global_idx.x]
    stride = 1
    while stride < BLOCK:
        ruda.barrier()
        if t % (stride if bug else 2 * stride) == 0 and t + stride < BLOCK:
            s[t] += s[t + stride]
        stride *= 2
    if t == 0:
        out[ruda.block_idx.x] = s[0]


@idiom(mapping(lambda x: x.reshape(-1, 64).sum(axis=1), 3 * 64, numbers=(64,)), blocks=(3, BLOCK))
def tree_sum_of_run_time_width(x, width, out, bug: ruda.Const):
    s, t = ruda.shared(BLOCK, ruda.f32), ruda.thread_idx.x
    s[t] = x[ruda.block_idx.x * width + t] if t < width else 0
    ruda.barrier()
    stride = width // 2
    while stride > 0:
        if t <= stride if bug else t < stride:
            s[t] += s[t + stride]
        ruda.barrier()
        stride >>= 1
    if t == 0:
        out[ruda.block_idx.x] = s[0]


@idiom(mapping(lambda x: x.max(axis=1), 3, 100), blocks=(3, 128))
def tree_max_of_any_length(x, out, bug: ruda.Const):
    s, t, n = ruda.shared(128, ruda.f32), ruda.thread_idx.x, x.shape[1]
    if t < n:
        s[t] = x[ruda.block_idx.x, t]
    while n > 1:
        ruda.barrier()
        half = n // 2 if bug else (n + 1) // 2
        if t + half < n:
            s[t] = max(s[t], s[t + half])
        n = half
    if t == 0:
        out[ruda.block_idx.x] = s[0]


def block_sum(value, bug):
    totals, t = ruda.shared(BLOCK // ruda.warp.size, ruda.f32), ruda.thread_idx.x
    total = ruda.warp.sum(value)
    if ruda.warp.lane == 0:
        totals[t // ruda.warp.size] = total
    ruda.barrier()
    total = sum(totals[w] for w in range(BLOCK // ruda.warp.size))
    if not bug:
        ruda.barrier()
    return total


@idiom(mapping(lambda x: x - x.sum(axis=1, keepdims=True), 5, BLOCK), blocks=(2, BLOCK))
def reduction_in_a_loop(x, out, bug: ruda.Const):
    t = ruda.thread_idx.x
    for row in range(ruda.block_idx.x, len(x), ruda.grid_dim.x):
        out[row, t] = x[row, t] - block_sum(x[row, t], bug)


def warp_sums(x):
    return x.reshape(-1, ruda.ComputeClient().capabilities.warp_size or 1).sum(axis=1)


@idiom(mapping(warp_sums, 2 * BLOCK), blocks=(2, BLOCK))
def warp_leader(x, out, bug: ruda.Const):
    i = ruda.global_idx.x
    total = ruda.warp.sum(x[i])
    if ruda.warp.lane == 0:
        out[(ruda.thread_idx.x if bug else i) // ruda.warp.size] = total


@idiom(block_sums, blocks=(3, BLOCK))
def warp_then_block_leader(x, out, bug: ruda.Const):
    size, bits = ruda.warp.size, ruda.warp.size.bit_length() - 1
    totals, t = ruda.shared(BLOCK // size, ruda.f32), ruda.thread_idx.x
    v = x[ruda.global_idx.x]
    for step in ruda.unroll(range(bits)):
        v += ruda.warp.shuffle_down(v, size // 2 >> step)
    if t & (size // 2 if bug else size) - 1 == 0:
        totals[t >> bits] = v
    ruda.barrier()
    if t < size:
        v = 0.0
        for warp in range(t, BLOCK // size, size):
            v += totals[warp]
        v = ruda.warp.sum(v)
        if t == 0:
            out[ruda.block_idx.x] = v


@idiom(mapping(lambda x: x.sum(axis=1), 10, 70), blocks=(5, 128), refusal=ruda.DivergenceError)
def row_per_warp(x, out, bug: ruda.Const):
    row, total = ruda.global_idx.x // (ruda.warp.size // 2 if bug else ruda.warp.size), 0.0
    if row >= (len(x) - 1 if bug else len(x)):
        return
    for col in range(ruda.warp.lane, x.shape[1], ruda.warp.size):
        total += x[row, col]
    total = ruda.warp.sum(total)
    if ruda.warp.lane == 0:
        out[row] = total


@idiom(mapping(lambda x: x - x[:, :1], 3, 64), blocks=(3, 64))
def block_leader_broadcasts(x, out, bug: ruda.Const):
    first, row, t = ruda.shared(1, ruda.f32), ruda.block_idx.x, ruda.thread_idx.x
    if t == 0:
        first[0] = x[row, 0]
    if not bug:
        ruda.barrier()
    out[row, t] = x[row, t] - first[0]


@idiom(mapping(lambda x: x[:1] + x[-1:], 10), blocks=(4, (8, 4)))
def grid_leader(x, out, bug: ruda.Const):
    if ruda.block_idx.x == 0 and ruda.thread_idx.x == 0 and (bug or ruda.thread_idx.y == 0):
        out[0] = x[0] + x[-1]


@idiom(in_place(lambda x: x.reshape(-1, 64)[:, ::-1].ravel(), 3 * 64), blocks=(3, 64))
def reverse_through_shared(x, bug: ruda.Const):
    s, t, i = ruda.shared(64, ruda.f32), ruda.thread_idx.x, ruda.global_idx.x
    s[t] = x[i]
    if not bug:
        ruda.barrier()
    x[i] = s[63 - t]


@idiom(mapping(np.transpose, 37, 50), blocks=((4, 3), (TILE, TILE)))
def tiled_transpose(a, out, bug: ruda.Const):
    tile, tx, ty = ruda.shared((TILE, TILE + 1), ruda.f32), ruda.thread_idx.x, ruda.thread_idx.y
    left, top = ruda.block_idx.x * TILE, ruda.block_idx.y * TILE
    if top + ty < a.shape[0] and left + tx < a.shape[1]:
        tile[ty, tx] = a[top + ty, left + tx]
    if not bug:
        ruda.barrier()
    if left + ty < out.shape[0] and top + tx < out.shape[1]:
        out[left + ty, top + tx] = tile[tx, ty]


@idiom(mapping(lambda x: x.reshape(40, 70).T.ravel(), 2800, numbers=(40, 70)), blocks=((3, 2), (32, 8)))
def tiled_transpose_flat(a, h, w, out, bug: ruda.Const):
    tile, tx, ty = ruda.shared((32, 33), ruda.f32), ruda.thread_idx.x, ruda.thread_idx.y
    x, y = ruda.block_idx.x * 32 + tx, ruda.block_idx.y * 32 + ty
    for j in range(0, 32, 8):
        if x < w and y + j < h:
            tile[ty + j, tx] = a[(y + j) * w + x]
    ruda.barrier()
    x, y = ruda.block_idx.y * 32 + tx, ruda.block_idx.x * 32 + ty
    for j in range(0, 25, 4 if bug else 8):
        if x < h and y + j < w:
            out[(y + j) * h + x] = tile[tx, ty + j]


@idiom(mapping(np.transpose, 64, 96), blocks=((3, 2), (32, 8)))
def swizzle_by_xor(a, out, bug: ruda.Const):
    tile, tx = ruda.shared((32, 32), ruda.f32), ruda.thread_idx.x
    left, top = ruda.block_idx.x * 32, ruda.block_idx.y * 32
    for row in range(ruda.thread_idx.y, 32, 8):
        tile[row, tx | row if bug else tx ^ row] = a[top + row, left + tx]
    ruda.barrier()
    for row in range(ruda.thread_idx.y, 32, 8):
        out[left + row, top + tx] = tile[tx, row ^ tx]


@idiom(mapping(np.transpose, 32, 48), blocks=((3, 2), (TILE, TILE)))
def swizzle_by_rotation(a, out, bug: ruda.Const):
    tile, tx, ty = ruda.shared(TILE * TILE, ruda.f32), ruda.thread_idx.x, ruda.thread_idx.y
    left, top = ruda.block_idx.x * TILE, ruda.block_idx.y * TILE
    tile[ty * TILE + (tx * ty if bug else tx + ty) % TILE] = a[top + ty, left + tx]
    ruda.barrier()
    out[left + ty, top + tx] = tile[tx * TILE + (tx + ty) % TILE]


@idiom(mapping(lambda x: 2 * x, 8 * 64), blocks=(8, 64))
def swizzled_blocks(x, out, bug: ruda.Const):
    b = ruda.block_idx.x
    i = (b | 1 if bug else b ^ 1) * 64 + ruda.thread_idx.x
    out[i] = 2 * x[i]


def product(m, k, n):
    def make(rng):
        a, b = floats(rng, m, k), floats(rng, k, n)
        return Problem((a, b, np.zeros((m, n), np.float32)), a @ b)

    return make


@idiom(product(37, 50, 20), blocks=((2, 3), (TILE, TILE)))
def tiled_matmul(a, b, c, bug: ruda.Const):
    sa, sb = ruda.shared((TILE, TILE), ruda.f32), ruda.shared((TILE, TILE), ruda.f32)
    tx, ty, col, row = ruda.thread_idx.x, ruda.thread_idx.y, ruda.global_idx.x, ruda.global_idx.y
    (m, depth), n, acc = a.shape, b.shape[1], 0.0
    for k in range(0, depth, TILE):
        sa[ty, tx] = a[row, k + tx] if row < m and k + tx < depth else 0
        sb[ty, tx] = b[k + ty, col] if k + ty < depth and col < n else 0
        ruda.barrier()
        for j in range(TILE):
            acc += sa[ty, j] * sb[j, tx]
        if not bug:
            ruda.barrier()
    if row < m and col < n:
        c[row, col] = acc


@idiom(product(64, 24, 128), blocks=((2, 1), 256))
def register_tiled_matmul(a, b, c, bug: ruda.Const):
    sa, sb, acc = ruda.shared((64, 8), ruda.f32), ruda.shared((8, 64), ruda.f32), ruda.local((4, 4), ruda.f32)
    t, top, left = ruda.thread_idx.x, ruda.block_idx.y * 64, ruda.block_idx.x * 64
    ty, tx = divmod(t, 16)
    for k in range(0, a.shape[1], 8):
        for e in range(t, 64 * 8, 256):
            sa[e // 8, e % 8] = a[top + e // 8, k + e % 8]
            sb[e // 64, e % 64] = b[k + e // 64, left + e % 64]
        ruda.barrier()
        for p in range(8):
            for i in range(4):
                for j in range(4):
                    acc[i, j] += sa[ty * 4 + i, p] * sb[p, tx * 4 + j]
        ruda.barrier()
    for i in range(4):
        for j in range(4):
            c[top + ty * 4 + i, left + tx * (2 if bug else 4) + j] = acc[i, j]


@idiom(product(32, 80, 32), blocks=((2, 2), (TILE, TILE)))
def double_buffered_matmul(a, b, c, bug: ruda.Const):
    sa, sb = ruda.shared((2, TILE, TILE), ruda.f32), ruda.shared((2, TILE, TILE), ruda.f32)
    tx, ty, col, row = ruda.thread_idx.x, ruda.thread_idx.y, ruda.global_idx.x, ruda.global_idx.y
    steps, acc = a.shape[1] // TILE, 0.0
    sa[0, ty, tx], sb[0, ty, tx] = a[row, tx], b[ty, col]
    for step in range(steps):
        ruda.barrier()
        if step + 1 < steps:
            ahead, k = (step if bug else step + 1) % 2, (step + 1) * TILE
            sa[ahead, ty, tx], sb[ahead, ty, tx] = a[row, k + tx], b[k + ty, col]
        for j in range(TILE):
            acc += sa[step % 2, ty, j] * sb[step % 2, j, tx]
    c[row, col] = acc
