"""The dtype and rank in `Tensor[...]`, `ReadOnly[...]` and `Piece[...]`, as Python and type checkers read them."""

import types
from typing import Any, Final, Generic, Literal

from ...core import dtypes
from ...core.dtypes import DType
from ...core.errors import CompileError

__all__ = ["Bracketed", "DTypeT", "RankT", "dtype_and_rank"]


def dtype_and_rank(name: str, given: Any) -> tuple[DType, int | None]:
    """The rank may be `2` or `Literal[2]`, or be left out."""
    dtype, *rest = given if isinstance(given, tuple) and given else (given,)
    ranks = [rank for one in rest for rank in (one.__args__ if getattr(one, "__origin__", None) is Literal else (one,))]
    try:
        found = None if dtype is None else dtypes.from_numpy(dtype)
    except (TypeError, ValueError):
        found = None
    if found is None or len(ranks) > 1 or not all(type(rank) is int and rank >= 0 for rank in ranks):
        raise CompileError(
            f"ruda.{name}[...] cannot take {given!r}",
            remedy=f"Give a dtype and, if you like, a rank: ruda.{name}[ruda.f32, 2].",
        )
    return found, ranks[0] if ranks else None


# mypy, which takes this name for true, allows brackets only on a generic class. Pyright allows a bare rank only on
# one that is not.
MYPY: Final = False
if MYPY:
    from typing_extensions import TypeVar

    DTypeT = TypeVar("DTypeT", covariant=True, default=Any)
    RankT = TypeVar("RankT", bound=int, covariant=True, default=Any)

    class Bracketed(Generic[DTypeT, RankT]): ...

else:
    DTypeT = RankT = None

    class Bracketed:
        __slots__ = ()

        def __class_getitem__(cls, given: Any) -> Any:
            if cls is Bracketed:
                return cls
            dtype_and_rank(cls.__name__, given)
            return types.GenericAlias(cls, given)
