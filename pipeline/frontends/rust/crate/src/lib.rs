//! What a Ruda kernel in Rust can ask of its device.
//!
//! Built for wasm32, each primitive is a call that Ruda's importer knows by name. Built for anything else, the
//! primitives run on the threads of `native::launch`.

#![no_std]
#![deny(missing_docs, unsafe_op_in_unsafe_fn)]

mod float;
mod memory;
#[cfg(not(target_arch = "wasm32"))]
pub mod native;
#[cfg(target_arch = "wasm32")]
mod parameters;
mod threads;
pub mod warp;

pub use float::Float;
pub use memory::{Atomic, DisjointSlice, Element, Shared};
#[cfg(target_arch = "wasm32")]
#[doc(hidden)]
pub use parameters::Parameter;
pub use ruda_macros::{kernel, ruda};
pub use threads::{
    barrier, block_dim, block_idx, grid_dim, thread_idx, thread_index, Dim3, ThreadIndex,
};

/// All that a kernel needs.
pub mod prelude {
    pub use crate::{barrier, block_dim, block_idx, grid_dim, thread_idx, thread_index, warp};
    pub use crate::{kernel, ruda, Dim3, DisjointSlice, Float, Shared, ThreadIndex};
}
