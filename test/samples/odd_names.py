"""A kernel whose every name and text means something to some target, for the tests that they stay names and text."""

import os
import runpy
import unicodedata

import numpy as np

FOLDER = unicodedata.normalize("NFD", "a 'café' \"*%d{x}\\n??") + os.fsdecode(b"\xe9\n")
"""With the slash after it, it would end a comment or make a trigraph. It is not UTF-8."""

TEXTS = ["\"'%s %n {0} {} \\ \\n \\00", "\n\r\t\f\0\x7f", "*/ // ??/ ??= $0 #", "größe 核 \U0001f600 \u2028 \ufeff"]

NAMES = ["ruda_k", "M_PI", "x_1_2", "x", "é", "è", "e", "核", "_", "__x__", "self", "a0", "k0", "launch", "type"]
"""Of tensors. With the number that a printer adds, the first is the kernel's symbol and the second a macro of C's."""

SOURCE = f"""
import dataclasses, enum, typing
import ruda

class struct(typing.NamedTuple):
    let: int
    größe: int

@dataclasses.dataclass(frozen=True)
class uniform:
    fn: int
    grøße: int

switch = enum.Enum("switch", {{"default": 1, {TEXTS[0]!r}: 2}})

@ruda.kernel
def k_1({", ".join(NAMES)}, int, loop, case, void, main):
    threadIdx, var = ruda.shared(1, ruda.i32), ruda.local(1, ruda.i32)
    threadIdx[0], var[0] = int.let + int.größe, loop.fn + loop.grøße
    for place, 数 in enumerate(({", ".join(NAMES)})):
        数[0] = place + threadIdx[0] * var[0] + case.value
    print({", ".join(map(repr, TEXTS))}, void, case.name, f'{{main:">3}}')
    assert main != 2, {"".join(TEXTS)!r}
    assert x[0] < main * 100, {"".join(TEXTS)!r}
"""


def load(folder):
    """The launch, and a function that gives its arguments by name."""
    (folder := folder / FOLDER).mkdir()
    (file := folder / "#1 %s.py").write_text(SOURCE, encoding="utf-8")
    module = runpy.run_path(str(file))

    def arguments(main):
        others = {"int": module["struct"](1, 2), "loop": module["uniform"](3, 4), "case": module["switch"](2)}
        return {name: np.zeros(1, np.int32) for name in NAMES} | others | {"void": TEXTS[2], "main": main}

    return module["k_1"][1, 1], arguments
