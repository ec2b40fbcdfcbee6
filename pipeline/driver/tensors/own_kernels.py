"""The kernels that Ruda itself launches."""

from typing import Any

from ...language import position
from ..kernel import kernel


@kernel
def convert(source: Any, to: Any) -> None:
    assert source.shape == to.shape
    at = position()
    to[at] = source[at]


@kernel
def squares(out: Any) -> None:
    at = position()
    out[at] = at * at
