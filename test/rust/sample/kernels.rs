#![no_std]
use ruda::prelude::*;

#[ruda]
pub fn row_sums(x: &[f32], width: usize, mut out: DisjointSlice<f32>) {
    let i = thread_index().get();
    out.set(i, x[i * width..][..width].iter().sum());
}

#[ruda]
pub fn reverse(wait: bool, mut x: DisjointSlice<u32>, s: Shared<u32, 64>) {
    let t = thread_idx().x;
    s.set(t, x.get(t));
    if wait {
        barrier();
    }
    x.set(t, s.get(63 - t));
}

#[ruda]
pub fn find(x: &[u32], mut out: DisjointSlice<u32>) {
    let i = thread_index().get();
    for (k, v) in x.iter().enumerate() {
        if *v as usize == i {
            return out.set(i, k as u32);
        }
    }
    panic!("{i} is not there");
}

#[ruda]
pub fn halve(mut x: DisjointSlice<u32>) {
    let i = thread_index().get();
    assert!(x.get(i) % 2 == 0);
    x.set(i, x.get(i) / 2);
}
