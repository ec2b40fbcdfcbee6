"""Random numbers that depend only on a key and a counter, in kernels and on the host."""

from ._draws import bits, normal, uniform
from ._philox import philox

__all__ = ["bits", "normal", "philox", "uniform"]
