"""Seeded walks through library calls, which must end the same with plans and without.

A walk keeps coming back to a few calls, so that they get plans. In between it makes them with one thing changed.
"""

import contextlib
import math
import os
import random
import sys
import warnings
from typing import NamedTuple
from unittest import mock

import numpy as np

import ruda
from ruda.driver import plans
from ruda.lib import blas, dnn, fft, prim
from ruda.lib._calls import Call
from ruda.runtime import work

N = 64
"""Longer than a vector of the CPU's, which would hide an overlap."""

CALLS = {
    "axpy": lambda x, y, out, a: blas.axpy(x, y, a=a, out=out),
    "leaky_relu": lambda x, y, out, a: dnn.leaky_relu(x, a, out=out),
    "fft": lambda x, y, out, a: fft.fft(x, norm="ortho" if a == 1 else None),
}
if os.environ.get("RUDA_EVERY_TEST"):
    CALLS |= {
        "dot": lambda x, y, out, a: blas.dot(x, y, out=None if out is None else out[:1].reshape(())),
        "gemv": lambda x, y, out, a: blas.gemv(2, x[:, None], x[:1], a, y, overwrite_y=1, out=out),
        "sum": lambda x, y, out, a: prim.sum(x, keepdims=a),
        "cumsum": lambda x, y, out, a: prim.cumsum(x, out=out),
        "topk": lambda x, y, out, a: prim.topk(x, 2, largest=a),
        "rms_norm": lambda x, y, out, a: dnn.rms_norm(x, [N], y, a, out=out),
        "fftshift": lambda x, y, out, a: fft.fftshift(x, out=out),
    }


class Case(NamedTuple):
    kind: str
    x: tuple = (0, 1)
    """Where it starts in a buffer that all three share, and its step."""
    y: tuple | str = (4 * N, 1)
    out: tuple | str | None = None
    """Or the name of the argument that it is."""
    a: complex = 1.0
    mode: str = ""


CHANGES = {
    "x": [(0, 1), (4, 1), (1, 1), (0, 2), (4 * N, 1)],
    "y": [(4 * N, 1), (4 * N + 4, 1), (0, 1), (4, 1), "x"],
    "out": [None, (8 * N, 1), (0, 1), (4, 1), (4 * N, 1), "x", "y"],
    "a": [1.0, 1, True, np.float32(1), 0.0, -0.0, math.nan, 2.5],
}
MODES = {
    "ruda": ["stream", "capture"],
    "lent": ["stream", "read-only"],
    "numpy": ["read-only", "swapped", "broadcast"],
    "torch": ["gradient", "no_grad", "inference_mode", "negated", "autocast"],
}


def cases(seed, kinds):
    rng = random.Random(seed)

    def changed(case):
        field = rng.choice([*CHANGES, "mode", "mode"])
        return case._replace(**{field: rng.choice(CHANGES.get(field) or MODES[case.kind])})

    for kind in kinds:
        for usual in Case(kind), Case(kind, out=(8 * N, 1)), changed(Case(kind, out="y")):
            yield from [usual] * 3
            for _ in range(12):
                yield from [*[changed(usual)] * rng.choice([1, 1, 4]), usual]


def buffer_for(case, data, client, place):
    """Like a device's memory, it is aligned."""
    tensor = client.array(data)
    if case.kind == "ruda":
        return tensor
    if case.kind == "torch":
        return sys.modules["torch"].tensor(data, device=place)
    return np.from_dlpack(tensor)


def operands(case, buffer):
    made = {None: None}
    for name in "x", "y", "out":
        if isinstance(place := getattr(case, name), tuple):
            made[name] = altered(case, name, buffer[place[0] :: place[1]][:N])
        else:
            made[name] = made[place]
    return made["x"], made["y"], made["out"]


def altered(case, name, array):
    match case.mode, name:
        case "read-only", "y" | "out":
            array.flags.writeable = False
        case "swapped", "x":
            array = array.view(array.dtype.newbyteorder())
        case "broadcast", "x":
            array = np.broadcast_arrays(array[:1], array)[0]
        case "gradient" | "no_grad", "x":
            array = array.detach().requires_grad_()
        case "negated", "x":
            array = sys.modules["torch"]._neg_view(array)
    return ruda.asarray(array) if case.kind == "lent" else array


def surroundings(mode, client, place):
    if mode in ("stream", "capture"):
        return getattr(client, mode)()
    if mode in ("no_grad", "inference_mode", "autocast"):
        return getattr(sys.modules["torch"], mode)(*[place] * (mode == "autocast"))
    return contextlib.nullcontext()


def elements(array):
    return (found := ruda.asarray(array).numpy()).shape, found.dtype, found.tobytes()


def described(value, given):
    if isinstance(value, tuple):
        return type(value), [described(one, given) for one in value]
    flags = [getattr(value, "requires_grad", None), hasattr(value, "is_inference") and value.is_inference()]
    return type(value), [value is one for one in given], flags, elements(value)


def walk(name, kinds, client, place="cpu", seed=0, launches=lambda buffer: None):
    """Each case with all that it can be seen to have done."""
    rng, found = np.random.default_rng(seed), []
    for case in cases(f"{name} {seed}", kinds):
        buffer = buffer_for(case, rng.standard_normal(10 * N, np.float32), client, place)
        given = operands(case, buffer)
        with warnings.catch_warnings(record=True) as warned:
            warnings.simplefilter("always")
            try:
                with surroundings(case.mode, client, place) as graph:
                    result = CALLS[name](*given, case.a)
            except (ruda.Error, TypeError, ValueError) as error:
                outcome = repr(error)
            else:
                if case.mode == "capture":
                    graph.replay()
                outcome = described(result, given)
        after = elements(buffer), getattr(buffer, "_version", 0) > 0
        found.append((case, outcome, after, [str(one.message) for one in warned], launches(buffer)))
    return found


def compare(*args, **kwargs):
    plans.forget()
    with mock.patch.object(Call, "result", autospec=True, side_effect=Call.result) as ran:
        token = work.observer.set(work.Observer())
        try:
            # While anything observes, there are no plans and no shortcuts.
            expected = walk(*args, **kwargs)
        finally:
            work.observer.reset(token)
        calls = ran.call_count
        found = walk(*args, **kwargs)
    for planned, unplanned in zip(found, expected, strict=True):
        assert planned == unplanned, f"{planned}\n{unplanned}"
    assert ran.call_count - calls < calls * 0.6, f"plans made only {2 * calls - ran.call_count} of {calls} calls"
