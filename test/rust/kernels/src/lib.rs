//! Kernels whose results must be those of a native build. `cases.py` gives their launches.
#![no_std]

/// A kernel for `out[i] = f(x[i], y[i])`.
macro_rules! map {
    ($name:ident, $from:ty => $to:ty, |$v:ident, $w:ident| $body:expr) => {
        #[ruda]
        pub fn $name(x: &[$from], y: &[$from], mut out: DisjointSlice<$to>) {
            let i = thread_index();
            if let Some(out) = out.get_mut(&i) {
                let ($v, $w) = (x[i.get()], y[i.get()]);
                *out = $body;
            }
        }
    };
}

/// A kernel for `out[i] = f(row i of x)`, whose length only the launch knows.
macro_rules! rows {
    ($name:ident, $from:ty => $to:ty, |$row:ident| $body:expr) => {
        #[ruda]
        pub fn $name(x: &[$from], width: usize, mut out: DisjointSlice<$to>) {
            let i = thread_index();
            if let Some(out) = out.get_mut(&i) {
                let $row = &x[i.get() * width..][..width];
                *out = $body;
            }
        }
    };
}

pub mod blocks;
pub mod language;
pub mod numbers;
pub mod pointers;
pub mod slices;
