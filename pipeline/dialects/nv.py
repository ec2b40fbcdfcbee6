"""NVIDIA's instructions for tiles, as per-thread ops on scalars and vectors: `%r = nv.name %a, %b [details] : types`.

A shared address is an i32. Matrix operands are vectors of ui32 words, and accumulators vectors of f32 or i32; for f64
all are of f64. A dtype among the details goes by its name, and f32 there means tf32. Unless it says otherwise, an op
stays where it is, among the same threads, and in its order with all accesses to memory.
"""

from typing import Self

from xdsl.ir import Attribute, Dialect, SSAValue
from xdsl.irdl import irdl_op_definition, prop_def, var_operand_def, var_result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..core.dtypes import I32, U64
from . import kir
from .base import Op
from .kir.attributes import parse_details, print_details
from .syntax import parse_any_operands, print_operands, require

INSTRUCTIONS = {
    # Name: the operands, the details, and what it does. `*` is any number more.
    "ldmatrix": ("address", "transposed", "Gives 1, 2 or 4 words, one from each 8 x 8 matrix of halves."),
    "stmatrix": ("address words", "transposed", "The reverse."),
    "mma": ("a b c", "dtype", "mma.sync.m16n8, with K of 32 bytes: 4 words, 2 words and 4 sums, which it gives anew."),
    "copy_async": (
        "addresses sources sizes",
        "",
        "For each lane of the vectors, cp.async of 16 bytes. It reads `size` of them at a ui64, and fills with zeros.",
    ),
    "copy_commit": ("", "", "Closes a group of copies."),
    "copy_wait": ("", "pending", "Waits until no more than so many of this thread's groups are pending."),
    "barrier_init": ("address", "arrivals", "Sets up an mbarrier."),
    "barrier_publish": ("", "", "Lets the copy engine see the mbarriers that this thread has set up."),
    "barrier_expect": ("address", "bytes", "Arrives, and adds to the bytes that the phase waits for."),
    "barrier_arrive": ("address condition", "", "Arrives, if the i1 holds."),
    "barrier_arrive_at": ("address block condition", "", "The same, in block 0 or 1 of a pair."),
    "barrier_wait": ("address parity", "", "Waits until the phase of that parity is over."),
    "fence_async": ("", "", "Lets wgmma and the copy engine see this thread's writes to shared memory."),
    "prefetch_map": ("map", "", "Brings a tensor map into the cache."),
    "tensor_load": ("address map barrier *", "", "Copies a box in. Its i32 coordinates follow, innermost first."),
    "tensor_multicast": (
        "address map barrier *",
        "",
        "The same, to that address and barrier in both blocks of a pair.",
    ),
    "tensor_store": ("address map *", "", "Copies a box out, as a bulk group of its own."),
    "store_wait": ("", "pending", "Waits until no more than so many of this thread's bulk groups have yet to read."),
    "wgmma": (
        "a b *",
        "dtype a_transposed b_transposed",
        "Starts m64nN, with K of 32 bytes, from 4 words or a ui64 descriptor, a descriptor, and N / 2 sums unless they"
        " are zeros. Until a wait, its result may only go to another wgmma, a wgmma_fence, a pick or a yield.",
    ),
    "wgmma_fence": ("*", "", "Gives its vectors back, once they are ready for a wgmma."),
    "wgmma_commit": ("", "", "Closes a group of wgmmas."),
    "wgmma_wait": ("*", "pending", "Gives its vectors back, once no more than so many groups are pending."),
    "pin": ("*", "", "Gives its vectors back. It is no instruction, but they are computed before it."),
    "sync": ("number", "threads", "Waits at a named barrier, for so many threads."),
    "arrive": ("number", "threads", "Counts towards a named barrier, and goes on."),
    "sync_pair": ("", "", "Waits for every thread of both blocks of a pair."),
    "sync_warp": ("", "", "Orders the accesses of a warp's lanes."),
    "grid_wait": ("", "", "Waits until the launches before this one have ended, and their writes can be seen."),
    "grid_release": ("", "", "Lets the next launch start its blocks as processors come free, if it too starts early."),
    "registers": ("", "change count", "setmaxnreg, where the change is `inc` or `dec`."),
}


@irdl_op_definition
class InstructionOp(Op):
    name = "nv.instruction"
    inputs = var_operand_def()
    outputs = var_result_def()
    attribute = prop_def(kir.DetailsAttr)

    @property
    def kind(self) -> str:
        return self.name.removeprefix("nv.")

    @property
    def details(self) -> kir.Details:
        return self.attribute.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        takes = INSTRUCTIONS[cls.name.removeprefix("nv.")][0]
        if is_empty := parser.parse_optional_punctuation("("):
            parser.parse_punctuation(")")
        operands = parse_any_operands(parser) if takes and not is_empty else []
        properties, results = {"attribute": kir.DetailsAttr(parse_details(parser))}, []
        if parser.parse_optional_punctuation(":"):
            results = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return cls.create(operands=operands, properties=properties, result_types=results)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands, " " * bool(self.operands))
        print_details(printer, self.details)
        if INSTRUCTIONS[self.kind][0] and not (self.operands or self.details):
            # Or the next line's result would be read as an operand.
            printer.print_string(" ()")
        if self.results:
            printer.print_string(" : ")
            printer.print_list(self.result_types, printer.print_attribute)

    def verify_(self) -> None:
        operands, details, _ = (text.split() for text in INSTRUCTIONS[self.kind])
        given = len(self.operands)
        require(given >= len(operands) - 1 if "*" in operands else given == len(operands), f"it takes {operands}")
        require(len(self.details) == len(details), f"its details are {details}")
        if operands == ["*"]:
            require(self.result_types == self.operand_types, "it gives its operands back")


OPS: dict[str, type[InstructionOp]] = {
    kind: type(f"InstructionOp[{kind}]", (InstructionOp,), {"name": f"nv.{kind}"}) for kind in INSTRUCTIONS
}


@irdl_op_definition
class ArenaOp(kir.DetailedOp):
    """`nv.arena [bytes] : i32` is the shared address of the block's arena, a multiple of 1024, and reserves so much."""

    name = "nv.arena"

    def verify_(self) -> None:
        require(len(self.numbers) == 1 and self.result.type == kir.value_type(I32), "expected a size, and an i32")


@irdl_op_definition
class TensorMapOp(kir.DetailedOp):
    """`nv.tensor_map [x, swizzle, axis, length, ..] : ui64` is the address of a map that the launch encodes.

    It covers the whole of the tensor of that name, and reads zeros beyond. The swizzle is 0, 32, 64 or 128 bytes. The
    box follows, innermost axis first: which of the tensor's it is, and how many elements. The tensor has elements,
    and strides that the copy engine takes, except along axes of length 1. The word `by` may end it, with the step
    between the box's elements along each of those axes.
    """

    name = "nv.tensor_map"

    @property
    def tensor(self) -> str:
        return str(self.details[0])

    @property
    def swizzle(self) -> int:
        return self.numbers[0]

    @property
    def axes(self) -> tuple[int, ...]:
        return self._pairs[::2]

    @property
    def box(self) -> tuple[int, ...]:
        return self._pairs[1::2]

    @property
    def steps(self) -> tuple[int, ...]:
        return self.numbers[1 + len(self._pairs) :] or (1,) * len(self.box)

    @property
    def _pairs(self) -> tuple[int, ...]:
        return self.numbers[1 : (*self.details[1:], "by").index("by")]

    def verify_(self) -> None:
        words = [one for one in self.details[1:] if isinstance(one, str)]
        require(words in ([], ["by"]) and len(self._pairs) == 2 * len(self.steps) in range(2, 11), "bad details")
        require(self.steps[0] == 1 and all(1 <= step <= 8 for step in self.steps), "bad steps")
        spans = [length * step for length, step in zip(self.box, self.steps, strict=True)]
        require(self.swizzle in (0, 32, 64, 128) and all(1 <= span <= 256 for span in spans), "bad box")
        require(self.result.type == kir.value_type(U64), "an address is a ui64")


def issue(
    b: kir.Builder, kind: str, *operands: SSAValue, details: kir.Details = (), gives: Attribute | None = None
) -> kir.Values:
    results = [value.type for value in operands] if INSTRUCTIONS[kind][0] == "*" else [gives] if gives else []
    return b.create(OPS[kind], operands, results, {"attribute": kir.DetailsAttr(details)}).results


NV = Dialect("nv", [ArenaOp, TensorMapOp, *OPS.values()])
