//! Where a thread is, and how a block's threads meet.

use core::marker::PhantomData;

#[cfg(not(target_arch = "wasm32"))]
use crate::native as device;

#[cfg(target_arch = "wasm32")]
mod device {
    unsafe extern "C" {
        #[link_name = "ruda.place"]
        pub safe fn place(what: usize, axis: usize) -> usize;
        #[link_name = "ruda.absolute"]
        pub safe fn absolute() -> usize;
        #[link_name = "ruda.barrier"]
        pub safe fn barrier();
    }
}

/// A place or a size along three axes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dim3 {
    /// The axis that varies fastest.
    pub x: usize,
    /// The second axis.
    pub y: usize,
    /// The third axis.
    pub z: usize,
}

fn along_axes(what: usize) -> Dim3 {
    Dim3 {
        x: device::place(what, 0),
        y: device::place(what, 1),
        z: device::place(what, 2),
    }
}

/// This thread's place in its block.
pub fn thread_idx() -> Dim3 {
    along_axes(0)
}

/// This block's place in the grid.
pub fn block_idx() -> Dim3 {
    along_axes(1)
}

/// The threads in a block.
pub fn block_dim() -> Dim3 {
    along_axes(2)
}

/// The blocks in the grid.
pub fn grid_dim() -> Dim3 {
    along_axes(3)
}

/// A number that no other thread of the launch has. It cannot be made up, or sent to another thread.
#[derive(Debug)]
pub struct ThreadIndex(usize, PhantomData<*const ()>);

impl ThreadIndex {
    /// The number: Python's `ABSOLUTE_POS`.
    pub fn get(&self) -> usize {
        self.0
    }
}

/// This thread's own index.
pub fn thread_index() -> ThreadIndex {
    ThreadIndex(device::absolute(), PhantomData)
}

/// Waits for all of the block's threads, and orders their accesses.
pub fn barrier() {
    device::barrier()
}
