"""What passes have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..core.targets import Target
from ..dialects import kir
from ..dialects.base import walk as walk

OpT = TypeVar("OpT", bound=Operation)


@dataclass(frozen=True)
class KernelPass(ModulePass, ABC):
    """A pass that rewrites each `kir.kernel` on its own."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for kernel in kir.kernels(op):
            self.run(kernel)

    @abstractmethod
    def run(self, kernel: kir.KernelOp) -> None: ...


@dataclass(frozen=True)
class TargetPass(KernelPass, ABC):
    """In `ruda-opt` its target is named among its options: `{target=ptx arch=sm_80 version="7.0"}`."""

    target: Target


def find(root: Operation, kind: type[OpT]) -> list[OpT]:
    """The ops of one kind inside `root`, as a list that rewriting them leaves alone."""
    return [op for op in walk(root) if isinstance(op, kind)]


def contains(root: Operation, *kinds: type[Operation]) -> bool:
    return any(isinstance(op, kinds) for op in walk(root))
