"""Kernels that come in any size. Each family is a function from a size to the lines of a kernel's body."""

import runpy
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

import numpy as np

import ruda
from ruda.driver.export import Compiled

TARGETS = {
    "cpu": {},
    "ptx": {"arch": "sm_90a", "ptx_version": "8.8"},
    "cuda": {"arch": "sm_90a"},
    "wgsl": {"arch": "wgpu"},
    "spirv": {},
}

_HEAD = """\
import numpy as np
import ruda
from ruda import tile

def blend(a, b):
    return a * 0.5 + b if a > b else b - a

def generated(x, out{parameters}):
"""

_STARTS = {
    "over": "i = ruda.position()\nv = x[i, 0]",
    "blocks": "i, t = ruda.global_idx.x, ruda.thread_idx.x\nv = x[i, 0]",
    "tiles": "v = tile.load(x, (out.origin[0], 0), (64, 64))",
}


@dataclass(frozen=True)
class Family:
    lines: Callable[[int], Iterable[str]]
    """They work on `v`, which is then stored."""
    usual: int
    """The size of a large kernel in real use."""
    launch: str = "over"
    has_arguments: bool = False

    def compiler(self, size: int) -> Callable[[str], Compiled]:
        """What compiles the kernel of this size for a target."""
        extras = [np.float32(k) for k in range(size * self.has_arguments)]
        end = "out.store(v)" if self.launch == "tiles" else "out[i, 0] = v"
        body = indent("\n".join([_STARTS[self.launch], *self.lines(size), end]), "    ")
        text = _HEAD.format(parameters="".join(f", a{k + 1}" for k in range(len(extras)))) + body
        x, out = np.zeros((2, 256, 64 if self.launch == "tiles" else size + 4), np.float32)

        def run(target: str) -> Compiled:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "generated.py")).write_text(text)
                kernel, options = ruda.kernel(runpy.run_path(str(path))["generated"]), TARGETS[target]
                if self.launch == "tiles":
                    return kernel.compile(x, ruda.partition(out, (64, 64)), target=target, **options)
                launch = kernel.over(len(x)) if self.launch == "over" else kernel[4, 64]
                return launch.compile(x, out, *extras, target=target, **options)

        return run


def _repeated(*lines: str) -> Callable[[int], list[str]]:
    """`{k}` counts from 1."""
    return lambda size: [line.format(k=k) for k in range(1, size + 1) for line in lines]


def _after(first: str, rest: Callable[[int], list[str]]) -> Callable[[int], list[str]]:
    return lambda size: [first, *rest(size)]


def _nested(size: int) -> list[str]:
    return [" " * k + line for k in range(size) for line in (f"v = v * x[i, {k}] + 1", f"if v > {k}:")] + [
        " " * size + "v = -v"
    ]


FAMILIES = {
    "arithmetic": Family(_repeated("v = v * v + {k}"), 200),
    "integers": Family(
        lambda size: ["j = i", *_repeated("j = (j * {k} + i) % 1021 ^ j >> 2")(size), "v = x[j % len(x), 1]"], 50
    ),
    "accesses": Family(_repeated("out[i, {k}] = x[i, {k}] + out[i, {k} - 1]"), 30),
    "scatters": Family(_repeated("out[i, int(x[i, {k}])] = v"), 30),
    "gathers": Family(_repeated("v += x[int(v) + {k}, 1]"), 30),
    "ifs": Family(_repeated("if v > {k}:", "    v = x[i, {k}]"), 30),
    "variables": Family(_repeated("v{k} = x[i, {k}]", "if v > v{k}:", "    v = v{k} * v"), 30),
    "loops": Family(_repeated("for j in range({k}, x.shape[1]):", "    v += x[i, j]"), 10),
    "returns": Family(_repeated("if v < {k}:", "    out[i, 1] = v", "    return", "v = v * v + 1"), 10),
    "elifs": Family(_after("if v < 0:\n    v = 0", _repeated("elif v < {k}:", "    v = x[i, {k}]")), 20),
    "nesting": Family(_nested, 8),
    "unrolled": Family(lambda size: [f"for j in ruda.unroll(range({size})):", "    v = v * x[i, j] + j"], 64),
    "comprehension": Family(lambda size: [f"v = sum([v * j for j in range({size})])"], 100),
    "helpers": Family(_repeated("v = blend(v, {k})"), 50),
    "barriers": Family(
        _after(
            "s = ruda.shared(64, ruda.f32)",
            _repeated("s[t] = v", "ruda.barrier()", "v += s[(t + {k}) % 64]", "ruda.barrier()"),
        ),
        10,
        "blocks",
    ),
    "arguments": Family(_repeated("v = v * v + a{k}"), 16, has_arguments=True),
    "tile_chain": Family(_repeated("v = np.maximum(v * {k}, v + 1)"), 10, "tiles"),
    "tile_sums": Family(_repeated("v = v - v.sum(axis={k} % 2, keepdims=True)"), 3, "tiles"),
    "products": Family(_after("w = v.astype(np.float16)", _repeated("v = v.astype(np.float16) @ w + {k}")), 3, "tiles"),
}
