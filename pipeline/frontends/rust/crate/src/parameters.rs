//! How a kernel's entry gets its arguments. Its calls of `ruda.declare` are the kernel's signature.

use crate::memory::Coded;
use crate::{Atomic, DisjointSlice, Element, Shared};

extern "C" {
    #[link_name = "ruda.declare"]
    fn declare(place: u32, kind: u32, dtype: u32, length: usize);
    #[link_name = "ruda.pointer"]
    fn pointer(place: u32) -> *mut u8;
    #[link_name = "ruda.length"]
    fn length(place: u32) -> usize;
}

const NUMBER: u32 = 0;
const SLICE: u32 = 1;
const DISJOINT: u32 = 2;
const ATOMIC: u32 = 3;
const SHARED: u32 = 4;

/// What a kernel may take.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "use a number, `&[T]`, `DisjointSlice<T>`, a slice of atomics, or `Shared<T, N>`"
)]
pub trait Parameter {
    /// # Safety
    /// Only a kernel's entry calls it, once for each place.
    unsafe fn fetch(place: u32) -> Self;
}

macro_rules! numbers {
    ($($number:ident)*) => {$(
        impl Parameter for $number {
            unsafe fn fetch(place: u32) -> Self {
                extern "C" {
                    #[link_name = concat!("ruda.number.", stringify!($number))]
                    fn number(place: u32) -> $number;
                }
                unsafe {
                    declare(place, NUMBER, Self::CODE, 0);
                    number(place)
                }
            }
        }
        impl Sliced for $number {
            const KIND: u32 = SLICE;
        }
    )*};
}

numbers!(bool i8 i16 i32 i64 isize u8 u16 u32 u64 usize f32 f64);

#[diagnostic::on_unimplemented(
    message = "a kernel cannot take a slice of `{Self}`",
    note = "use a slice of numbers or of atomics"
)]
pub trait Sliced: Coded {
    const KIND: u32;
}

impl<T: Atomic> Sliced for T {
    const KIND: u32 = ATOMIC;
}

impl<T: Sliced> Parameter for &[T] {
    unsafe fn fetch(place: u32) -> Self {
        unsafe {
            declare(place, T::KIND, T::CODE, 0);
            core::slice::from_raw_parts(pointer(place).cast(), length(place))
        }
    }
}

impl<T: Element> Parameter for DisjointSlice<'_, T> {
    unsafe fn fetch(place: u32) -> Self {
        unsafe {
            declare(place, DISJOINT, T::CODE, 0);
            Self::from_raw_parts(pointer(place).cast(), length(place))
        }
    }
}

impl<T: Coded, const N: usize> Parameter for Shared<T, N> {
    unsafe fn fetch(place: u32) -> Self {
        unsafe {
            declare(place, SHARED, T::CODE, N);
            Self::from_raw(pointer(place).cast())
        }
    }
}
