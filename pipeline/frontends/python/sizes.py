"""Keeps compile-time values within their limits. What could fill the memory at one stroke is judged beforehand."""

import contextlib
import itertools
import math
import operator
import re
import string
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np

from ...core import limits
from ...core.dtypes import I64
from ...core.errors import CompileError
from .values import Bound, Either, Keywords, List, Record, Text, Value

_PARTS: dict[type, Callable[[Any], Collection[Value]]] = {
    tuple: lambda value: value,
    List: lambda value: value.items,
    Record: lambda value: value.fields.values(),
    Keywords: lambda value: value.items.values(),
    Either: lambda value: value.alternatives,
    Text: lambda value: value.pieces,
    Bound: lambda value: (value.function, *value.arguments, *value.keywords),
}
_STRINGS = (str, bytes)
MEASURED = (*_PARTS, *_STRINGS)


def require_bits(bits: float) -> None:
    if bits > limits.INT_BITS:
        raise CompileError(f"this int would have more than {limits.INT_BITS:,} bits", remedy="Use a float.")


def require_items(count: float) -> None:
    if count > limits.ITEMS:
        raise CompileError(
            f"this compile-time value would hold more than {limits.ITEMS:,} items or characters",
            remedy="Keep the data in a tensor, or in a ruda.local array.",
        )


def require_shape(shape: Sequence[int]) -> None:
    """Whether a device has room for it is settled later."""
    if len(shape) > limits.AXES:
        problem = f"this shape has {len(shape):,} axes, and the limit is {limits.AXES}"
        raise CompileError(problem, remedy="Merge some of them.")
    if any(abs(length) > I64.max for length in shape):
        raise CompileError("a length in this shape does not fit 64 bits", remedy="Use a smaller one.")


def measure(value: Value) -> int:
    """Its items and characters at all depths. A part counts as often as it occurs, since whatever reads it will."""
    total, level = 0, [value]
    for _ in range(limits.VALUE_DEPTH + 1):
        groups: list[Collection[Value]] = []
        # Most long sequences hold only numbers, which this finds out without a loop in Python.
        for kind in [kind for kind in set(map(type, level)) if issubclass(kind, MEASURED)]:
            members: list[Any] = [one for one in level if type(one) is kind]
            if issubclass(kind, _STRINGS):
                total += sum(map(len, members))
            else:
                groups += map(_PARTS.get(kind, _PARTS[tuple]), members)
        require_items(total := total + sum(map(len, groups)))
        if not groups:
            return total
        level = list(itertools.chain.from_iterable(groups))
    raise CompileError(
        f"this value has tuples, lists or dataclasses more than {limits.VALUE_DEPTH} deep",
        remedy="Put their items in one tuple.",
    )


def _length(items: Any) -> int:
    """`len` refuses a long range."""
    return max(-((items.start - items.stop) // items.step), 0) if isinstance(items, range) else len(items)


def _largest(text: Any) -> int:
    """Of the numbers in a format's specification."""
    return max((int(digits[:20]) for digits in re.findall(r"[1-9]\d*", str(text))), default=0)


def _formatted(template: str, *arguments: Any, **keywords: Any) -> int:
    given = (*arguments, *keywords.values())
    specs = [spec for _, name, spec, _ in string.Formatter().parse(template) if name is not None]
    return sum(_largest((spec, given) if "{" in (spec or "") else spec) for spec in specs) + _copies(len(specs), given)


def _interpolated(template: Any, values: Any) -> int:
    specs = re.findall(r"%[-+ #\d.*]*", str(template)) if isinstance(template, _STRINGS) else []
    return sum(_largest(values if "*" in spec else spec) for spec in specs)


def _copies(count: int, values: Sequence[Any]) -> int:
    return count * max(map(measure, values), default=0)


def _repeated(a: Any, b: Any) -> int:
    return measure(a) * operator.index(b) if isinstance(a, MEASURED) else measure(b) * operator.index(a)


def _falling_bits(n: int, k: int | None = None) -> int:
    """Of the product of `k` numbers from `n` down."""
    return 0 if k is not None and k > n else (n if k is None else k) * n.bit_length()


def _product_bits(numbers: Any, start: Any = 1) -> int:
    if isinstance(numbers, range):
        return _length(numbers) * max(abs(numbers.start), abs(numbers.stop)).bit_length()
    return sum((abs(number) - 1).bit_length() for number in numbers if isinstance(number, int) and number)


def power_bits(base: int, exponent: int) -> int:
    return max(abs(base).bit_length() - 1, 0) * exponent


def _rounding_bits(number: Any, ndigits: int = 0) -> int:
    """Python rounds an int by way of a power of ten."""
    return power_bits(10, -ndigits) if isinstance(number, int) else 0


_ITEMS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("mul", "__mul__", "__rmul__"), _repeated),
    **dict.fromkeys(("mod", "__mod__"), _interpolated),
    **dict.fromkeys(("ljust", "rjust", "center", "zfill"), lambda text, width, *fill: width),
    **dict.fromkeys(("frozenset", "union", "symmetric_difference"), lambda *sets: sum(map(_length, sets))),
    "format": _formatted,
    "__format__": lambda value, spec: _largest(spec),
    "format_as": lambda value, conversion, spec: _largest(spec),
    "expandtabs": lambda text, tabsize=8: text.count("\t" if isinstance(text, str) else b"\t") * tabsize,
    "replace": lambda text, old, new, *count: text.count(old) * len(new),
    "join": lambda separator, parts: len(separator) * _length(parts),
    "translate": lambda text, table: _copies(len(text), table),
    "to_bytes": lambda number, length=1, *order, **options: length,
}
"""About how many items a function or a method of this name gives. A method's object comes first."""

_BITS: dict[str, Callable[..., int]] = {
    **dict.fromkeys(("factorial", "perm"), _falling_bits),
    "comb": lambda n, k: min(_falling_bits(n, max(min(k, n - k), 0)), n),
    "prod": _product_bits,
    "lcm": lambda *numbers: _product_bits(set(numbers)),
    "round": _rounding_bits,
}

_TAKE_RANGES_WHOLE = {"len", "getitem", "bool", "str", "format", "format_as", "eq", "ne", "issubclass"}
_SEARCHES = {"contains", "count", "index"}
"""These go through a range only for something that is not an int."""


def foresee(function: Any, arguments: Sequence[Value], keywords: Mapping[str, Value]) -> int:
    """Refuses a call whose result would pass a limit, and gives the steps that it is worth."""
    name, owner = getattr(function, "__name__", ""), getattr(function, "__self__", None)
    given = (owner, *arguments) if isinstance(owner, (*MEASURED, int, float, range, frozenset)) else arguments
    # Python itself will say what is wrong with the arguments.
    with contextlib.suppress(ArithmeticError, AttributeError, TypeError, ValueError):
        plain = [one.item() if isinstance(one, np.integer) else one for one in given]
        for table, require in ((_ITEMS, require_items), (_BITS, require_bits)):
            if name in table:
                require(table[name](*plain, **keywords))
    steps = sum(measure(one) >> (8 if isinstance(one, _STRINGS) else 3) for one in given if isinstance(one, MEASURED))
    if name not in _TAKE_RANGES_WHOLE and not (name in _SEARCHES and given and type(given[-1]) in (int, bool)):
        steps += sum(_length(one) >> 8 for one in given if isinstance(one, range))
    return steps + steps_of_product(*[max((one.bit_length() for one in given if isinstance(one, int)), default=0)] * 2)


def steps_of_product(*bits: int) -> int:
    """What multiplying or dividing two ints of these lengths is worth."""
    return math.prod(bits) >> 23
