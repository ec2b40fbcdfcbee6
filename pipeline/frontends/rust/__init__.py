"""The Rust front end: from the unoptimised LLVM text that rustc emits for wasm32, to `mir` with pointers.

`link` and `kernels` give plain data that can be cached, and only `translate` imports xDSL.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.specialization import Specialization
from ...core.targets import Target
from .program import Program
from .signatures import Parameter, Signature, kernels

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

__all__ = ["CRATE", "Parameter", "Program", "Signature", "kernels", "link", "translate"]

CRATE = Path(__file__).parent / "crate"
"""The `ruda` device crate."""


def link(texts: Sequence[str]) -> str:
    """One optimised module, with everything inlined into the kernels, from the text of each crate."""
    from .linking import link

    return link(texts)


def translate(linked: str, kernel: Signature, specialization: Specialization, target: Target) -> "ModuleOp":
    """The passes of `table.IMPORT` take the result to where a Python kernel's schedule starts.

    `specialization.arguments` has, by name, a `NumberArgument` or a `TensorArgument` of rank 1 for each parameter
    but the shared arrays.
    """
    from .kernel import translate

    return translate(linked, kernel, specialization, target)
