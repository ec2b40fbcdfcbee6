"""What the Python front end refuses, and how it says so."""

import os
import random

import numpy as np
import pytest
from programs import load

import ruda

HEAD = """\
import math, random, numpy as np, ruda, ruda.lib.prim
LIST, DICT, WRITABLE = [1], {}, np.zeros(3)
TABLE = np.broadcast_to(1, 3)
class Plain: pass
def nothing_sometimes(v):
    if v > 0:
        return v
def forever(v):
    return forever(v - 1) if v else 0
def numbers():
    yield 1
def body(x, n):
    i = ruda.ABSOLUTE_POS
"""


def compiled(source, path, launch=lambda kernel: kernel.over(4)):
    kernel = ruda.kernel(load(source, path).body)
    return launch(kernel).compile(np.zeros((4, 4), np.float32), 3, target="cpu")


@pytest.mark.parametrize("lines, problem", [
    ("v = {i: 1}", "cannot contain a dict"),
    ("try: pass  # here\nfinally: pass", "cannot contain `try`"),
    ("with x: pass", "takes only ruda.unsafe()"),
    ("if n: raise ValueError", "Use `assert"),
    ("raise ValueError(f'no {x.ndim}-D tensors')", "ValueError: no 2-D tensors"),
    ("global G\nG = 1", "cannot assign `G`"),
    ("x[i, 0] = missing", "`missing` is not defined"),
    ("if n: v = 1\nx[i, 0] = v", "`v` may have no value here"),
    ("for k in range(n): pass\nx[i, 0] = k", "`k` may have no value here"),
    ("v = 1\nif n: v = (1, 2)\nx[i, 0] = v", "`v` may be a tuple of 2 or an int"),
    ("v = x if n else x[0]", "may be a 2-D tensor of f32 or a 1-D tensor of f32"),
    ("v = x[i] if n else 0\nx[i, 0] = math.sin(v)", "not a 1-D tensor of f32"),
    ("v = ()\nfor k in range(n): v += (k,)", "`v` may be a tuple of 0 or a tuple of 1"),
    ("x[i, 0] = nothing_sometimes(n)", "expected a number, not None"),
    ("x[i, 0] = LIST[0]", "`LIST` is a list, which could change"),
    ("x[i, 0] = len(DICT)", "`DICT` is a dict, which could change"),
    ("x[i, 0] = WRITABLE[0]", "WRITABLE.flags.writeable = False"),
    ("TABLE[i] = 0", "TABLE is a constant table"),
    ("x[i, 0] = random.random()", "cannot call Random.random"),
    ("x[i, 0] = np.random.rand()", "cannot call"),
    ("x[i, 0] = np.zeros(3)[0]", "cannot call numpy.zeros"),
    ("v = Plain()", "cannot make Plain"),
    ("v = forever(n)", "calls nest more than 200 deep"),
    ("v = sum(numbers())", "is a generator"),
    ("v = math.sin(1, i)", "takes 1 numbers, not 2"),
    ("v = nothing_sometimes()", "missing a required argument"),
    ("x[i, 0.5] = 0", "an index must be an integer, not a float"),
    ("x[i, 0, 0] = 0", "x has 2 axes"),
    ("x[i, i > 0] = 0", "bool index"),
    ("x[i, 0] = x[0]", "same tensor"),
    ("v = x + 1", "index the tensor first"),
    ("if x: pass", "neither true nor false"),
    ("v = x.reshape(16)", "has no attribute `reshape`"),
    ("ruda.syncthreads()", "Write ruda.barrier()."),
    ("v = ruda.threadIdx.x", "The nearest name is ruda.thread_idx."),
    ("v = math.sqr(i)", "The nearest name is math.sqrt."),
    ("v = ruda.tile.exp(i)", "Write np.exp"),
    ("ruda.atomic.sub(x, (0, 0), 1)", "ruda.atomic has no attribute `sub`"),
    ("x.shape = 1", "cannot assign an attribute"),
    ("x[i, 0] = 1j", "losing its imaginary part"),
    ("v = x[i, 0] << 1", "`<<` does not take an f32"),
    ("v = ruda.u64(i) + ruda.i8(i)", "no integer type holds both u64 and i8"),
    ("v = ruda.bitcast(x[i, 0], ruda.u8)", "the bits of an f32 do not make u8"),
    ("v = 2 ** 10 ** 10", "more than 1,048,576 bits"),
    ("v = [k for k in range(n)]", "not known at compile time"),
    ("v = [k for k in range(3) if k < n]", "not known at compile time"),
    ("v = [0 for k in range(10 ** 6)]", "the limit is"),
    ("for k in ruda.unroll(range(n)): pass", "ruda.Const"),
    ("g = zip((1,), (2,))\nfor k in range(n): v = list(g)", "may already be used up"),
    ("a, b = 1, 2, 3", "expected 2 values to unpack, not 3"),
    ("v = (1, 2)[5]", "IndexError"),
    ("v = ruda.local(n, ruda.f32)", "known at compile time"),
    ("v = ruda.local(3, str)", "not one of Ruda's dtypes"),
    ("v = ruda.thread_idx.x", "no meaning under `.over`"),
    ("v = ruda.shared(3, ruda.f32)", "no meaning under `.over`"),
    ("ruda.barrier()", "no meaning under `.over`"),
    ("v = ruda.warp.sum(i)", "no meaning under `.over`"),
    ("ruda.atomic.add(x, i, 1)", "needs one element"),
    ("ruda.atomic.xor(x, (i, 0), 1)", "does not take f32"),
    ("ruda.atomic.load(x, (i, 0), order='release')", "no such order"),
    ("print(f'{i:s}')", "Unknown format code"),
    ("v = []\nfor k in range(3): v.append(k)  # here", "ruda.unroll"),
    ("v = (i, n) is (i, n)", "Compare with =="),
    ("v = super()", "Call it in a method"),
    ("print('%d %d' % n)", "not enough arguments"),
    ("v = ruda.float32(i)", "Write ruda.f32."),
    ("v = np.zeros(3)", "ruda.local(shape, dtype)"),
    ("v = np.random.normal()", "Use ruda.lib.random"),
    ("ruda.sync()", "cannot call ruda.sync"),
    ("v = ruda.lib.prim.sum(x)", "cannot call ruda.lib.prim.sum"),
    ("v = x[i].sum()", "Write sum(t)"),
    ("v = x.load()", "ruda.partition(t, shape)"),
    ("x[ruda.position] = 0", "Call it, as in"),
    ("v = ruda.local(4)", "ruda.local(): missing a required argument: 'dtype'"),
    ("ruda.atomic.add(x[i, 0], 1)", "Its parameters are: t, index, value, mask, order."),
    ("return 1", "a kernel returns nothing"),
])  # fmt: skip
def test_an_error_names_the_line_and_a_remedy(lines, problem, tmp_path):
    source = HEAD + "".join(f"    {line}\n" for line in lines.split("\n"))
    with pytest.raises(ruda.CompileError) as caught:
        compiled(source, tmp_path / "job.py")
    message = str(caught.value)
    blamed = next((line for line in lines.split("\n") if "# here" in line), lines.split("\n")[-1])
    assert problem in message
    assert (
        f"job.py:{HEAD.count(os.linesep) + 1 + lines.split(os.linesep).index(blamed)}" in message and blamed in message
    )
    assert message.endswith(".") and "pipeline" not in message and "prelude" not in message


@pytest.mark.parametrize(
    "line, problem",
    [
        ("ruda.position()", "only under `.over`"),
        ("ruda.warp.lane", "whole warps"),
        ("x[ruda.thread_idx]", "this index of 3"),
    ],
)
def test_what_a_block_launch_refuses(line, problem, tmp_path):
    with pytest.raises(ruda.CompileError, match=problem):
        compiled(f"{HEAD}    {line}\n", tmp_path / "job.py", lambda kernel: kernel[1, 48])


def test_a_compile_time_assert_is_part_of_the_contract(tmp_path):
    with pytest.raises(ruda.LaunchError, match="vectors only"):
        compiled(f"{HEAD}    assert x.ndim == 1, 'vectors only'\n    x[i] = x[0] + 1\n", tmp_path / "job.py")


def test_the_chain_of_calls_is_shown_outermost_first(tmp_path):
    source = "def inner(v):\n    return {v}\ndef outer(v):\n    return sum(inner(k) for k in v)\n"
    with pytest.raises(ruda.CompileError) as caught:
        compiled(f"{source}def body(x, n):\n    outer((n,))\n", tmp_path / "job.py")
    assert [line.split()[0].rpartition(":")[2] for line in str(caught.value).splitlines()[1:-1]] == ["6", "4", "2"]


def test_a_function_with_no_source():
    space = {}
    exec("def body(x): pass", space)
    with pytest.raises(ruda.CompileError, match="body has no source"):
        ruda.kernel(space["body"]).over(1).compile(np.zeros(1), target="cpu")


def test_source_that_was_edited_after_it_was_loaded(tmp_path):
    path = tmp_path / f"job{random.random()}.py"
    body = load("def body(x):\n    x[0] = x[0] + 1\n", path).body
    path.write_text("def body(x):\n    x[0] = x[0] - 1\n")
    with pytest.raises(ruda.CompileError, match="has changed since Python loaded it"):
        ruda.kernel(body).over(1).compile(np.zeros(1), target="cpu")


def test_device_names_on_the_host():
    with pytest.raises(ruda.Error, match=r"ruda\.thread_idx\.x has a meaning only inside a kernel"):
        ruda.thread_idx.x + 1
    with pytest.raises(ruda.Error, match="only inside a kernel"):
        ruda.barrier()
    with pytest.raises(AttributeError, match=r"Write ruda\.bf16"):
        _ = ruda.bfloat16
