"""The README and docs/: their code runs, their links lead somewhere, and the reference is current."""

import collections
import importlib.util
import inspect
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import manual
import numpy as np
import pytest
import rust
from manual import ROOT
from toolchains import toolkit

import ruda

PAGES = ["README.md", *sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("docs/**/*.md"))]
INDEXES = sorted(str(page.relative_to(ROOT)) for page in ROOT.glob("examples/**/README.md"))


def need(what):
    """Skip, or in CI fail, without a module, a program, a device or a toolchain."""
    if toolchain := {"cargo": rust.require, "nvjitlink": toolkit.require_linker}.get(what):
        toolchain()
    elif what in ("vulkan", "wgpu"):
        try:
            ruda.ComputeClient(what)
        except ruda.DeviceError as error:
            rust.missing(str(error).splitlines()[0])
    elif not (shutil.which(what, path=manual.PATH) or importlib.util.find_spec(what)):
        rust.missing(f"{what} is not installed")


def run_page(page, folder, *count):
    left_out = ("RUDA_VERIFY", "RUDA_DEVICE")
    variables = {name: value for name, value in os.environ.items() if name not in left_out}
    variables["RUDA_CACHE_DIR"] = str(folder / "cache")
    command = [sys.executable, manual.__file__, page, *map(str, count)]
    return subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize("page", [page for page in PAGES if manual.blocks_of((ROOT / page).read_text())])
def test_a_pages_code_runs_and_says_what_the_page_shows(page, tmp_path):
    """It runs as far as the first block that needs what this machine lacks."""
    blocks, count = manual.blocks_of((ROOT / page).read_text()), 0
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    try:
        for block in blocks:
            for what in " ".join(block.marked("needs")).replace(",", " ").split():
                need(what)
            count += 1
    finally:
        done = run_page(ROOT / page, tmp_path, count)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "text, words",
    [
        ("```python\nprint(2)\n```\n```output\n3\n```", "but the output is\n2"),
        ("```python\npass\n```\n```output\nValueError: no\n```", "but the output is"),
        ("<!-- python\nx = 1\n-->\n```python\nx + y\n```", "page.md:4: Traceback"),
        ("```sh\nfalse\ntrue\n```", "exit status 1"),
        ("<!-- not run `true`: why -->\n```sh\ntrue\nfalse\n```", "exit status 1"),
        ("<!-- not run -->\n```sh\nfalse\n```", "REASON"),
        ("```\nanything\n```", "nothing runs this"),
        ("```rust save=a.rs\nfn f() {}\n```", "no later block uses a.rs"),
        ("<!-- part of Makefile -->\n```toml\nabsent\n```", "does not have this text"),
    ],
)
def test_a_wrong_page_fails(text, words, tmp_path):
    (tmp_path / "page.md").write_text(f"{text}\n")
    done = run_page("page.md", tmp_path)
    assert done.returncode and words in done.stderr


def test_no_block_or_mark_escapes_the_runner():
    left = {
        page: re.findall(r"(?m)^[ >]*(?:```|~~~|<!--).*", manual.prose_of((ROOT / page).read_text())) for page in PAGES
    }
    assert not any(left.values()), left


def anchors_of(page):
    """As GitHub makes them: one that repeats gets a number."""
    titles = re.findall(r"(?m)^#+ (.*)", manual.prose_of(page.read_text()))
    counts = collections.Counter(re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles)
    return {f"{name}-{repeat}" if repeat else name for name, count in counts.items() for repeat in range(count)}


def links_of(page):
    prose = re.sub(r"`[^`\n]*`", "code", manual.prose_of(page.read_text()))
    return ["".join(found) for found in re.findall(r'\]\(([^)\s]+)\)|\b(?:src|href)="([^"]+)"', prose)]


@pytest.mark.parametrize("page", PAGES + INDEXES)
def test_links_and_anchors_resolve(page):
    def resolves(link):
        name, _, anchor = link.partition("#")
        target = (ROOT / page).parent / (name or Path(page).name)
        return target.exists() and (not anchor or anchor in anchors_of(target))

    assert [link for link in links_of(ROOT / page) if "://" not in link and not resolves(link)] == []


def test_every_page_is_in_an_index():
    listed = links_of(ROOT / "README.md")
    listed += [f"docs/{link}" for link in links_of(ROOT / "docs/libraries.md")]
    assert set(PAGES[1:]) <= {link.partition("#")[0] for link in listed}


@pytest.fixture(scope="module")
def reference():
    return runpy.run_path(str(ROOT / "tools" / "write_reference.py"))


def test_every_public_name_has_a_docstring(reference):
    entries = [entry for sections in reference["PAGES"].values() for entry in reference["entries"](sections)]
    assert {"ruda.kernel", "ruda.warp.lane", "Tensor.shape", "Piece.origin", "fft.rfft"} <= {e.name for e in entries}
    assert [entry.name for entry in entries if not entry.doc] == []


@pytest.mark.parametrize("name", ["tile", "atomic", "warp", "ext"])
def test_each_module_of_the_reference_can_be_imported(name):
    assert importlib.import_module(f"ruda.{name}") is getattr(ruda, name)


def test_a_piece_is_described_with_the_members_that_kernels_find():
    from ruda.frontends.python.library import tiles

    described = {name for name in [*vars(ruda.Piece), *ruda.Piece.__annotations__] if not name.startswith("_")}
    assert described == {name for owner, name in tiles.MEMBERS if owner == "Piece"}


def test_a_kernel_takes_the_keywords_of_the_reference():
    from ruda.frontends.python import calls, library  # noqa: F401

    public = [getattr(module, name) for module in (ruda, ruda.tile, ruda.atomic, ruda.warp) for name in module.__all__]
    meanings = {
        one: calls.LIBRARY[name]
        for one in filter(inspect.isfunction, public)
        if (name := calls.qualified(one)) in calls.LIBRARY
    }
    assert len(meanings) > 40
    for function, meaning in meanings.items():
        assert list(meaning.signature.parameters)[1:] == list(inspect.signature(function).parameters), meaning.name

    @ruda.kernel
    def store(piece):
        piece.store(value=ruda.rsqrt(x=piece.load(fill=1)))
        piece.store(tile=piece.load() + 1)

    store(ruda.partition(x := np.full(3, 4.0), 2))
    assert (x == 1.5).all()


def test_the_reference_is_current(reference):
    for page in reference["PAGES"]:
        assert (ROOT / page).read_text() == reference["text_of"](page), "Run python tools/write_reference.py."
