"""Rust kernels, with the results that a native build of them gives.

`tools/prebuild_rust.py` puts their LLVM text and those results in `build/rust`, for a machine that has no rustc.
"""

import contextlib
import functools
import os
import pickle
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
import portable
import pytest

import ruda
from ruda.driver.rust import cargo, crates, toolchain

from . import cases, native

PREBUILT = Path(__file__).parents[2] / "build" / "rust" / "conformance.pickle"
OTHER_CARGO = "RUDA_OTHER_CARGO"
"""The variable that names the cargo of a second version of Rust."""

_MANIFEST = cases.CRATE / "Cargo.toml"


def missing(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@functools.cache
def why_absent():
    try:
        toolchain.examine()
    except ruda.ConfigError as error:
        return " ".join(str(error).splitlines())
    return None


def require():
    if reason := why_absent():
        missing(reason)


def build():
    """The crates' texts, the arguments, and the native results."""
    crate = crates.of_texts(_MANIFEST, texts := cargo.build(_MANIFEST))
    with tempfile.TemporaryDirectory() as folder:
        return texts, *native.results([getattr(crate, name)._rust[1] for name in dir(crate)], Path(folder))


@functools.cache
def built():
    if why_absent() and PREBUILT.exists():
        texts, *results = pickle.loads(PREBUILT.read_bytes())
    else:
        require()
        texts, *results = build()
    return crates.of_texts(_MANIFEST, texts), *results


@contextlib.contextmanager
def other_cargo():
    if not (other := os.environ.get(OTHER_CARGO)):
        missing(f"{OTHER_CARGO} names no second cargo")
    require()
    version = toolchain.examine()["version"]
    with patch.dict(os.environ, CARGO=other, RUSTC=""):
        assert toolchain.examine()["version"] != version
        yield


@functools.cache
def built_by_the_other():
    with other_cargo():
        return ruda.load_rust(cases.CRATE)


def launch_of(crate, name):
    """The launch, and fresh arguments for it."""
    case, (_, before, _) = cases.CASES[name], built()
    return getattr(crate, name)[case.count, case.dim], {key: value.copy() for key, value in before[name].items()}


def check(crate, name):
    launch, arguments = launch_of(crate, name)
    launch(**arguments)
    for key, expected in built()[2][name].items():
        if cases.CASES[name].meets_nan and not portable.keeps_nan():
            expected = np.where(np.isnan(arguments["x"][: len(expected)].view(np.float32)), arguments[key], expected)
        if tolerance := cases.CASES[name].tolerance:
            np.testing.assert_allclose(arguments[key], expected, rtol=tolerance, atol=tolerance, err_msg=key)
        else:
            np.testing.assert_array_equal(arguments[key], expected, err_msg=key)
