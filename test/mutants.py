"""Spoils IR or LLVM text by a token, a line or a byte, for tools/fuzz_parsers.py."""

import functools
import re

TOKEN = re.compile(r'"(?:[^"\\\n]|\\.)*"|[%@^!#][\w.$]+|\d+(?:\.\d+)?(?:e[-+]?\d+)?|x(?=[\d?a-z]\w*[>,])|[\w.]+|\s+|.')
NUMBERS = [*map(str, (0, 1, 2, 3, 5, 7, 33, 1000, 2**16, 2**31, 2**32 + 1, 2**63, 10**30)), "-1", "0.5", "1.0e999"]
TYPES = ["i1", "i8", "ui8", "i16", "i32", "ui32", "i64", "ui64", "f16", "bf16", "f32", "f64", "f8E4M3FN", "f4E2M1FN"]
ODDITIES = [
    *("i7", "index", "none", "complex<f32>", "vector<4xf32>", "vector<2x2xi32>", "vector<[4]xi1>", "tensor<4xf32>"),
    *("!kir.tile<4xi32>", "!ptr.ptr", "!mir.slot<i32>", "(i32) -> i32", "dense<1>", "affine_map<(i) -> (i)>", "unit"),
    *('""', '"é\\00"', '"\\FF"', "^bb1", "^1", "%0#1", "%r:2", "#a", "loc(unknown)", 'loc("\\00":0:0)', "{}", "()"),
]
LLVM_WORDS = [
    "add sub mul udiv sdiv urem srem shl lshr ashr and or xor",
    "fadd fsub fmul fdiv frem",
    "eq ne ult ule ugt uge slt sle sgt sge",
    "oeq one olt ord uno ueq une",
    "zext sext trunc bitcast ptrtoint inttoptr fptosi fptoui sitofp uitofp fpext fptrunc",
    "i1 i8 i16 i24 i32 i33 i64 i128 i256 float double half bfloat fp128 ptr",
    "undef poison null zeroinitializer true false",
    "xchg nand max umin fmax uinc_wrap usub_sat",
]


@functools.cache
def sort_of(token):
    """Tokens of one sort can often stand for each other, which gets a mutant past the parser."""
    for place, words in enumerate([TYPES, *map(str.split, LLVM_WORDS)]):
        if token in words:
            return place
    return "number" if token[0].isdigit() else token[0] if not token[0].isalpha() else token.rpartition(".")[0]


def by_token(rng, text, words):
    tokens = TOKEN.findall(text)
    place = rng.choice([at for at, token in enumerate(tokens) if token.strip() and (len(token) > 1 or token.isalnum())])
    old = tokens[place]
    sort, how = sort_of(old), rng.random()
    near = tokens[max(place - 300, 0) : place + 1] if sort == "%" else [*tokens, *words]
    new = rng.choice(NUMBERS if sort == "number" else [token for token in near if sort_of(token) == sort])
    if how < 0.25 and sort != "%":
        return "".join(new if token == old else token for token in tokens)
    if how > 0.85:
        place = rng.randrange(len(tokens))
        new = rng.choice(["", f"{old} {tokens[place]}", f"{tokens[place]}, {old}", rng.choice(ODDITIES)])
    return "".join([*tokens[:place], new, *tokens[place + 1 :]])


def by_line(rng, text, words):
    lines = text.split("\n")
    line = lines[place := rng.randrange(len(lines))]
    if rng.random() < 0.7:
        del lines[place]
    if rng.random() < 0.7:
        lines.insert(rng.randrange(len(lines) + 1), line)
    return "\n".join(lines)


def spoiled(rng, data):
    place = rng.randrange(len(data) + 1)
    end = rng.choice([place, place + 1, place + rng.randrange(20), len(data)])
    return data[:place] + rng.choice([b"", rng.randbytes(1), bytes([rng.randrange(128)]), b"[" * 5000]) + data[end:]


def by_byte(rng, text, words):
    return spoiled(rng, text.encode()).decode(errors="replace")


def mutated(rng, text, words=(), ways=(by_token, by_token, by_token, by_line, by_byte)):
    for _ in range(rng.choice([1, 1, 1, 2, 3])):
        text = rng.choice(ways)(rng, text, words) if re.search(r"\w\w", text) else text
    return text
