import abc
import argparse
import dataclasses
import enum
import errno
import functools
import os
import subprocess
import sys
import types
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

import ruda
from ruda.driver import cache, commands, compiler, disk


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.setenv("RUDA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("RUDA_DEVICE", "cpu")
    return tmp_path / "cache"


@pytest.fixture
def compiles(monkeypatch):
    """The steps that the compiler has been asked for."""
    asked = []
    for name in "prove", "prove_launch", "lower":
        step = functools.partial(
            lambda name, real, *args: asked.append(name) or real(*args), name, getattr(compiler, name)
        )
        monkeypatch.setattr(compiler, name, step)
    return asked


def frozen(values):
    (table := np.array(values)).flags.writeable = False
    return table


def named_tuple(k):
    class Pair(NamedTuple):
        first: int = k

    return Pair


def dataclass_of(k):
    @dataclasses.dataclass(frozen=True)
    class Box:
        value: int = dataclasses.field(default_factory=lambda: k)

        def __neg__(self):
            return k

        @property
        def shown(self):
            return self.value

    return Box


def subclass(k):
    class Base:
        def get(self):
            return k

    class Derived(Base):
        def get(self):
            return super().get()

    return Derived()


def module(k):
    (made := types.ModuleType("settings")).inner = types.SimpleNamespace(k=k)
    return made


def with_global(k):
    return types.FunctionType(read_global.__code__, {"__name__": "elsewhere", "GLOBAL": k})


def read_global():
    return GLOBAL  # noqa: F821


CAPTURED = {
    "number": (lambda k: k, lambda c: c),
    "sign of zero": (lambda k: 0.0 if k == 3 else -0.0, lambda c: 4 - np.copysign(1, c)),
    "NumPy scalar": (np.int8, lambda c: c),
    "string": (lambda k: "x" * k, lambda c: len(c)),
    "table": (lambda k: frozen([0, k]), lambda c: c[ruda.position() + 1]),
    "dtype": (lambda k: np.dtype("i4" if k == 3 else "i8"), lambda c: 2 * c.itemsize // 4 + 1),
    "closure": (lambda k: lambda: k, lambda c: c()),
    "default": (lambda k: lambda v=k: v, lambda c: c()),
    "code": (lambda k: (lambda: 3) if k == 3 else (lambda: 5), lambda c: c()),
    "global of a helper": (with_global, lambda c: c()),
    "library function": (lambda k: min if k == 3 else max, lambda c: c(3, 5)),
    "ufunc": (lambda k: np.minimum if k == 3 else np.maximum, lambda c: c(3, 5)),
    "partial": (lambda k: functools.partial(max, k), lambda c: c(0)),
    "named partial": (lambda k: functools.update_wrapper(functools.partial(max, k), max), lambda c: c(0)),
    "attribute through the prelude": (module, lambda c: sum(map(getattr, (c.inner,), ("k",)))),
    "enum look-up": (lambda k: enum.Enum("Mode", {"A": k, "B": 1}), lambda c: c.A.value if c(1) == c.B else 0),
    "class test": (named_tuple, lambda c: c().first if isinstance(c(), c) and f"{c(1)}" else 0),
    "kernel": (lambda k: ruda.kernel(lambda: k), lambda c: c()),
    "module": (module, lambda c: c.inner.k),
    "options": (lambda k: argparse.Namespace(k=k, rest=["a"]), lambda c: c.k),
    "enum": (lambda k: enum.Enum("Mode", {"A": k}), lambda c: c.A.value),
    "NamedTuple default": (named_tuple, lambda c: c().first),
    "field factory": (dataclass_of, lambda c: c().shown),
    "operator": (dataclass_of, lambda c: -c(0)),
    "base class": (subclass, lambda c: c.get()),
}
"""How to make a value that stands for 3 or 5, and how a kernel gets that back."""


@pytest.mark.parametrize("route", ["closure", "argument"])
@pytest.mark.parametrize("kind", CAPTURED)
def test_an_entry_serves_equal_surroundings_and_no_others(kind, route, compiles):
    make, use = CAPTURED[kind]

    def answer(k):
        captured, out = make(k), np.zeros(1)
        compiles.clear()
        if route == "closure":
            ruda.kernel(lambda out: ruda.atomic.store(out, 0, use(captured))).over(1)(out)
        else:
            ruda.kernel(lambda out, get: ruda.atomic.store(out, 0, get())).over(1)(out, lambda: use(captured))
        return out[0], bool(compiles)

    assert [answer(k) for k in (3, 5, 3, 5)] == [(3, True), (5, True), (3, False), (5, False)]


LEVEL = 3


@functools.cache
def times_level(n):
    return n * LEVEL


class Lenient(enum.Enum):
    LOW, HIGH = 3, 5

    @classmethod
    def _missing_(cls, value):
        return cls(LEVEL)


class Shown:
    def __repr__(self):
        return "x" * LEVEL


class Member:
    pass


SHOWN, MEMBER, THIS, TEMPLATE = Shown(), Member(), sys.modules[__name__], "{0.LEVEL}"
HIDDEN = {
    "cached helper": lambda base: times_level(1),
    "cached helper through the prelude": lambda base: sum(map(times_level, (1, 0))),
    "enum hook": lambda base: Lenient(7).value,
    "repr": lambda base: len(f"{SHOWN}"),
    "field of a template": lambda base: int(TEMPLATE.format(THIS)),
    "registered class": lambda base: 5 if isinstance(MEMBER, base) else 3,
}
"""Ways to reach LEVEL through code that Python runs, and Ruda does not read."""


@pytest.mark.parametrize("is_same_kernel", [False, True])
@pytest.mark.parametrize("way", HIDDEN)
def test_what_python_computes_for_a_kernel_is_never_stale(way, is_same_kernel, monkeypatch):
    def store(out):
        out[0] = get(base)

    get, base, out, first = HIDDEN[way], abc.ABCMeta("Base", (), {}), np.zeros(1), ruda.kernel(store)
    for level in 3, 5:
        monkeypatch.setattr(THIS, "LEVEL", level)
        times_level.cache_clear()
        if level == 5:
            base.register(Member)
        (first if is_same_kernel else ruda.kernel(store)).over(1)(out)
        assert out[0] == level


OFFSET = 0


def shift(x, out, stride):
    out[stride * ruda.position()] = x[ruda.position()] + OFFSET


def test_a_kernel_from_disk_is_still_checked_watched_and_completed(compiles, monkeypatch):
    x, out = np.arange(4), np.zeros(4, int)
    ruda.kernel(shift).over(4)(x, out, 1)
    compiles.clear()
    (kernel := ruda.kernel(shift)).over(3)(x, out, 1)
    assert not compiles
    with pytest.raises(ruda.RaceError):
        kernel.over(4)(x, out, 0)
    for fresh in kernel, ruda.kernel(shift):
        compiles.clear()
        with pytest.raises(ruda.BoundsError, match=r"test_cache\.py:\d+ +out\[stride"):
            fresh.over(5)(x, out, 1)
    assert not compiles
    monkeypatch.setitem(globals(), "OFFSET", 10)
    kernel.over(4)(x, out, 1)
    assert out.tolist() == [10, 11, 12, 13]


def test_completing_an_entry_uses_the_closure_of_the_launch_in_hand():
    def apply(out, f):
        out[ruda.position()] = f()

    def constant(value):
        return lambda: value

    ruda.kernel(apply).over(2)(out := np.zeros(2), constant(1))
    (kernel := ruda.kernel(apply)).over(2)(out, first := constant(1))
    first.__closure__[0].cell_contents = 9
    with pytest.raises(ruda.BoundsError):
        kernel.over(3)(out, constant(1))
    assert out.tolist() == [1, 1]


def launch():
    ruda.kernel(shift).over(4)(np.arange(4), out := np.zeros(4, int), 1)
    assert out.tolist() == [0, 1, 2, 3]


def test_another_version_of_ruda_shares_nothing(compiles, monkeypatch):
    launch()
    monkeypatch.setattr(cache, "installation", lambda: "another")
    launch()
    assert compiles.count("lower") == 2


@pytest.mark.parametrize("suffix", ["index", "proved", "code"])
@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-1], lambda data: data[:-9] + b"?" + data[-8:]]
)
def test_a_damaged_file_is_a_miss_and_heals(folder, compiles, suffix, damage):
    launch()
    (file,) = folder.glob(f"cpu/*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    for is_compiled in True, False:
        compiles.clear()
        launch()
        assert bool(compiles) == is_compiled


def test_a_full_or_unusable_disk_changes_no_result(folder, monkeypatch):
    def fill_up(path, data):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        launch()
    assert not list(disk.files(folder))
    (folder / "file").touch()
    monkeypatch.setenv("RUDA_CACHE_DIR", str(folder / "file" / "cache"))
    launch()


def test_the_size_is_bounded_and_what_is_used_stays(folder, monkeypatch):
    monkeypatch.setattr(disk, "MOST_BYTES", most := 64 << 12)
    paths = [folder / f"space-{number % 3}" / f"{number:040x}.code" for number in range(200)]
    for age, path in enumerate(paths):
        disk.write(path, bytes(5000))
        os.utime(path, (age, age))
        assert disk.read(paths[0]) and sum(file.size for file in disk.files(folder)) <= most
    assert paths[-20].exists() and not paths[1].exists()


def test_the_command_shows_and_clears_only_what_is_rudas(folder, capsys):
    launch()
    ruda.autotune(n=[1, 2])(lambda n: None)()
    (mine := folder / "cpu" / "notes.code").write_text("mine")
    (folder / "cpu" / f"{'0' * 40}.code.{'0' * 16}.part").write_text("left by a process that was killed")
    assert commands.main(["cache"]) == 0
    assert [line.split()[:3] for line in capsys.readouterr().out.splitlines()[1:]] == [
        ["cpu", "1", "kernel"],
        ["tuning", "1", "result"],
    ]
    commands.main(["cache", "clear", "--keep-tuning"])
    assert {path.parent.name for path in folder.glob("*/*")} == {"cpu", "tuning"}
    commands.main(["cache", "clear"])
    assert [path for path in folder.rglob("*") if path.is_file()] == [mine]


SCRIPT = """\
import sys, numpy as np, ruda
@ruda.kernel
def fill(out, n):
    out[ruda.position()] = int("a" in {"a", "b", "c"}) + K
    assert n < LIMIT
K = int(sys.argv[1])
fill.over(1)(out := np.zeros(1, np.int32), 5)
out += ruda.f32 not in ruda.ComputeClient().capabilities.atomics["add"]
print(out[0], *{"xdsl", "z3"} & set(sys.modules))
"""


def test_new_processes_share_it_and_import_no_compiler(tmp_path):
    def start(k, *flags):
        return subprocess.Popen([sys.executable, *flags, script, str(k)], stdout=-1, stderr=-2, text=True)

    (script := tmp_path / "job.py").write_text(SCRIPT.replace("LIMIT", "9"))
    crowd = [start(k, "-O") for k in (1, 2, 1, 2)]
    assert [process.communicate()[0].split()[0] for process in crowd] == ["2", "3"] * 2
    assert [start(k, "-O").communicate()[0] for k in (1, 2)] == ["2\n", "3\n"]
    script.write_text(SCRIPT.replace("LIMIT", "4"))
    assert "breaks the kernel's contract" in start(1, "-O").communicate()[0]
