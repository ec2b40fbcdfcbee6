//! Rust's arithmetic, where it is not Python's or C's.
use ruda::prelude::*;

#[ruda]
pub fn saxpy(a: f32, x: &[f32], mut y: DisjointSlice<f32>) {
    let i = thread_index();
    if let Some(y) = y.get_mut(&i) {
        *y += a * x[i.get()];
    }
}

map!(division, i32 => i32, |v, w| {
    let w = (w >> 20) | 1;
    (v / w) ^ (v % w).wrapping_mul(31) ^ v.div_euclid(w).rotate_left(7) ^ v.rem_euclid(w).rotate_left(19)
});

map!(checked, i32 => i32, |v, w| {
    let product = (v >> 14).checked_mul(w >> 15).unwrap_or(-1);
    let (sum, carried) = v.overflowing_add(w);
    product ^ sum.wrapping_add(carried as i32) ^ v.checked_sub(w).map_or(7, |d| d >> 1) ^ v.checked_div(w & 3).unwrap_or(9)
});

map!(saturating_bytes, u8 => u8, |v, w| v.saturating_add(w) ^ v.saturating_sub(w).rotate_left(3) ^ v.abs_diff(w) >> 1);

map!(signed_bytes, i8 => i16, |v, w| (v.saturating_mul(w >> 4) as i16) * 3 + (v.wrapping_abs() >> 1) as i16 - w.signum() as i16);

map!(halves, i16 => u16, |v, w| (v.saturating_add(w) as u16).swap_bytes() ^ (v.clamp(-999, 999) * (w % 31)) as u16);

map!(bits, u32 => u32, |v, w| {
    let v = v >> (w & 31);
    let counts = v.count_ones() | v.leading_zeros() << 8 | v.trailing_zeros() << 16;
    counts ^ v.reverse_bits() ^ w.swap_bytes().rotate_right(v) ^ w.wrapping_shl(v) ^ (v >> 2).next_power_of_two()
});

map!(split_mix, u64 => u64, |v, w| {
    let z = v.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (z ^ z >> 27).rotate_left(w as u32) % (w >> 17 | 1)
});

map!(wide_products, u64 => u64, |v, w| ((v as u128 * w as u128) >> 64) as u64);

map!(long_integers, i64 => i64, |v, w| (v / (w >> 40 | 1)).wrapping_add(v.min(w) >> 3) ^ (v as i8 as i64) ^ (w as u32 as i64));

map!(powers, u32 => u32, |v, w| v.wrapping_pow(w % 9) ^ (v | 1).ilog2() ^ (w | 1).ilog10() << 8 ^ (v >> 1).div_ceil(w % 77 + 1));

map!(saturating_casts, f32 => i32, |v, w| {
    (v * 1e9) as i32 ^ (w * 200.0) as u8 as i32 ^ ((v * 99.0) as i8 as i32) << 8 ^ (w * 2e9) as u32 as i32
});

map!(float_bits, f32 => u32, |v, w| {
    let larger = if v.total_cmp(&w).is_gt() { v } else { w };
    f32::from_bits(larger.to_bits() ^ 1 << 31).copysign(w).to_bits() ^ v.is_sign_negative() as u32
});

map!(rounding, f32 => f32, |v, w| {
    let v = (v * 8.0).trunc() / 2.0;
    v.round() + 16.0 * w.floor() + 256.0 * w.ceil() + v.abs().min(3.0).max(w.trunc()) / 8.0
});

map!(functions, f32 => f32, |v, w| v.sin() * w.cos() + (v * v + 1.0).sqrt().ln() + (-w.abs()).exp() + v.mul_add(w, 0.5).tanh());

map!(doubles, f64 => f64, |v, w| {
    let horner = [0.5, -1.25, 3.0, 0.125].iter().fold(0.0, |sum, c| sum * v + c);
    horner / (1.0 + w * w) + (v as f32) as f64 + (w * 100.0) as i64 as f64
});

map!(byte_arrays, u32 => u32, |v, w| {
    let mut bytes = v.to_le_bytes();
    bytes.swap(w as usize % 4, 1);
    bytes[(w >> 8) as usize % 4] ^= 0x5a;
    u32::from_be_bytes(bytes)
});

#[ruda]
pub fn every_scalar(a: u8, b: i16, c: u32, d: i64, e: f32, negate: bool, step: usize, mut out: DisjointSlice<i64>) {
    let i = thread_index();
    let sum = a as i64 + b as i64 + c as i64 + d + e as i64 + (i.get() * step) as i64;
    if let Some(out) = out.get_mut(&i) {
        *out = if negate { -sum } else { sum };
    }
}
