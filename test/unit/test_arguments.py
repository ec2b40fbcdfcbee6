"""What a launch's arguments and geometry become, short of compiling."""

import dataclasses
import enum
import re
import typing

import numpy as np
import pytest

import ruda
from ruda.core import dtypes
from ruda.core.specialization import NARROW_LIMIT, ConstantArgument, Geometry, NumberArgument, TensorArgument
from ruda.driver.arguments import placement


def specialize(launch, *args, **kwargs):
    kernel = launch._kernel
    call = kernel._binder.read(kernel._binder.bind(args, kwargs))
    views, traits = placement.arrange(call, kernel._binder.names, copy_host_arrays=False)
    return kernel._specialize(launch._grid, call, views, traits)[0], call


@ruda.kernel
def anything(x, y=None):
    pass


def argument(value):
    return specialize(anything.over(1), value)[0].arguments["x"]


def annotated(annotation):
    def body(x):
        pass

    body.__annotations__["x"] = annotation
    return ruda.kernel(body).over(1)


class Colour(enum.IntEnum):
    RED = 1


class Pair(typing.NamedTuple):
    first: object
    second: object


@dataclasses.dataclass
class Box:
    content: object


@pytest.mark.parametrize(
    "value, dtype, weak",
    [
        *[(3, "i64", True), (2.5, "f64", True), (1j, "c128", True), (np.float64(1), "f64", True)],
        *[(True, "bool", False), (np.True_, "bool", False), (np.int64(1), "i64", False), (np.uint8(1), "u8", False)],
        *[(np.float32(1), "f32", False), (np.complex64(1), "c64", False), (ruda.bf16(1), "bf16", False)],
    ],
)
def test_numbers(value, dtype, weak):
    assert argument(value) == NumberArgument("x", dtypes.named(dtype), weak)


@pytest.mark.parametrize("value", [None, "text", Colour.RED, ruda.f32, np.dtype("f2"), abs, np.exp, lambda: 0])
def test_compile_time_values(value):
    found = argument(value)
    assert isinstance(found, ConstantArgument) and found.value is value


def test_records_go_field_by_field():
    specialization, call = specialize(anything.over(1), Pair(Box(np.zeros(3)), (1, 2.0)))
    assert [leaf.name for leaf in specialization.leaves() if hasattr(leaf, "name")] == [
        *("x.first.content", "x.second[0]", "x.second[1]")
    ]
    assert call.numbers == [1, 2.0]


@pytest.mark.parametrize(
    "value, complaint",
    [
        ([1], "`x` is of type list"),
        (Pair(1, Box({})), "`x.second.content` is of type dict"),
        ((0, {1}), "`x[1]` is of type set"),
        (object(), "`x` is of type object"),
        (1 << 63, "does not fit"),
        (-(10**5000), "does not fit"),
        (np.zeros(2, "U3"), "has dtype <U3"),
        (np.zeros(2, np.dtype("f4").newbyteorder()), "native byte order"),
        (np.ma.zeros(2), "mask"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_a_kernel_cannot_take(value, complaint):
    with pytest.raises(ruda.LaunchError, match=re.escape(complaint)) as caught:
        anything.over(1)(value)
    assert "anything.over(1)(value)" in str(caught.value)


@pytest.mark.parametrize(
    "array, unit_axis, aligned",
    [
        (np.zeros((3, 4), np.float32), 1, True),
        (np.zeros((3, 5), np.float32), 1, False),
        (np.zeros((3, 4), np.float32).T, 0, True),
        (np.zeros(8, np.float32)[1:], 0, False),
        (np.zeros(8, np.float32)[::2], None, True),
        (np.zeros(8, np.float32)[::-1], None, True),
        (np.zeros((1, 5), np.float32), 1, True),
        (np.zeros((0, 5), np.float32), 1, True),
        (np.zeros((), np.float32), None, True),
    ],
)
def test_layouts(array, unit_axis, aligned):
    specialization, _ = specialize(anything.over(1), array)
    assert specialization.arguments["x"] == TensorArgument("x", dtypes.F32, array.ndim, unit_axis)
    assert specialization.aligned == aligned


def test_the_same_tensor_twice_has_one_name():
    x = np.zeros(4)
    for other, name in (x[:], "x"), (x[:3], "y"), (x.view(np.int64), "y"):
        assert specialize(anything.over(1), x, other)[0].arguments["y"].name == name


def test_narrow_launches():
    def narrow(launch, value=0):
        return specialize(launch, value)[0].narrow

    huge = np.broadcast_to(np.float32(0), (NARROW_LIMIT + 1,))
    assert narrow(anything.over(NARROW_LIMIT), -NARROW_LIMIT) and narrow(anything[(9, 65535), 32])
    assert not any(narrow(anything.over(1), value) for value in (NARROW_LIMIT + 1, np.int64(-(1 << 40)), huge))
    wide = anything.over(NARROW_LIMIT + 1), anything.over((1 << 16, 1 << 15)), anything[1 << 21, 1024]
    assert not any(map(narrow, (*wide, anything[(1, 65536), 1])))


@pytest.mark.parametrize(
    "launch, geometry",
    [
        (anything.over(np.int64(5)), Geometry(1, None, True)),
        (anything.over((5,)), Geometry(1)),
        (anything.over([5, 1]), Geometry(2)),
        (anything[(3, 1), (8, 4)], Geometry(2, (8, 4, 1))),
        (anything[ruda.RudaCount(3), ruda.RudaDim(8, z=2)], Geometry(1, (8, 1, 2))),
    ],
)
def test_geometries(launch, geometry):
    assert specialize(launch, 0)[0].geometry == geometry


@pytest.mark.parametrize("shape", [-1, 2.0, True, None, "8", (2, -1), (2, 1.5), ((1, 2),), np.zeros(3), 1 << 70])
def test_a_bad_shape(shape):
    with pytest.raises(ruda.LaunchError):
        anything.over(shape)


@pytest.mark.parametrize(
    "key",
    [
        *[4, (4,), (1, 2, 3), (None, 4), (-1, 32), (4, 0), (4, 1025), (4, (32, 33)), (4, (1, 1, 65)), (4.0, 32)],
        *[((), 32), ((1, 1, 1, 1), 32), (4, True), (ruda.RudaDim(4), ruda.RudaCount(4)), slice(4), (1 << 60, 32)],
    ],
)
def test_a_bad_count_or_dim(key):
    with pytest.raises(ruda.LaunchError):
        anything[key]


def test_a_kernel_needs_a_geometry():
    with pytest.raises(ruda.LaunchError, match=re.escape("anything.over(shape)")):
        anything(1)


@pytest.mark.parametrize("args, kwargs", [((), {}), ((1, 2, 3), {}), ((1,), {"x": 1}), ((1,), {"z": 1})])
def test_arguments_that_match_no_parameters(args, kwargs):
    with pytest.raises(ruda.LaunchError, match=r"(?s)anything\(\).*x, y"):
        anything.over(1)(*args, **kwargs)


@pytest.mark.parametrize(
    "annotation, value, dtype, weak, number",
    [
        (ruda.f32, 0.1, "f32", False, float(np.float32(0.1))),
        (ruda.f64, 3, "f64", False, 3.0),
        (ruda.u8, np.int64(255), "u8", False, 255),
        (ruda.u64, (1 << 64) - 1, "u64", False, (1 << 64) - 1),
        (ruda.i32, 2.0, "i32", False, 2),
        (ruda.c64, 2, "c64", False, 2 + 0j),
        (float, 3, "f64", True, 3.0),
        (int, np.uint8(3), "i64", True, 3),
        ("ruda.i16 | None", 3, "i16", False, 3),
    ],
)
def test_a_scalar_annotation_converts(annotation, value, dtype, weak, number):
    specialization, call = specialize(annotated(annotation), value)
    assert specialization.arguments["x"] == NumberArgument("x", dtypes.named(dtype), weak)
    assert call.numbers == [number] and type(call.numbers[0]) is type(number)


@pytest.mark.parametrize(
    "annotation, value",
    [
        *[(ruda.u8, 256), (ruda.u8, -1), (ruda.i32, 2.5), (ruda.i32, np.nan), (ruda.i32, np.inf), (ruda.f32, 1j)],
        *[(ruda.f32, "1"), (ruda.f32, None), (ruda.f32, np.zeros(1)), (int, 0.5), (ruda.bool_, 2)],
        *[(ruda.Tensor, 1.0), (ruda.ReadOnly, (np.zeros(1),)), (ruda.Tensor[ruda.f32], np.zeros(1))],
        *[(ruda.ReadOnly[ruda.f64, 2], np.zeros(1)), ("ruda.Tensor[ruda.f32]", np.zeros(1))],
        *[(ruda.Const, [1]), (ruda.Const, (1, {})), (ruda.Const, np.zeros(1)), (ruda.Const, Box(1))],
    ],
)
def test_an_argument_that_breaks_its_annotation(annotation, value):
    with pytest.raises(ruda.LaunchError, match="`x`"):
        annotated(annotation)(value)


@pytest.mark.parametrize("annotation", [np.ndarray, "torch.Tensor", "prose, not code", tuple[int, int], typing.Any])
def test_annotations_for_other_tools_are_ignored(annotation):
    assert specialize(annotated(annotation), 1)[0].arguments["x"].weak


def test_a_string_annotation_sees_the_defining_scope():
    def make(dtype):
        @ruda.kernel
        def body(x: "ruda.ReadOnly[dtype, 1]"):
            pass

        return body.over(1)

    assert specialize(make(ruda.f64), np.zeros(1))[0].arguments["x"].read_only
    with pytest.raises(ruda.LaunchError, match="tensor of i8"):
        make(ruda.i8)(np.zeros(1))


@pytest.mark.parametrize("text", ["ruda.Tensor[undefined]", "ruda.Tensor[str]", "ruda.ReadOnly[ruda.f32, -1]"])
def test_a_wrong_annotation(text):
    with pytest.raises(ruda.CompileError):
        annotated(text)(np.zeros(1))


@pytest.mark.parametrize(
    "options", [{"float": ruda.f16}, {"float": "fast"}, {"precision": "high"}, {"fast_math": 1}, {"fastmath": True}]
)
def test_a_wrong_option(options):
    with pytest.raises(ruda.ConfigError):
        ruda.kernel(**options)


@pytest.mark.parametrize("thing", [abs, Box, ruda.f32, None])
def test_only_functions_become_kernels(thing):
    with pytest.raises(ruda.CompileError):
        ruda.kernel(thing)


def test_a_kernel_looks_like_its_function():
    def body(x):
        """Words."""

    made = ruda.kernel(fast_math=True)(body)
    assert (made.__name__, made.__doc__, made.__wrapped__) == ("body", "Words.", body)
