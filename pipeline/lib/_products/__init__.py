"""The matrix products that `blas` and `dnn` are built on."""
