"""Prints a kernel as a generator that runs one thread on NumPy's scalars, whose arithmetic is Kernel IR's."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from xdsl.ir import Block, Operation, SSAValue

from ruda import ext

SPELLINGS = {
    **{f"kir.{name}": f"np.{name}({{0}})" for name in ("sqrt", "floor", "ceil", "trunc", "rint")},
    **{f"kir.{name}": f"{{0}} {sign} {{1}}" for name, sign in {"add": "+", "sub": "-", "mul": "*", "div": "/"}.items()},
    **{f"kir.{name}": f"{{0}} {sign} {{1}}" for name, sign in {"and": "&", "or": "|", "xor": "^"}.items()},
    **{f"kir.{name}": f"{{0}} {sign} {{1}}" for name, sign in {"eq": "==", "ne": "!=", "lt": "<", "le": "<="}.items()},
    "kir.mul_unfused": "{0} * {1}",
    "kir.neg": "-{0}",
    "kir.fma": "fma({0}, {1}, {2})",
    "kir.quot": "({0} - np.fmod({0}, {1})) // {1}",
    "kir.rem": "np.fmod({0}, {1})",
    "kir.shl": "{0} << {1} % (8 * {0}.itemsize)",
    "kir.shr": "{0} >> {1} % (8 * {0}.itemsize)",
    "kir.select": "{1} if {0} else {2}",
    "kir.cast": "{0}.astype({type})",
    "kir.cast_in_range": "{0}.astype({type})",
    "kir.bitcast": "{0}.view({type})",
    "kir.min": "min({0}, {1})",
    "kir.max": "max({0}, {1})",
    "plainpy.clamp": "min(max({0}, {1}), {2})",
}


def emit(kernel: Operation, target: Any) -> str:
    printer, about = _Printer(), ext.details(kernel)
    parameters = printer.names([*about["bindings"].values(), *about["scalars"]])
    head = ["import numpy as np", "import ruda", "from ruda_plainpy.device import fma, load, store, swap", ""]
    head += [f"def {about['entry']}(thread, block, array, {parameters}):", "    yield False"]
    return "\n".join([*head, *printer.block(kernel.regions[0].block), ""])


def _type(value: SSAValue) -> str:
    dtype = np.dtype(ext.dtype_of(value))
    short = {"bfloat16": "bf16", "float8_e4m3fn": "f8e4m3", "float8_e5m2": "f8e5m2", "float8_e8m0fnu": "f8e8m0"}
    name = (short | {"float4_e2m1fn": "f4e2m1", "bool": "bool_"}).get(dtype.name)
    return f"ruda.{name or f'{dtype.kind}{8 * dtype.itemsize}'}"


class _Printer:
    def __init__(self) -> None:
        self.known: dict[SSAValue, str] = {}

    def name(self, value: SSAValue) -> str:
        return self.known.setdefault(value, f"v{len(self.known)}")

    def names(self, values: Iterable[SSAValue]) -> str:
        return ", ".join(map(self.name, values))

    def assign(self, targets: Iterable[SSAValue], values: Iterable[SSAValue]) -> str:
        return f"{left} = {self.names(values)}" if (left := self.names(targets)) else "pass"

    def block(self, block: Block, yields_to: Iterable[SSAValue] = ()) -> Iterator[str]:
        for op in block.ops:
            if op.name != "kir.yield":
                yield from (f"    {line}" for line in self.statement(op))
            elif op.operands or op is block.first_op:
                yield f"    {self.assign(yields_to, op.operands)}"

    def statement(self, op: Operation) -> Iterator[str]:
        match op.name:
            case "kir.if":
                for head, region in zip((f"if {self.name(op.operands[0])}:", "else:"), op.regions, strict=True):
                    if head != "else:" or op.results or len(region.block.ops) > 1:
                        yield from (head, *self.block(region.block, op.results))
            case "kir.while":
                body = op.regions[0].block
                yield from (self.assign(body.args, op.operands), "while True:", *self.block(body, body.args))
            case "kir.condition" if loop := op.parent_op():
                leaving = self.assign(loop.results, op.operands[1:])
                yield from (f"if not {self.name(op.operands[0])}:", f"    {leaving}", "    break")
            case "kir.barrier":
                yield "yield True"
            case "kir.host":
                pass
            case _:
                # Another thread may be what this one is waiting for.
                yield from ["yield False"] * (op.name == "kir.atomic")
                yield "".join(f"{self.name(result)} = " for result in op.results) + self.expression(op)

    def expression(self, op: Operation) -> str:
        about, type_ = ext.details(op), _type((*op.results, *op.operands)[0])
        match op.name:
            case "kir.const":
                bits = np.array(about["value"], ext.dtype_of(op.results[0]))
                if bits.dtype.kind in "biu" or (np.isfinite(bits) and bits.itemsize >= 4):
                    return f"{type_}({about['value']!r})"
                return f"np.frombuffer({bits.tobytes()!r}, {type_})[0]"
            case "kir.index":
                return f"{type_}({about['level']}[{about['axis']}])"
            case "kir.alloc":
                size = about["shape"][0] * np.dtype(ext.dtype_of(op.results[0])).itemsize
                arguments = self.name(op.results[0]), about["space"], size, about["offset"], about["contents"]
                return f"array{arguments!r}"
            case "kir.load" | "kir.store" | "kir.atomic":
                function = {"kir.load": "load", "kir.store": "store"}.get(op.name) or about["kind"].replace(
                    "cas", "swap"
                )
                call = f"{function}({type_}, {self.names([about['memory'], *about['indices'], *about['values']])})"
                zero = f"np.zeros(1, {type_})[0]"
                return f"{call} if {self.name(about['mask'])} else {zero}" if about["mask"] else call
        if op.name not in SPELLINGS:
            raise ext.unsupported(op, f"the plainpy target has no `{op.name}`", "Use another device.")
        return SPELLINGS[op.name].format(*map(self.name, op.operands), type=type_)
