"""The conditions under which the compiler runs."""

import contextlib
import gc
import os
import sys
from collections.abc import Iterator

from ..core.errors import CompileError, Error, Frame, too_deep
from ..core.limits import BRANCH_DEPTH
from ..runtime.registers import LOCK

_DEPTH = 6 * BRANCH_DEPTH
"""The front end and the passes recurse over nested code, and each `elif` nests. Much more would let a
recursion through a builtin overflow a stack of 8 MiB."""


def is_debugging() -> bool:
    return "RUDA_VERIFY" in os.environ


@contextlib.contextmanager
def compiling(definition: Frame) -> Iterator[None]:
    """One compile at a time, with room to recurse. Whatever goes wrong comes out as a `ruda.Error`."""
    with LOCK:
        limit, collecting = sys.getrecursionlimit(), gc.isenabled()
        sys.setrecursionlimit(max(limit, _DEPTH))
        # Nearly all that a compile allocates lives until it ends, so collections during it would find nothing.
        gc.disable()
        try:
            yield
        except CompileError as error:
            error._at([definition])
            if definition.file.endswith(".rs"):
                from .rust.wording import respell

                respell(error)
            raise
        except RecursionError:
            raise too_deep()._at([definition]) from None
        except Exception as error:
            if isinstance(error, Error | Warning | MemoryError) or is_debugging():
                raise
            remedy = "This is a bug in Ruda. Please report it, with the kernel and the traceback above."
            raise CompileError("the compiler failed on this kernel", [definition], remedy) from error
        finally:
            sys.setrecursionlimit(limit)
            if collecting:
                gc.enable()
