"""The launches that transform one axis."""

import math
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

import ruda

from .._calls import Call
from . import _tables
from ._kernels import Signs, Tables, transform, untangle, with_item
from ._passes import Form, Pass, scheduled
from ._schedules import Machine, is_smooth, machine_of, pass_sizes, schedule_for

Shape = tuple[int, ...]

_FORMS = {
    (Form.PLAIN, False): (Form.PLAIN, Form.PLAIN),
    (Form.REAL, False): (Form.PLAIN, Form.PLAIN),
    (Form.REAL, True): (Form.PAIRS, Form.PLAIN),
    (Form.MIRRORED, False): (Form.MIRRORED, Form.REAL),
    (Form.MIRRORED, True): (Form.TANGLED, Form.PAIRS),
}
"""How the passes read and write, for an input's form and whether the transform is of half its length."""


@dataclass(frozen=True)
class Problem:
    """A forward transform of `n` points along an axis, whatever the lengths of the others."""

    machine: Machine
    n: int
    axis: int
    source: Form
    """PLAIN, REAL or MIRRORED."""
    pads: bool
    is_paired: bool
    """Whether the real tensor is given as complex pairs."""
    reads_across: bool
    """Whether the input's neighbouring elements are in different lines."""
    writes_across: bool


@dataclass(frozen=True, eq=False)
class Plan:
    passes: tuple[tuple[Any, Pass], ...]
    """Each with its kernel."""
    recipes: tuple[Tables, ...]
    """For each pass, and then for `untangle` if that must follow."""


def run(call: Call, x: ruda.Tensor, y: ruda.Tensor, axis: int, n: int, source: Form, signs: Signs, dtype: Any) -> None:
    """Neither tensor is empty. `dtype` is the complex one to work in."""
    x_length, y_length = x.shape[axis], y.shape[axis]
    batch, axis, reads_across, writes_across = _lines(x.shape, x.strides, y.strides, axis)
    x, y = x.reshape(with_item(batch, axis, x_length)), y.reshape(with_item(batch, axis, y_length), copy=False)
    is_halved = source is not Form.PLAIN and n % 2 == 0
    if is_paired := is_halved and _holds_pairs(x if source is Form.REAL else y, axis, dtype):
        x, y = (x.view(dtype), y) if source is Form.REAL else (x, y.view(dtype))
    elif is_halved and source is Form.MIRRORED:
        y = y.reshape(*batch[:axis], n // 2, 2, *batch[axis + 1 :])
        y = y.transpose(*range(axis + 1), *range(axis + 2, y.ndim), axis + 1)
    if is_halved and source is Form.REAL:
        signs = Signs(1.0, signs.real_out / 2, signs.imag_out / 2)
    pads, machine = x_length < (n // 2 + 1 if source is Form.MIRRORED else n), machine_of(call.client, dtype)
    plan = plan_for(Problem(machine, n, axis, source, pads, is_paired, reads_across, writes_across))

    tables = ruda.each_time(partial(_tables.on_device, plan, plan.recipes, call.client, dtype))
    for place, (kernel, p) in enumerate(plan.passes):
        to, own = y, signs if place == 0 else signs._replace(imag_in=1.0)
        if place < len(tables) - 1:
            to, own = call.empty(with_item(batch, axis, n // 2 if p.clips else p.length), dtype), Signs(own.imag_in)
        kernel[ruda.cdiv(math.prod(batch) * p.length // p.size, p.lines), p.threads](x, to, tables[place], own, p)
        x = to
    if x is not y:
        untangle.over(with_item(batch, axis, n // 4 + 1))(x, y, tables[-1].halves, signs, axis)


@lru_cache(maxsize=1024)
def _lines(shape: Shape, x_strides: Shape, y_strides: Shape, axis: int) -> tuple[Shape, int, bool, bool]:
    """The fewest axes that both tensors can be seen with, the place among them of `axis`, and which lie across it.

    At least one axis comes before it, so that one line and many have the same kernel. Its own length is given as 1.
    """
    both, sides = (x_strides, y_strides), (list[int](), list[int]())
    others = [other for other, length in enumerate(shape) if length > 1 and other != axis]
    for last, other in zip([None, *others], others, strict=False):
        lengths = sides[other > axis]
        if lengths and last is not None and all(strides[last] == strides[other] * shape[other] for strides in both):
            lengths[-1] *= shape[other]
        else:
            lengths.append(shape[other])
    reads, writes = (bool(others) and 0 < abs(strides[others[-1]]) < abs(strides[axis]) for strides in both)
    outer = sides[0] or [1]
    return (*outer, 1, *sides[1]), len(outer), reads, writes


def _holds_pairs(tensor: ruda.Tensor, axis: int, dtype: Any) -> bool:
    """Whether it can be seen as complex, so that each pair moves in one access."""
    size, (*strides, last) = np.dtype(dtype).itemsize, tensor.strides
    is_dense = axis == len(strides) and tensor.dtype.kind == "f" and last == tensor.dtype.itemsize == size // 2
    return is_dense and math.gcd(tensor.address, tensor.shape[axis] * last, *strides) % size == 0


@lru_cache(maxsize=1024)
def plan_for(problem: Problem) -> Plan:
    machine, n, source = problem.machine, problem.n, problem.source
    is_halved = source is not Form.PLAIN and n % 2 == 0
    points = n // 2 if is_halved else n
    convolves = not is_smooth(points)
    length = 1 << (2 * points - 2).bit_length() if convolves else points
    sizes = pass_sizes(length, machine, problem.reads_across or problem.writes_across)
    is_whole, untangles = len(sizes) == 1, is_halved and source is Form.REAL
    fuses = untangles and is_whole and not convolves

    passes = [Pass(machine.dtype, problem.axis, length, size, math.prod(sizes[:i])) for i, size in enumerate(sizes)]
    passes *= 2 if convolves and not is_whole else 1
    reads, writes = _FORMS[source, is_halved]
    if problem.is_paired:
        reads, writes = (Form.PLAIN if form is Form.PAIRS else form for form in (reads, writes))
    passes[0] = replace(passes[0], source=reads, pads=problem.pads)
    clips = convolves or (source is Form.REAL and not is_halved)
    passes[-1] = replace(passes[-1], sink=writes, clips=clips, convolved=convolves)

    recipes: list[dict[str, Any]] = [{} for _ in passes]
    if reads is Form.TANGLED or fuses:
        recipes[0]["halves"] = _tables.halves, n
    if convolves:
        recipes[0]["before"] = recipes[-1]["after"] = _tables.chirp, points
        recipes[len(sizes) - 1]["between" if is_whole else "after"] = _tables.chirp_spectrum, points, length
    for place, (p, its) in enumerate(zip(passes, recipes, strict=True)):
        across = problem.reads_across or not is_whole, problem.writes_across or p.span > 1
        schedule = schedule_for(p.size, machine, *across, fuses)
        passes[place] = scheduled(p, schedule, machine.room, convolves and is_whole, fuses)
        if p.size not in schedule.radices:
            its["twiddles"] = _tables.twiddles, schedule.radices
        if p.span > 1:
            its["roots"] = _tables.split_roots, p.span * p.size, p.grain
    if untangles and not fuses:
        recipes.append({"halves": (_tables.halves, n)})
    return Plan(tuple(map(_with_kernel, passes)), tuple(Tables(**its) for its in recipes))


@cache
def _with_kernel(p: Pass) -> tuple[Any, Pass]:
    """A kernel repeats only its last few kinds of launch quickly, so each pass has its own."""
    return ruda.kernel(transform), p
