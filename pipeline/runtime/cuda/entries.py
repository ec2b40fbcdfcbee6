"""Writes the C++ through which kernels call extern functions, as `core/externs.py` describes it.

Where there is source, the entry follows it in the same unit, so C++ itself resolves namespaces, templates and
overloads. It would also convert arguments in silence, so each type is first compared with the one that was declared.
"""

import re
from collections.abc import Iterator, Sequence

from ...core.dtypes import DType
from ...core.externs import Extern, Parameter, carrier

DECLARATION = "<ruda.extern>"
"""What the compiler's messages call the lines that are written here."""

_WORD = re.compile(r"\w+")
_TYPES = {
    **{"bool": "bool", "f32": "float", "f64": "double", "c64": "float2", "c128": "double2"},
    **{"i8": "signed char", "i16": "short", "i32": "int", "i64": "long long"},
    **{"u8": "unsigned char", "u16": "unsigned short", "u32": "unsigned", "u64": "unsigned long long"},
    **{"f16": "__half", "bf16": "__nv_bfloat16"},
    **{"f8e4m3": "__nv_fp8_e4m3", "f8e5m2": "__nv_fp8_e5m2", "f8e8m0": "__nv_fp8_e8m0"},
}

# NVRTC has no <type_traits>, and CCCL's would take longer to read than a small function takes to compile.
SUPPORT = """\
namespace ruda_entry {
template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;
template <class T> struct Plain { using type = T; };
template <class T> struct Plain<const T> : Plain<T> {};
template <class T> struct Plain<volatile T> : Plain<T> {};
template <class T> struct Plain<const volatile T> : Plain<T> {};
template <> struct Plain<char> { using type = signed char; };
template <> struct Plain<long> { using type = long long; };
template <> struct Plain<unsigned long> { using type = unsigned long long; };
template <class T> using plain = typename Plain<T>::type;

template <class Theirs, class Ours> constexpr bool fits = same<plain<Theirs>, Ours>;
template <template <class> class Complex> constexpr bool fits<Complex<float>, float2> = sizeof(Complex<float>) == 8;
template <template <class> class Complex> constexpr bool fits<Complex<double>, double2> = sizeof(Complex<double>) == 16;
template <class Theirs, class Ours> constexpr bool fits<const Theirs &, Ours> = fits<Theirs, Ours>;
template <class Theirs, class Ours> constexpr bool fits<Theirs *, Ours *> =
    same<plain<Theirs>, void> || fits<plain<Theirs>, Ours>;
template <class Theirs, class Ours> constexpr bool fits<Theirs *, const Ours *> =
    same<const Theirs, Theirs> && fits<Theirs *, Ours *>;

struct Absent {};
template <int n, class... T> struct Nth { using type = Absent; };
template <class T, class... Rest> struct Nth<0, T, Rest...> { using type = T; };
template <int n, class T, class... Rest> struct Nth<n, T, Rest...> : Nth<n - 1, Rest...> {};
template <class R, class... P> struct Function {
  static constexpr int count = sizeof...(P);
  using pointer = R (*)(P...);
  using result = R;
  template <int n> using parameter = typename Nth<n, P...>::type;
};
// The overload with the declared types, or else the only one.
template <class... Ours> struct Find {
  template <class R> static __device__ Function<R, Ours...> in(R (*)(Ours...), int);
  template <class R, class... P> static __device__ Function<R, P...> in(R (*)(P...), long);
};

template <class T> struct Held { using type = T; };
template <class T> struct Held<const T &> { using type = T; };
template <class T> struct Pair { T real, imag; };
template <class To, class From> __device__ __forceinline__ typename Held<To>::type bits(From from) {
  typename Held<To>::type to{};
  memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
  return to;
}
}"""


def unit(functions: Sequence[Extern], from_ptx: bool = False) -> str:
    """The entries of functions that have one source, after that source if it is text."""
    source = functions[0].source
    used = dict.fromkeys(dtype for function in functions for dtype in _dtypes(function) if dtype.is_narrow_float)
    if isinstance(source, str):
        opening = [
            f'#line 1 "{file_of(functions[0])}"',
            source,
            "",
            *(f"struct {_TYPES[dtype.name]};" for dtype in used),
        ]
    else:
        opening = [f"struct {_TYPES[dtype.name]} {{ {_TYPES[dtype.unsigned.name]} bits; }};" for dtype in used]
        opening += map(_prototype, functions)
    lines = [line for function in functions for line in _entry(function, from_ptx)]
    # The optimiser cannot see a kernel in PTX, and keeps all of a library unless it sees some kernel.
    lines += [f'extern "C" __global__ void {functions[0].entry}_anchor() {{}}'] * from_ptx
    # The source may define macros such as T, so the templates come first.
    return "\n".join([f'#line 1 "{DECLARATION}"', SUPPORT, *opening, f'#line 1 "{DECLARATION}"', *lines, ""])


def file_of(function: Extern) -> str:
    """What messages call its source."""
    return f"{re.findall(_WORD, function.name.partition('<')[0])[-1]}.cu"


def probe(name: str) -> str:
    """A kernel that takes a function's address, so that the linker keeps the function as it is."""
    kernel = f'extern "C" __global__ void ruda_probe(void (**to)()) {{ *to = {name}; }}'
    return f'extern "C" __device__ void {name}();\n{kernel}'


def _dtypes(function: Extern) -> list[DType]:
    return [*(parameter.dtype for parameter in function.parameters), *filter(None, [function.result])]


def _type(parameter: Parameter) -> str:
    return "const " * parameter.read_only + _TYPES[parameter.dtype.name] + " *" * parameter.is_array


def _prototype(function: Extern) -> str:
    result = _TYPES[function.result.name] if function.result else "void"
    return f'extern "C" __device__ {result} {function.name}({", ".join(map(_type, function.parameters))});'


def _entry(function: Extern, from_ptx: bool) -> Iterator[str]:
    name, result, ours = function.name, function.result, list(map(_type, function.parameters))
    found, fits, bits = f"{function.entry}_type", "ruda_entry::fits", "ruda_entry::bits"
    gives = _TYPES[result.name] if result else "void"
    yield f"using {found} = decltype(ruda_entry::Find<{', '.join(ours)}>::in(&{name}, 0));"
    yield f'static_assert({found}::count == {len(ours)}, "its number of parameters is not {len(ours)}");'
    parameters, arguments = ["void *ruda_result"] * bool(result and result.is_complex), []
    for place, (parameter, type_) in enumerate(zip(function.parameters, ours, strict=True)):
        theirs, word, given = f"{found}::parameter<{place}>", _TYPES[carrier(parameter.dtype).name], f"ruda_{place}"
        yield f'static_assert({fits}<{theirs}, {type_}>, "its parameter {place + 1} is not of the type {type_}");'
        if parameter.is_array:
            parameters.append(f"void *{given}")
            arguments.append(f"({theirs}){given}")
        elif parameter.dtype.is_complex:
            parameters += [f"{word} {given}_real", f"{word} {given}_imag"]
            arguments.append(f"{bits}<{theirs}>(ruda_entry::Pair<{word}>{{{given}_real, {given}_imag}})")
        else:
            parameters.append(f"{word} {given}")
            arguments.append(f"{bits}<{theirs}>({given})")
    yield f'static_assert({fits}<{found}::result, {gives}>, "its result is not of the type {gives}");'
    call, returned = f"(({found}::pointer)&{name})({', '.join(arguments)})", "void"
    if result and result.is_complex:
        pair = f"ruda_entry::Pair<{_TYPES[result.part.name]}>"
        call = f"*({pair} *)ruda_result = {bits}<{pair}>({call})"
    elif result:
        call = f"return {bits}<{(returned := _TYPES[carrier(result).name])}>({call})"
    kept = "__attribute__((used)) " * from_ptx
    yield f'extern "C" {kept}__device__ {returned} {function.entry}({", ".join(parameters)}) {{\n  {call};\n}}'
