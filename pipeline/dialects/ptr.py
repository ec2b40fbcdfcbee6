"""Pointers, as a front end for a language that has them leaves them in `mir`. `remove-pointers` takes them all out.

Offsets and addresses are i32 counts of bytes. An access may have any type, whatever the memory's elements are.
"""

from collections.abc import Collection
from typing import ClassVar, Self

from xdsl.ir import Attribute, Dialect, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition, irdl_op_definition, prop_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..core.atomics import ATOMICS, ORDERS, accepts
from ..core.dtypes import BOOL, I8, I32
from . import kir
from .base import Op
from .kir.attributes import parse_details, print_details
from .syntax import parse_operands, print_operands, print_result_type, require


@irdl_attr_definition
class PointerType(ParametrizedAttribute, TypeAttribute):
    name = "ptr.ptr"


POINTER = PointerType()

_TYPES = {"p": POINTER, "i": kir.value_type(I32), "b": kir.value_type(I8), "c": kir.value_type(BOOL)}


def is_pointer(value: SSAValue) -> bool:
    return isinstance(value.type, PointerType)


class PointerOp(Op):
    """`ptr.name %operands [details] : type`"""

    inputs = var_operand_def()
    outputs = var_result_def()
    attribute = prop_def(kir.DetailsAttr)

    FORMS: ClassVar[tuple[str, ...]]
    """Its operands, details and results, with a letter for each: those of _TYPES, `n`umber, `w`ord, or `?` for any."""
    WORDS: ClassVar[tuple[Collection[str], ...]] = ()
    """What each of its words may be."""

    @property
    def details(self) -> kir.Details:
        return self.attribute.data

    @property
    def number(self) -> int:
        """The first detail."""
        return int(self.details[0])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands, properties = parse_operands(parser), {"attribute": kir.DetailsAttr(parse_details(parser))}
        results = [parser.parse_type()] if parser.parse_optional_punctuation(":") else []
        return cls.create(operands=operands, properties=properties, result_types=results)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        print_details(printer, self.details)
        if self.results:
            print_result_type(printer, self)

    def verify_(self) -> None:
        def letters(values: tuple[SSAValue, ...]) -> str:
            return "".join(next((k for k, one in _TYPES.items() if one == value.type), "?") for value in values)

        details = "".join("w" if isinstance(detail, str) else "n" for detail in self.details)
        found = f"{letters(tuple(self.operands))} {details} {letters(tuple(self.results))}"
        forms = (form for form in self.FORMS if len(form) == len(found))
        fits = any(all(a == b or (a == "?" and b != " ") for a, b in zip(form, found, strict=True)) for form in forms)
        require(fits, "wrong operands, details or result")
        for value in (*self.operands, *self.results):
            is_number = is_pointer(value) or isinstance(self, ToOp) or kir.lanes_of(value) is None
            require(is_number, "expected scalars and pointers")
        if details.startswith("n") and not isinstance(self, AddOp):
            require(self.number > 0 and self.number.bit_count() == 1, f"{self.number} is not a power of two")
        for word, known in zip(self.details[details.count("n") :], self.WORDS, strict=False):
            require(word in known, f"expected one of {', '.join(known)}")


@irdl_op_definition
class ToOp(PointerOp):
    """The start of memory with one axis; `[constant]` if nothing writes it. A local or constant array is just bytes."""

    name = "ptr.to"
    FORMS: ClassVar = ("?  p", "? w p")
    WORDS: ClassVar = (["constant"],)

    def verify_(self) -> None:
        super().verify_()
        require(len(kir.memory_of(self.operands[0]).shape) == 1, "expected memory with one axis")


@irdl_op_definition
class FromOp(PointerOp):
    """The pointer with this address. A constant one, such as null, points to nothing."""

    name = "ptr.from"
    FORMS: ClassVar = ("i  p",)


@irdl_op_definition
class AddressOp(PointerOp):
    name = "ptr.address"
    FORMS: ClassVar = ("p  i",)


@irdl_op_definition
class AddOp(PointerOp):
    """`ptr.add %p, %count [stride]`"""

    name = "ptr.add"
    FORMS: ClassVar = ("pi n p",)


@irdl_op_definition
class DistanceOp(PointerOp):
    """`ptr.distance %p, %q [stride]` is `(p - q) / stride`, which leaves no remainder. The stride is a power of two."""

    name = "ptr.distance"
    FORMS: ClassVar = ("pp n i",)


@irdl_op_definition
class CompareOp(PointerOp):
    """`ptr.compare %p, %q [eq]`, or `[lt]`."""

    name = "ptr.compare"
    FORMS: ClassVar = ("pp w c",)
    WORDS: ClassVar = (["eq", "lt"],)


@irdl_op_definition
class SelectOp(PointerOp):
    name = "ptr.select"
    FORMS: ClassVar = ("cpp  p",)


@irdl_op_definition
class LoadOp(PointerOp):
    """`ptr.load %p [alignment]`"""

    name = "ptr.load"
    FORMS: ClassVar = ("p n ?",)


@irdl_op_definition
class StoreOp(PointerOp):
    """`ptr.store %p, %value [alignment]`"""

    name = "ptr.store"
    FORMS: ClassVar = ("p? n ",)


@irdl_op_definition
class AtomicOp(PointerOp):
    """`ptr.atomic %p, %values [kind, order]`, with those of `kir.atomic`."""

    name = "ptr.atomic"
    FORMS: ClassVar = ("p ww ?", "p? ww ", "p? ww ?", "p?? ww ?")
    WORDS: ClassVar = (ATOMICS, ORDERS)

    def verify_(self) -> None:
        super().verify_()
        kind, values = str(self.details[0]), (*self.operands[1:], *self.results)
        require((len(self.operands) - 1, len(self.results)) == (ATOMICS[kind], kind != "store"), "wrong operands")
        require(len({value.type for value in values}) == 1, "the values have one type")
        require(is_pointer(values[0]) or accepts(kind, kir.dtype_of(values[0])), f"`{kind}` does not take that type")


@irdl_op_definition
class CopyOp(PointerOp):
    """`ptr.copy %to, %from, %bytes [alignment, apart]`, or `overlapping`."""

    name = "ptr.copy"
    FORMS: ClassVar = ("ppi nw ",)
    WORDS: ClassVar = (["apart", "overlapping"],)


@irdl_op_definition
class FillOp(PointerOp):
    """`ptr.fill %to, %byte, %bytes [alignment]`"""

    name = "ptr.fill"
    FORMS: ClassVar = ("pbi n ",)


@irdl_op_definition
class OrderOp(PointerOp):
    """`ptr.order %p, %q, %bytes`: C's `memcmp`."""

    name = "ptr.order"
    FORMS: ClassVar = ("ppi  i",)


def effect(b: kir.Builder, kind: type[PointerOp], operands: kir.Values, *details: int | str) -> None:
    b.create(kind, operands, (), {"attribute": kir.DetailsAttr(details)})


def value(
    b: kir.Builder, kind: type[PointerOp], operands: kir.Values, *details: int | str, result: Attribute = POINTER
) -> SSAValue:
    return b.value(kind, operands, result, attribute=kir.DetailsAttr(details))


PTR = Dialect(
    "ptr",
    [
        *(ToOp, FromOp, AddressOp, AddOp, DistanceOp, CompareOp, SelectOp),
        *(LoadOp, StoreOp, AtomicOp, CopyOp, FillOp, OrderOp),
    ],
    [PointerType],
)
