"""`tile.map`: a function is evaluated on numbers, into a graph of its own."""

from collections.abc import Iterator, Mapping, Sequence

from xdsl.ir import Operation, Region, SSAValue

from ....core.errors import CompileError
from ....dialects import kir, tile
from ..calls import invoke
from ..forms import assemble, parts_of
from ..lists import items_in
from ..stage import Stage
from ..values import List, Record, Scalar, Tile, Value, describe, number_type, shape_of
from .broadcasting import common_shape


def mapped(s: Stage, function: Value, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> Value:
    """Arguments that are not tiles are the same for each element."""
    n, given = s.n, [*arguments, *keywords.values()]
    if not (shape := common_shape(map(shape_of, given))):
        return invoke(s, function, arguments, keywords)
    operands = [part for one in given if isinstance(one, Tile) for part in n.spread(one.parts, shape)]
    with s.flow.apart(list(map(kir.dtype_of, operands))) as blocks:
        elements = iter(s.b.block.args)
        given = [Scalar(tuple(next(elements) for _ in v.parts), v.type) if isinstance(v, Tile) else v for v in given]
        named = dict(zip(keywords, given[len(arguments) :], strict=True))
        result = _plain(s, invoke(s, function, given[: len(arguments)], named))
        yielded = [part for number in _numbers_in(result) for part in n.on_device(number)]
        s.b.create(kir.YieldOp, yielded)
    types = [kir.value_type(kir.dtype_of(part), kir.Tiling(shape)) for part in yielded]
    op = tile.MapOp.create(operands=operands, result_types=types, regions=[Region(blocks)], location=s.b.location)
    for inner in op.region.walk():
        _require_scalar_code(s, op, inner)
    return _as_tiles(result, iter(s.b.insert(op).results))


def _plain(s: Stage, result: Value) -> Value:
    if isinstance(result, List):
        result = items_in(s, result)
    if isinstance(result, tuple | Record):
        return assemble(result, [_plain(s, part) for part in parts_of(result)])
    if result is not None and (number_type(result) is None or isinstance(result, Tile)):
        problem = f"the function of tile.map gives {describe(result)}"
        raise CompileError(problem, remedy="Return a number on every path, or a tuple of them.")
    return result


def _numbers_in(result: Value) -> list[Value]:
    if isinstance(result, tuple | Record):
        return [number for part in parts_of(result) for number in _numbers_in(part)]
    return [] if result is None else [result]


def _as_tiles(result: Value, tiles: Iterator[SSAValue]) -> Value:
    if isinstance(result, tuple | Record):
        return assemble(result, [_as_tiles(part, tiles) for part in parts_of(result)])
    kind = number_type(result)
    return kind and Tile(tuple(next(tiles) for _ in range(1 + kind.dtype.is_complex)), kind)


def _require_scalar_code(s: Stage, outer: tile.MapOp, op: Operation) -> None:
    is_outside = isinstance(op, kir.MemoryOp) and not outer.is_ancestor(op.base.owner)
    if tile.touches_tiles(op):
        problem, remedy = "use a tile", "Pass the tile to tile.map, or reduce it to a number beforehand."
    elif isinstance(op, kir.BarrierOp | kir.WarpOp) or (isinstance(op, kir.IndexOp) and op.level == "thread"):
        problem, remedy = "use threads, barriers or warps", "Do this outside it, with tile.to_threads."
    elif isinstance(op, kir.CallOp | kir.LendOp):
        problem, remedy = "call an extern function", "Do this outside it, with tile.to_threads."
    elif is_outside and isinstance(op, kir.MemoryOp) and (op.writes or op.mode.atomic):
        problem, remedy = "write to memory or use atomics", "Return the value, and give the tile to a store or atomic."
    elif is_outside and isinstance(op, kir.MemoryOp) and op.memory.space == "local" and not s.geometry.tiles:
        problem, remedy = "read a thread's local array", "Use a ruda.shared array."
    else:
        return
    s.b.location = op.location
    raise CompileError(
        f"the function of tile.map runs on each element, in any order, and cannot {problem}", remedy=remedy
    )
