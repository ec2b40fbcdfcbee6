"""`ruda.load_rust`: from a Rust file or crate to kernels."""
