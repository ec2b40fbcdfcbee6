"""The passes and the launcher give their advice in Python. This puts it in Rust."""

import re

from ...core.errors import Error

_IN_RUST = {
    r"use ruda\.atomic\.store or another atomic, or put it under `with ruda\.unsafe\(\):`": (
        "make it a slice of atomics, such as &[AtomicU32], and use Relaxed loads and stores. A float goes as its bits"
    ),
    r"an atomic such as ruda\.atomic\.add or ruda\.atomic\.store": "atomics, such as &[AtomicU32]",
    r"\bruda\.(?=barrier\()": "",
    r"\bruda\.warp\.": "warp::",
    r"\bthrough ruda\.shared\b": "through a Shared array",
    r"\bcast to ruda\.f32\b": "cast with `as f32`",
    r", or the very same view for both\.": ". In Rust, what one parameter writes no other may reach.",
}


def respell(error: Error) -> None:
    for python, rust in _IN_RUST.items():
        error._problem, error._remedy = (re.sub(python, rust, text) for text in (error._problem, error._remedy))
