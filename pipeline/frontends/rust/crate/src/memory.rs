//! Memory that threads write. No reference into it reaches another thread's element, and Ruda refuses any launch in
//! which the accesses by index could race.

use core::marker::PhantomData;
use core::ops::Deref;
use core::sync::atomic::*;

use crate::ThreadIndex;

pub trait Coded {
    /// The type's place in the importer's list.
    const CODE: u32;
}

/// A number or a `bool`: what a tensor holds.
pub trait Element: Coded + Copy {}

/// One of `core`'s atomic integers, or `AtomicBool`.
pub trait Atomic: Coded + Sync {}

macro_rules! coded {
    ($($code:literal: $plain:ty $(, $atomic:ty)?;)*) => {$(
        impl Coded for $plain {
            const CODE: u32 = $code;
        }
        impl Element for $plain {}
        $(impl Coded for $atomic {
            const CODE: u32 = $code;
        }
        impl Atomic for $atomic {})?
    )*};
}

coded! {
    0: bool, AtomicBool;
    1: i8, AtomicI8; 2: i16, AtomicI16; 3: i32, AtomicI32; 4: i64, AtomicI64;
    5: u8, AtomicU8; 6: u16, AtomicU16; 7: u32, AtomicU32; 8: u64, AtomicU64;
    9: f32; 10: f64;
    3: isize, AtomicIsize; 7: usize, AtomicUsize;
}

/// Indexing is how `core` reports an index and a length.
#[track_caller]
fn check(index: usize, len: usize) {
    // SAFETY: any number of `()` lie at a dangling address.
    let units = unsafe { core::slice::from_raw_parts(core::ptr::dangling::<()>(), len) };
    units[index]
}

/// A tensor that the threads of a launch write, each at its own elements.
pub struct DisjointSlice<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

impl<T: Element> DisjointSlice<'_, T> {
    /// One thread's handle on `len` elements, for calling a kernel natively.
    ///
    /// # Safety
    /// The elements are valid while the handle lives, each thread has one handle on them, and no accesses race.
    pub unsafe fn from_raw_parts(start: *mut T, len: usize) -> Self {
        let borrow = PhantomData;
        Self { start, len, borrow }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// This thread's own element, if the slice is that long.
    pub fn get_mut(&mut self, index: &ThreadIndex) -> Option<&mut T> {
        if index.get() < self.len {
            // SAFETY: it is in bounds, no other thread has this index, and `self` stays borrowed.
            Some(unsafe { &mut *self.start.add(index.get()) })
        } else {
            None
        }
    }

    /// Reads any element. Panics if there is none at `index`.
    #[track_caller]
    pub fn get(&self, index: usize) -> T {
        check(index, self.len);
        // SAFETY: it is in bounds. Being volatile, it reaches the prover as it was written.
        unsafe { self.start.add(index).read_volatile() }
    }

    /// Writes any element. Panics if there is none at `index`.
    #[track_caller]
    pub fn set(&mut self, index: usize, value: T) {
        check(index, self.len);
        // SAFETY: as in `get`.
        unsafe { self.start.add(index).write_volatile(value) }
    }
}

/// `N` elements that a block's threads share. The launch supplies them, with unspecified values.
pub struct Shared<T, const N: usize>(*mut T);

impl<T, const N: usize> Shared<T, N> {
    /// One thread's handle on a block's array, for calling a kernel natively.
    ///
    /// # Safety
    /// `N` elements are valid while the handle lives, and no accesses race.
    pub unsafe fn from_raw(start: *mut T) -> Self {
        Self(start)
    }
}

impl<T: Element, const N: usize> Shared<T, N> {
    /// Reads an element. Panics unless `index < N`.
    #[track_caller]
    pub fn get(&self, index: usize) -> T {
        check(index, N);
        // SAFETY: it is in bounds. Being volatile, it reaches the prover as it was written.
        unsafe { self.0.add(index).read_volatile() }
    }

    /// Writes an element. Panics unless `index < N`.
    #[track_caller]
    pub fn set(&self, index: usize, value: T) {
        check(index, N);
        // SAFETY: as in `get`.
        unsafe { self.0.add(index).write_volatile(value) }
    }
}

impl<T: Atomic, const N: usize> Deref for Shared<T, N> {
    type Target = [T; N];

    fn deref(&self) -> &[T; N] {
        // SAFETY: the elements are valid, and atomics may be shared.
        unsafe { &*self.0.cast() }
    }
}
