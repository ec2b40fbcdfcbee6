//! A library that knows nothing of kernels.
#![no_std]
use core::ops::{Add, Mul, Sub};

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Vector<T, const N: usize>(pub [T; N])
where
    [T; N]: Default;

impl<T: Copy + Default + Add<Output = T> + Sub<Output = T> + Mul<Output = T>> Vector<T, 3> {
    pub fn dot(self, other: Self) -> T {
        self.0.iter().zip(other.0).fold(T::default(), |sum, (&a, b)| sum + a * b)
    }

    pub fn cross(self, other: Self) -> Self {
        let (a, b) = (self.0, other.0);
        Self(core::array::from_fn(|k| a[(k + 1) % 3] * b[(k + 2) % 3] - a[(k + 2) % 3] * b[(k + 1) % 3]))
    }
}

/// Not generic and not inline, so its body is in this crate's text alone.
pub fn gcd(mut a: u32, mut b: u32) -> u32 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a
}

pub static PRIMES: [u16; 12] = [2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37];
