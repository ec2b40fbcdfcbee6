"""Warp operations, as those of a full subgroup."""

from collections.abc import Callable, Iterator
from functools import partial

from ...core.dtypes import BOOL, I32, U32, U64, DType
from ...core.targets import Spelling
from .function import Function
from .module import Id
from .spellings import resize

SUBGROUP = 3


def lane(code: Function) -> Id:
    code.require("GroupNonUniform")
    return code.built_in("SubgroupLocalInvocationId", code.type(U32))


def _group(code: Function, family: str, op: str, type_: Id | DType, *operands: Id | str) -> Id:
    code.require(f"GroupNonUniform{family}")
    return code.let(f"GroupNonUniform{op}", type_, code.word(SUBGROUP), *operands)


def _shuffle(code: Function, size: int, value: Id, source: Id) -> Id:
    if source.bits is None:
        return _group(code, "Shuffle", "Shuffle", U32, value, code.let("BitwiseAnd", U32, source, code.word(size - 1)))
    return _group(code, "Shuffle", "Shuffle", U32, value, code.word(source.bits % size))


def _exchange(code: Function, size: int, value: Id, distance: Id) -> Id:
    return _group(code, "Shuffle", "ShuffleXor", U32, value, distance)


def _slide(way: str, code: Function, size: int, value: Id, distance: Id) -> Id:
    """What comes from beyond the edge is undefined."""
    source = code.let("ISub" if way == "Up" else "IAdd", U32, lane(code), distance)
    moved = _group(code, "ShuffleRelative", f"Shuffle{way}", U32, value, distance)
    return code.let("Select", U32, code.let("ULessThan", BOOL, source, code.word(size)), moved, value)


def _vote(op: str, code: Function, size: int, value: Id) -> Id:
    return _group(code, "Vote", op, BOOL, value)


def _ballot(to: DType, code: Function, size: int, value: Id) -> Id:
    words = _group(code, "Ballot", "Ballot", code.type(U32, 4), value)
    parts = [code.let("CompositeExtract", U32, words, place) for place in range(1 + (size > 32))]
    if len(parts) == 1:
        return resize(code, U32, to, parts[0])
    return code.let("Bitcast", U64, code.let("CompositeConstruct", code.type(U32, 2), *parts))


def _reduce(op: str, code: Function, size: int, value: Id) -> Id:
    return _group(code, "Arithmetic", op, U32, "Reduce", value)


def _rows() -> Iterator[tuple[Spelling, Callable[..., Id]]]:
    yield ("warp.shuffle", U32, U32), _shuffle
    yield ("warp.shuffle_xor", U32, U32), _exchange
    yield from (((f"warp.shuffle_{way.lower()}", U32, U32), partial(_slide, way)) for way in ("Up", "Down"))
    yield from (((f"warp.{op.lower()}", BOOL, BOOL), partial(_vote, op)) for op in ("Any", "All"))
    yield from ((("warp.ballot", BOOL, to), partial(_ballot, to)) for to in (U32, U64))
    for dtype, sign in ((I32, "S"), (U32, "U")):
        for kind, op in {"sum": "IAdd", "min": f"{sign}Min", "max": f"{sign}Max"}.items():
            yield (f"warp.{kind}", dtype, dtype), partial(_reduce, op)


WARPS = dict(_rows())
"""Each takes the code, the size of a warp, and one lane's operands."""
