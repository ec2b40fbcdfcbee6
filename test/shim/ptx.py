"""Turns inline PTX into C++, an instruction at a time as NVIDIA's manual defines it. Every register is a u64."""

import re

_STATEMENT = re.compile(r'\basm(?: volatile)?\("([^"]*)" :')
_OPERAND = re.compile(r'[ ,:]*"([=+]?)([hrlfd])"\(')
_END = re.compile(r'[ :]*(?:"memory")?\);')

_NARROW = {"f16": 16, "bf16": 16, "e4m3": 8, "e5m2": 8}
_APPROXIMATE = {"ex2": "exp2", "lg2": "log2", **{name: name for name in ("sin", "cos", "tanh", "sqrt")}}
_FLOAT = {
    **{name: f"f32(__builtin_{function}({{0}}))" for name, function in _APPROXIMATE.items()},
    **{"rcp": "1 / {0}", "rsqrt": "f32(1 / __builtin_sqrt({0}))", "fma": "fmaf({0}, {1}, {2})"},
    **{name: f"rounded({{0}} {sign} {{1}})" for name, sign in {"sub": "-", "mul": "*", "div": "/"}.items()},
    **{"min.NaN": "extreme({0}, {1}, false)", "max.NaN": "extreme({0}, {1}, true)"},
}
_COMBINE = {
    **{name: f"{{0}} {sign} {{1}}" for name, sign in {"add": "+", "and": "&", "or": "|", "xor": "^"}.items()},
    **{"min": "min({0}, {1})", "max": "max({0}, {1})", "exch": "{1}", "cas": "{0} == {1} ? {2} : {0}"},
}
_BITS = {
    **{name: f"u32({{0}}) {sign} u32({{1}})" for name, sign in {"add": "+", "sub": "-", "mul": "*"}.items()},
    **{"neg": "-u32({0})", "abs": "{0} < 0 ? -u32({0}) : u32({0})"},
    "and": _COMBINE["and"],
    "xor": _COMBINE["xor"],
    "prmt": " | ".join(
        f"u32(u8((u64({{1}}) << 32 | {{0}}) >> 8 * ({{2}} >> {4 * n} & 7))) << {8 * n}" for n in range(4)
    ),
    "shl": "{0} << {1}",
    "shr": "{0} >> {1}",
    "bfi": "({1} & ~((1u << {3}) - 1 << {2})) | ({0} & (1u << {3}) - 1) << {2}",
}
_COMPARE = {"eq": "{0} == {1}", "ne": "{0} != {1}", "nan": "{0} != {0} || {1} != {1}"}
_LANES = {"idx": "{0} & 31", "bfly": "lane ^ ({0} & 31)", "up": "lane - ({0} & 31)", "down": "lane + ({0} & 31)"}


def translate(source):
    """Each template becomes a function, which is defined first."""
    functions, pieces, position = {}, [], 0
    while found := _STATEMENT.search(source, position):
        pieces.append(source[position : found.start()])
        operands, position = [], found.end()
        while operand := _OPERAND.match(source, position):
            position = _closing(source, operand.end())
            operands.append((*operand.groups(), source[operand.end() : position - 1]))
        position = _END.match(source, position).end()
        name = functions.setdefault(found[1], f"asm_{len(functions)}")
        firsts = (f"ptx::in<'{r}'>({f'decltype({text})()' if use == '=' else text})" for use, r, text in operands)
        results = (f"{text} = shim::as<decltype({text})>(r[{n}]);" for n, (use, _, text) in enumerate(operands) if use)
        pieces.append(f"{{ u64 r[] = {{{', '.join(firsts)}}}; ptx::{name}(r); {' '.join(results)} }}")
    defined = [f"static void {name}(u64 *r) {{\n{_body(template)}\n}}" for template, name in functions.items()]
    return "\n".join(["namespace ptx {", *defined, "}", "".join([*pieces, source[position:]])])


def _closing(source, position):
    depth = 1
    while depth:
        depth += {"(": 1, ")": -1}.get(source[position], 0)
        position += 1
    return position


def _body(template):
    lines, statements = [], template.removeprefix("{ ").removesuffix(" }").split(";")[:-1]
    for statement in statements:
        label, guard, name, rest = re.fullmatch(r" ?(\w+: )?(?:@(\w+) )?(\S+) ?(.*)", statement).groups()
        if name == ".reg":
            lines += [f"u64 {_register(one)} = 0;" for one in re.findall(r" (\w+)", rest)]
        else:
            operands = [re.findall(r"[^][{}, ]+", one) for one in re.findall(r"\{.*?\}|[^, ]+", rest)]
            code = _instruction(*name.split("."), operands=[list(map(_register, one)) for one in operands])
            lines.append(f"{(label and f'r_{label}') or ''}{f'if (r_{guard}) ' if guard else ''}{{ {code}; }}")
    return "\n".join(lines)


def _register(text):
    if re.fullmatch(r"0[fx][0-9A-F]+|-?\d+|0\.0", text):
        return f"u64({text.replace('0f', '0x')})"
    return f"r[{text[1:]}]" if text[0] == "%" else f"r_{text}"


def _type(name):
    return "bool" if name == "pred" else {"b": "u", "s": "i"}.get(name[0], name[0]) + name[1:]


def _read(register, name):
    return f"decode({register}, {name})" if name in _NARROW else f"as<{_type(name)}>({register})"


def _word(value, name, saturate=False):
    return f"encode({value}, {name}, {int(saturate)})" if name in _NARROW else f"bits({_type(name)}({value}))"


def _instruction(name, *details, operands):
    (to, *_), *sources = operands
    if name == "bra":
        return f"goto {to}"
    if name in ("ld", "st", "atom"):
        return _access(name, details, operands)
    kind, registers = details[-1], [one[0] for one in sources]
    if name == "cvt":
        return f"{to} = {_convert(details, registers)}"
    if name == "mov":
        width = int(kind[1:]) // len(operands[0])
        return "; ".join(f"{part} = u{width}({registers[0]} >> {width * n})" for n, part in enumerate(operands[0]))
    if (half := kind.removesuffix("x2")) in _NARROW:
        shifts = range(0, 32 if kind != half else 16, 16)
        pairs = {shift: [_read(f"{register} >> {shift}", half) for register in registers] for shift in shifts}
        sign = {"add": "+", "sub": "-", "mul": "*"}[name]
        return f"{to} = " + " | ".join(f"{_word(f'{x} {sign} {y}', half)} << {at}" for at, (x, y) in pairs.items())
    values = [_read(register, kind) for register in registers]
    if name == "setp":
        both = f" && {registers[2]}" if details[1] == "and" else ""
        return f"{to} = ({_COMPARE[details[0]].format(*values)}){both}"
    if name == "selp":
        return f"{to} = {registers[2]} ? {registers[0]} : {registers[1]}"
    if "sync" in details:
        assert registers[-1] == "u64(-1)", "every lane takes part"
        return f"{to} = {_warp(name, details, registers, values)}"
    if kind != "f32":
        return f"{to} = {_word(_BITS[name].format(*values), kind)}"
    flush = "flushed({})" if "ftz" in details else "{}"
    result = flush.format(_FLOAT[name + ".NaN" * ("NaN" in details)].format(*map(flush.format, values)))
    return f"{to} = {_word(f'saturated({result})' if 'sat' in details else result, kind)}"


def _convert(details, registers):
    to, source = (name.removesuffix("x2") for name in details[-2:])
    if details[-2].endswith("x2"):
        # Of two operands the first goes high.
        halves = registers if len(registers) == 2 else [f"{registers[0]} >> {_NARROW[source]}", registers[0]]
        high, low = (_word(_read(half, source), to, "satfinite" in details) for half in halves)
        return f"{high} << {_NARROW[to]} | {low}"
    value = _read(registers[0], source)
    if details[0] != "rzi":
        return _word(value, to)
    bits, signed = int(to[1:]), to[0] == "s"
    nan = 1 << bits - 1 if bits == 64 or source == "f64" else 0
    return f"whole<{_type(to)}>({value}, {-signed << bits - 1}.0, 0x1p{bits - signed}, {nan}ull)"


def _warp(name, details, registers, values):
    kind = details[-1]
    if name == "shfl":
        # The third operand is the last lane that may be read, or for `up` the first.
        source, edge = f"i32({_LANES[details[1]].format(values[1])})", f"i32({values[2]})"
        return f"shuffle({values[0]}, {source}, {source} {'>=' if details[1] == 'up' else '<='} {edge})"
    if name == "vote":
        return f"ballot({registers[0]})" + {"ballot": "", "any": " != 0", "all": " == 0xFFFFFFFF"}[details[1]]
    if name == "match":
        return f"fold({values[0]}, 0u, [&](u32 sum, u64 x, u32 n) {{ return sum | u32(x == {values[0]}) << n; }})"
    assert name == "redux", name
    kind = "u32" if details[1] == "add" else kind
    step = _COMBINE[details[1]].format("sum", _read("x", kind))
    each = f"[]({_type(kind)} sum, u64 x, u32 n) {{ return n ? {step} : {_read('x', kind)}; }}"
    return _word(f"fold({registers[0]}, {_type(kind)}(), {each})", kind)


def _access(name, details, operands):
    kind, is_shared = details[-1], int("shared" in details)
    bits = _NARROW.get(kind) or int(kind[1:])
    data, (address,) = operands[1::-1] if name == "st" else operands[:2]
    place, word = f"at({address}, {is_shared}, {len(data) * bits // 8})", f"u{bits}"
    if name == "atom":
        values = [_read(one, kind) for one in ("old", *(given[0] for given in operands[2:]))]
        flush = "flushed({})" if kind == "f32" and not is_shared else "{}"
        step = next(_COMBINE[detail] for detail in details if detail in _COMBINE)
        new = _word(flush.format(step.format(*map(flush.format, values))), kind)
        return f"{data[0]} = update<{word}>({place}, [&]({word} old) {{ return {new}; }})"
    moves = [
        f"{one} = load<{word}>(p + {n * bits // 8})" if name == "ld" else f"store<{word}>(p + {n * bits // 8}, {one})"
        for n, one in enumerate(data)
    ]
    is_atomic = not {"relaxed", "acquire", "release"}.isdisjoint(details)
    return "; ".join([*["pause()"] * is_atomic, f"char *p = {place}", *moves])
