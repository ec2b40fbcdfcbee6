//! Threads that work together.
use core::sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed};
use ruda::prelude::*;

#[ruda]
pub fn tree_sum(x: &[i32], mut out: DisjointSlice<i32>, part: Shared<i32, 64>) {
    let t = thread_idx().x;
    part.set(t, x.get(thread_index().get()).map_or(0, |v| v >> 8));
    let mut step = 32;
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

#[ruda]
pub fn prefix_sums(x: &[u32], mut out: DisjointSlice<u32>, sums: Shared<u32, 64>) {
    let (t, i) = (thread_idx().x, thread_index());
    sums.set(t, x[i.get()]);
    for round in 0..6 {
        barrier();
        let before = t.checked_sub(1 << round).map_or(0, |k| sums.get(k));
        barrier();
        sums.set(t, sums.get(t).wrapping_add(before));
    }
    if let Some(out) = out.get_mut(&i) {
        *out = sums.get(t);
    }
}

/// Jump threading would give each arm its own copy of the barrier.
#[ruda]
pub fn same_test_twice(x: &[u32], mut out: DisjointSlice<u32>, s: Shared<u32, 64>) {
    let (t, i) = (thread_idx().x, thread_index());
    let is_odd = x[i.get()] & 1 == 1;
    if is_odd {
        s.set(t, x[i.get()] / 3);
    } else {
        s.set(t, 7);
    }
    barrier();
    let v = if is_odd { s.get(63 - t) / 5 } else { s.get(t ^ 1) };
    if let Some(out) = out.get_mut(&i) {
        *out = v;
    }
}

/// Unswitching would give each value of the test its own copy of the loop.
#[ruda]
pub fn test_in_a_loop(x: &[u32], rounds: u32, mut out: DisjointSlice<u32>, s: Shared<u32, 64>) {
    let (t, i) = (thread_idx().x, thread_index());
    let mut v = x[i.get()];
    let is_odd = v & 1 == 1;
    for _ in 0..rounds {
        s.set(t, v);
        barrier();
        if is_odd {
            v ^= s.get((t + 1) % 64) >> 1;
        }
        barrier();
    }
    if let Some(out) = out.get_mut(&i) {
        *out = v;
    }
}

#[ruda]
pub fn transpose(x: &[u16], mut out: DisjointSlice<u16>, tile: Shared<u16, 72>) {
    let (t, b) = (thread_idx(), block_idx());
    tile.set(t.y * 9 + t.x, x[(b.y * 8 + t.y) * 24 + b.x * 8 + t.x]);
    barrier();
    out.set((b.x * 8 + t.y) * 16 + b.y * 8 + t.x, tile.get(t.x * 9 + t.y));
}

#[ruda]
pub fn tiled_matmul(n: usize, a: &[f32], b: &[f32], mut c: DisjointSlice<f32>, p: Shared<f32, 64>, q: Shared<f32, 64>) {
    let (x, y) = (thread_idx().x, thread_idx().y);
    let (row, column) = (block_idx().y * 8 + y, block_idx().x * 8 + x);
    let mut sum = 0.0;
    for first in (0..n).step_by(8) {
        p.set(y * 8 + x, a[row * n + first + x]);
        q.set(y * 8 + x, b[(first + y) * n + column]);
        barrier();
        sum += (0..8).map(|k| p.get(y * 8 + k) * q.get(k * 8 + x)).sum::<f32>();
        barrier();
    }
    if column < n {
        c.set(row * n + column, sum);
    }
}

#[ruda]
pub fn histogram(x: &[u8], bins: &[AtomicU32]) {
    if let Some(&v) = x.get(thread_index().get()) {
        bins[v as usize % bins.len()].fetch_add(1, Relaxed);
    }
}

#[ruda]
pub fn extremes(x: &[i32], found: &[AtomicI32]) {
    let v = x[thread_index().get()];
    found[0].fetch_min(v, Relaxed);
    found[1].fetch_max(v, Relaxed);
    found[2].fetch_xor(v, Relaxed);
    found[3].fetch_sub(v, Relaxed);
}

#[ruda]
pub fn compare_and_swap(x: &[u32], product: &[AtomicU32]) {
    let factor = x[thread_index().get()] | 1;
    let mut old = product[0].load(Relaxed);
    while let Err(now) = product[0].compare_exchange_weak(old, old.wrapping_mul(factor), Relaxed, Relaxed) {
        old = now;
    }
}

#[ruda]
pub fn shared_histogram(x: &[u8], bins: &[AtomicU32], own: Shared<AtomicU32, 64>) {
    let t = thread_idx().x;
    own[t].store(0, Relaxed);
    barrier();
    own[x[thread_index().get()] as usize / 4].fetch_add(1, Relaxed);
    barrier();
    bins[t].fetch_add(own[t].load(Relaxed), Relaxed);
}

/// It works in groups of four lanes, so that any size of warp gives one result.
#[ruda]
pub fn warp_quads(x: &[u32], mut out: DisjointSlice<u32>) {
    let i = thread_index();
    let (v, first) = (x[i.get()], warp::lane() & !3);
    let total = [1, 2].iter().fold(v, |sum, &n| sum.wrapping_add(warp::shuffle_xor(sum, n)));
    let odd = (warp::ballot(v & 1 == 1) >> first & 15) as u32;
    let result = total ^ odd ^ warp::shuffle(v, first + 2) >> 4;
    if let Some(out) = out.get_mut(&i) {
        *out = result;
    }
}

#[ruda]
pub fn warp_totals(x: &[i32], found: &[AtomicI32]) {
    let v = x[thread_index().get()] >> 10;
    let (sum, most, least) = (warp::sum(v), warp::max(v), warp::min(v));
    let last = warp::shuffle(warp::cumsum(v), warp::size() - 1);
    if warp::lane() == 0 {
        found[0].fetch_add(sum, Relaxed);
        found[1].fetch_max(most, Relaxed);
        found[2].fetch_min(least, Relaxed);
        found[3].fetch_add(last, Relaxed);
    }
}
