"""Libraries written in Ruda's own language, for every device: `from ruda.lib import blas`."""
