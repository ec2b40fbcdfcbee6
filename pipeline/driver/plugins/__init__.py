"""What stands between `ruda.ext` and the compiler."""
