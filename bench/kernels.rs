//! The Rust kernels of the benchmarks. `rust.py` has their twins in Python.
//! Python's products fuse with their sums, and Rust's only by `mul_add`.
#![no_std]
use ruda::prelude::*;

const THREADS: usize = 256;
const TILE: usize = 16;

#[ruda]
pub fn saxpy(a: f32, x: &[f32], mut y: DisjointSlice<f32>) {
    let i = thread_index();
    if let Some(y) = y.get_mut(&i) {
        *y = a.mul_add(x[i.get()], *y);
    }
}

#[ruda]
pub fn tree_sum(x: &[f32], mut out: DisjointSlice<f32>, part: Shared<f32, THREADS>) {
    let (t, i) = (thread_idx().x, thread_index().get());
    part.set(t, if i < x.len() { x[i] } else { 0.0 });
    let mut step = THREADS / 2;
    while step > 0 {
        barrier();
        if t < step {
            part.set(t, part.get(t) + part.get(t + step));
        }
        step /= 2;
    }
    if t == 0 {
        out.set(block_idx().x, part.get(0));
    }
}

type Tile = Shared<f32, { TILE * TILE }>;

#[ruda]
pub fn matmul(n: usize, a: &[f32], b: &[f32], mut c: DisjointSlice<f32>, p: Tile, q: Tile) {
    let (x, y) = (thread_idx().x, thread_idx().y);
    let (row, column) = (block_idx().y * TILE + y, block_idx().x * TILE + x);
    let mut sum = 0.0;
    for step in 0..n / TILE {
        p.set(y * TILE + x, a[row * n + step * TILE + x]);
        q.set(y * TILE + x, b[(step * TILE + y) * n + column]);
        barrier();
        for k in 0..TILE {
            sum = p.get(y * TILE + k).mul_add(q.get(k * TILE + x), sum);
        }
        barrier();
    }
    if column < n {
        c.set(row * n + column, sum);
    }
}
