"""The powers of two that are known to divide a kernel's integers, from which alignment follows."""

import math
from collections.abc import Mapping

from xdsl.ir import BlockArgument, SSAValue

from ...core.host import Expr
from ...dialects import kir
from ...dialects.kir import constant_of, dtype_of
from .ranges import clauses_of

_GREATEST_DIVISOR = 1 << 16


class Divisors:
    def __init__(self, kernel: kir.KernelOp, strides: Mapping[str, int] | None = None) -> None:
        """`strides` has, for some tensors, a power of two that divides the strides which the host supplies."""
        self._strides = strides or {}
        self._kernel, self._contract = kernel, set(clauses_of(kernel))
        self._divisors: dict[SSAValue, int] = {}
        self._multiples: dict[Expr, int] = {}
        for clause in self._contract:
            match clause:
                case Expr("eq", (Expr("mod", (expr, Expr("const", (int(divisor),)))), Expr("const", (0,)))):
                    self._multiples[expr] = max(self._multiples.get(expr, 1), math.gcd(divisor, _GREATEST_DIVISOR))

    def divisor(self, value: SSAValue, depth: int = 32) -> int:
        """A power of two that divides an integer. Wrapping keeps it."""
        if value not in self._divisors:
            most = min(_GREATEST_DIVISOR, 1 << dtype_of(value).bits)
            self._divisors[value] = math.gcd(self._find_divisor(value, depth - 1), most) if depth else 1
        return self._divisors[value]

    def _find_divisor(self, value: SSAValue, depth: int) -> int:
        def common(*values: SSAValue) -> int:
            return min(self.divisor(one, depth) for one in values)

        op = value.owner
        if not dtype_of(value).is_integer:
            return 1
        if (number := constant_of(value)) is not None:
            return int(number)
        if isinstance(op, kir.HostOp):
            return self._hosted(op.expr)
        if isinstance(op, kir.PackOp):
            return common(*op.operands)
        if isinstance(op, kir.LanesOp):
            return math.gcd(*op.numbers)
        if isinstance(value, BlockArgument) and isinstance(loop := value.block.parent_op(), kir.LoopOp):
            if isinstance(loop, kir.ForOp) and value is loop.counter:
                return common(loop.bounds[0], loop.bounds[2])
            place = loop.carried.index(value)
            step = kir.defined_by(loop.following[place], "add", "sub")
            return common(loop.initial[place], step.operands[1]) if step and step.operands[0] is value else 1
        if isinstance(op, kir.ScalarOp):
            match op.row.name:
                case "add" | "sub" | "neg" | "min" | "max" | "cast" | "mod":
                    return common(*op.operands)
                case "select":
                    return common(*op.operands[1:])
                case "mul":
                    return common(op.operands[0]) * common(op.operands[1])
                case "floordiv" | "quot" if (by := int(constant_of(op.operands[1]) or 0)) > 0:
                    return common(op.operands[0]) // by if common(op.operands[0]) % by == 0 else 1
                case "shr" | "right_shift" if (count := constant_of(op.operands[1])) in range(8):
                    return max(common(op.operands[0]) >> int(count or 0), 1)
                case "and":
                    return max(map(common, op.operands))
                case "shl" | "left_shift" if (count := constant_of(op.operands[1])) in range(8):
                    return common(op.operands[0]) << int(count or 0)
        return 1

    def _hosted(self, expr: Expr) -> int:
        return self._strides.get(expr.args[0], 1) if expr.op == "stride" else self._multiples.get(expr, 1)
