//! Kernels that leave the importer with pointers in memory, bytes of mixed types, and integers of odd sizes.

use core::sync::atomic::{AtomicU32, Ordering::*};
use ruda::prelude::*;

/// A kernel for `out[i] = f(x[i], x)`.
macro_rules! gather {
    ($name:ident, |$v:ident, $x:ident| $body:expr) => {
        #[ruda]
        pub fn $name($x: &[u32], mut out: DisjointSlice<u64>) {
            let i = thread_index();
            let $v = $x[i.get()];
            let result = $body;
            if let Some(out) = out.get_mut(&i) {
                *out = result as u64;
            }
        }
    };
}

gather!(wide_shifts, |v, x| {
    let w = (v as u128 * 0x9e3779b97f4a7c15f39cc0605cedc835u128).rotate_left(v);
    (w >> (v % 100)) as u64
        ^ (w << (v % 128) >> 64) as u64
        ^ w.leading_zeros() as u64
        ^ w.count_ones() as u64
        ^ (w.trailing_zeros() as u64) << 9
});

gather!(wide_division, |v, x| {
    let w = (v as i32 as i128).wrapping_mul(0x1e3779b97f4a7c15f39cc0605cedc835);
    let d = (x[3] as i32 as i128) << (v % 60) | 1;
    ((w / d) ^ (w % d) ^ (w >> (v % 128)) ^ (w as u128 / d as u128) as i128 ^ w.swap_bytes()) as u64
        + (w < d) as u64
});

gather!(slices_in_an_array, |v, x| {
    let parts = [&x[..4], &x[4..9], &[1, 2, 3][..]];
    parts[v as usize % 3].iter().map(|&a| a as u64).sum::<u64>()
});

static WORDS: [&str; 4] = ["zero", "one", "twenty-two", ""];

gather!(table_of_strings, |v, x| WORDS[v as usize % 4]
    .bytes()
    .fold(7u64, |h, b| h * 31 + b as u64));

gather!(array_by_value, |v, x| [v, v / 2, v / 3]
    .into_iter()
    .rev()
    .enumerate()
    .map(|(k, a)| a as u64 * k as u64)
    .sum::<u64>());

gather!(rotated_and_moved, |v, x| {
    let mut a = [0u16; 9];
    for (p, q) in a.iter_mut().zip(x) {
        *p = *q as u16;
    }
    a.rotate_left(v as usize % 9);
    a.copy_within(1..5, v as usize % 4);
    a[2] as u64 * 65536 + a[4] as u64
});

gather!(unaligned_bytes, |v, x| {
    let mut b = [0u8; 12];
    b[v as usize % 8..][..4].copy_from_slice(&v.to_be_bytes());
    u64::from_le_bytes(b[3..11].try_into().unwrap())
});

#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct P {
    a: u8,
    f: f32,
    w: u64,
    s: [u8; 3],
}

gather!(padded_structs, |v, x| {
    let mut p = [P::default(); 5];
    for (k, q) in p.iter_mut().enumerate() {
        *q = P {
            a: x[k] as u8,
            f: x[k] as f32,
            w: v as u64 * 77,
            s: [v as u8, k as u8, 3],
        };
    }
    p.swap(v as usize % 5, 1);
    let q = p[x[v as usize % 7] as usize % 5];
    q.a as u64 + q.f as u64 + q.w + q.s[v as usize % 3] as u64 + (q < p[1]) as u64
});

gather!(float_classes, |v, x| {
    let f = f32::from_bits(v);
    f.classify() as u64
        + 8 * f.is_normal() as u64
        + 16 * (f as i8 as u8 as u64)
        + ((f.round() as i32 as u64) << 12)
        + (f.max(1.0).min(9.0) as u64)
        + f.total_cmp(&1.0) as u8 as u64
        + (f.clamp(-4.0, 4.0) % 1.5 * 100.0) as u64
        + f.signum() as i64 as u64
        + f.is_finite() as u64
});

gather!(state_machine, |v, x| {
    let (mut s, mut n, mut t) = (v % 3, 0, 0u64);
    loop {
        n += 1;
        s = match s {
            0 => {
                t += 3;
                if x[n] & 1 == 0 {
                    1
                } else {
                    2
                }
            }
            1 => {
                t *= 2;
                if x[n] & 2 == 0 {
                    2
                } else {
                    0
                }
            }
            _ => {
                t ^= 5;
                if n > 9 {
                    break t;
                }
                1
            }
        };
        if n > 30 {
            break t + 1;
        }
    }
});

gather!(swapped_references, |v, x| {
    let (mut a, mut b) = ([1u32; 4], [2u32; 4]);
    let (mut p, mut q) = (&mut a, &mut b);
    for k in 0..v % 7 {
        p[k as usize % 4] += q[(k as usize + 1) % 4];
        core::mem::swap(&mut p, &mut q);
    }
    a[0] as u64 * 100 + b[1] as u64
});

gather!(cells, |v, x| {
    let c = core::cell::RefCell::new(v);
    *c.borrow_mut() ^= 5;
    let a = AtomicU32::new(v);
    a.fetch_add(2, SeqCst);
    a.fetch_max(x[0], Relaxed);
    let r = *c.borrow() as u64 + a.load(SeqCst) as u64;
    r
});

gather!(counts_past_two_to_the_31, |v, x| {
    let mut t = 0u64;
    for a in 0x7fff_fffe..0x8000_0000 + v % 5 {
        t += a as u64
    }
    for a in v.saturating_sub(3)..v {
        t ^= a as u64
    }
    t
});
