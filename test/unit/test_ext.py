"""`ruda.ext` within one process. `test_plugins.py` has entry points, the disk cache and the example."""

import copy
import ctypes
import gc
import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from xdsl.dialects.test import Test
from xdsl.passes import ModulePass

import ruda
from ruda import ext, tile
from ruda.driver import kernel, opt, table, variants
from ruda.driver.plugins import registration, stamps, supervision
from ruda.runtime import devices

EXAMPLE = Path(__file__).parents[2] / "examples" / "plugin"


@pytest.fixture(autouse=True)
def as_installed(monkeypatch):
    """Nothing public takes a row out again."""
    monkeypatch.setenv("RUDA_DEVICE", "cpu")
    registers = table.PASSES, table.ROUTES, table.DIALECTS, devices.KINDS
    tables = *registers, *(one.owners for one in registers), table.FOLLOWERS, registration.SOURCES, stamps.STAMPS
    saved, opened = [copy.copy(dict(one)) for one in tables], set(devices._OPEN)
    yield
    for key in devices._OPEN.keys() - opened:
        if key[0] in devices.KINDS.owners:
            del devices._OPEN[key]
    for one, rows in zip(tables, saved, strict=True):
        one.clear()
        one.update(rows)
    devices._DEFAULTS.clear()
    kernel.forget_compiles()
    variants.target_named.cache_clear()
    supervision.context.cache_clear()


def pass_of(name, run):
    @dataclass(frozen=True)
    class Made(ModulePass):
        target: object

        def apply(self, ctx, op):
            run(op, self.target)

    Made.name = name
    return Made


def ops(module, name):
    return [op for op in module.walk() if op.name == name]


def doubling(module, target):
    for store in ops(module, "kir.store"):
        (value,) = ext.details(store)["values"]
        store.operands[2] = ext.build(f"%twice = kir.add %x, %x : {value.type}", store, x=value)[0]


@ruda.kernel
def count(out):
    out[ruda.ABSOLUTE_POS] = ruda.ABSOLUTE_POS


def counted():
    count.over(4)(out := np.zeros(4, np.int32))
    return out.tolist()


# Passes


@pytest.mark.parametrize("device", ["cpu", "sim"])
@pytest.mark.parametrize("after", ["simplify", "elide-checks", "prove-races", "assume"])
def test_a_pass_runs_once_even_in_kernels_that_had_compiled(device, after, monkeypatch):
    monkeypatch.setenv("RUDA_DEVICE", device)
    assert [counted() for _ in range(3)] == [[0, 1, 2, 3]] * 3
    ext.register_pass(pass_of("double", doubling), after=after)
    assert [counted() for _ in range(3)] == [[0, 2, 4, 6]] * 3


def test_a_pass_runs_on_every_route_that_has_its_anchor_and_no_other():
    seen = []
    ext.register_pass(pass_of("watch", lambda module, target: seen.append(target.name)), after="expand-warps")
    targets = [name for name in table.code_targets() if name != "ptx"]
    for name in targets:
        count.over(4).compile(np.zeros(4, np.int32), target=name)
    assert seen == [name for name in targets if "expand-warps" in table.ROUTES[name].passes]
    assert "cuda" in seen and "cpu" not in seen


def test_followers_run_in_the_order_of_their_registration():
    order = []
    for name, after in {"a": "simplify", "b": "simplify", "c": "a", "d": "fold-tiles", "idle": None}.items():
        ext.register_pass(pass_of(name, lambda *_, name=name: order.append(name)), after)
    counted()
    assert order == ["a", "c", "b", "d"]


def test_registering_again():
    double = pass_of("double", doubling)
    for _ in range(2):
        ext.register_pass(double, after="simplify")
    assert counted() == [0, 2, 4, 6]
    ext.register_pass(double, after="assume")
    assert counted() == [0, 4, 8, 12]
    # As a notebook's cell does when it is run again.
    ext.register_pass(pass_of("double", lambda *_: None), after="assume")
    assert counted() == [0, 1, 2, 3] and table.FOLLOWERS == {"simplify": [], "assume": ["double"]}


def test_the_prover_judges_a_pass_that_runs_before_it():
    def collide(module, target):
        for store in ops(module, "kir.store"):
            store.operands[1] = ext.build("%zero = kir.const 0 : i64", store)[0]

    ext.register_pass(pass_of("collide", collide), after="simplify")
    with pytest.raises(ruda.RaceError, match=re.escape("out[ruda.ABSOLUTE_POS] = ruda.ABSOLUTE_POS")):
        counted()


def test_a_pass_may_write_another_tensor_only_before_the_proof():
    @ruda.kernel
    def copy_(x, out):
        out[ruda.ABSOLUTE_POS] = x[ruda.ABSOLUTE_POS]

    def clear(module, target):
        (load,) = ops(module, "kir.load")
        text = "%zero = kir.const 0 : i32\n kir.store %x[%i], %zero"
        ext.build(text, load.next_op, x=load.operands[0], i=load.operands[1])

    x, out = np.ones((2, 4), np.int32)
    ext.register_pass(pass_of("clear", clear), after="assume")
    with pytest.raises(ruda.CompileError, match=r"the pass clear .* write `x`, which it did not when it was proved"):
        copy_.over(4)(x, out)
    ext.register_pass(pass_of("clear", clear), after="simplify")
    copy_.over(4)(x, out)
    assert not x.any() and out.all()


def leave_an_op(module, target):
    ext.build('"test.op"() : () -> ()', ops(module, "kir.store")[0])


def test_an_op_from_outside_goes_from_one_outside_pass_to_the_next_and_no_further():
    def remove(module, target):
        (op,) = ops(module, "test.op")
        op.parent.erase_op(op)

    ext.register_dialect(Test)
    ext.register_pass(pass_of("leave", leave_an_op), after="simplify")
    with pytest.raises(ruda.CompileError, match=r"(?s)the pass leave .* left `test.op`.*out\[ruda.ABSOLUTE_POS\]"):
        counted()
    ext.register_pass(pass_of("remove", remove), after="leave")
    assert counted() == [0, 1, 2, 3]


def mistype(module, target):
    store = ops(module, "kir.store")[0]
    store.operands[2] = store.operands[1]


@pytest.mark.parametrize(
    ("run", "message"),
    [
        (lambda *_: 1 / 0, "raised ZeroDivisionError"),
        (mistype, "left an invalid `kir.store`"),
        (lambda module, _: module.body.block.erase_op(module.body.block.first_op), "changed the kernel's parameters"),
        (lambda module, _: ext.build("kir.nonsense", ops(module, "kir.store")[0]), "raised ValueError: cannot build"),
        (lambda module, _: ext.build("%y = kir.neg %x : f32", ops(module, "kir.store")[0]), "raised ValueError: .*x"),
    ],
)
def test_a_faulty_pass_is_named(run, message, monkeypatch):
    monkeypatch.delenv("RUDA_VERIFY", raising=False)
    ext.register_pass(pass_of("faulty", run), after="simplify")
    with pytest.raises(ruda.CompileError, match=rf"the pass faulty \(.*Made\) {message}") as raised:
        counted()
    assert "bug in Ruda" not in str(raised.value)


KERNEL = """
kir.kernel @k(%t: !kir.tensor<?xi32>) over(1) {
  %i = kir.index position 0 : i64
  %one = kir.const 21 : i32
  kir.store %t[%i], %one
}
"""
PLUGIN = """
from dataclasses import dataclass
from xdsl.passes import ModulePass
import ruda

@dataclass(frozen=True)
class Scale(ModulePass):
    name = "scale"
    by: int = 2

    def apply(self, ctx, op):
        for store in [one for one in op.walk() if one.name == "kir.store"]:
            number = ruda.ext.details(store.operands[2].owner)["value"] * self.by
            store.operands[2] = ruda.ext.build(f"%n = kir.const {number} : i32", store)[0]

ruda.ext.register_pass(Scale, after="simplify")
"""


@pytest.mark.parametrize(
    ("options", "shown"),
    [(["-p", "scale{by=3}"], "const 63"), (["-p", "simplify"], "const 21"), (["-t", "cuda"], "42")],
)
def test_ruda_opt_loads_a_file(options, shown, tmp_path, capsys):
    (tmp_path / "k.mlir").write_text(KERNEL)
    (tmp_path / "plugin.py").write_text(PLUGIN)
    assert opt.main([str(tmp_path / "k.mlir"), "--load", str(tmp_path / "plugin.py"), *options]) == 0
    assert shown in capsys.readouterr().out
    assert opt.main([str(tmp_path / "k.mlir"), "--load", "absent.py"]) == 1
    assert "there is no file absent.py" in capsys.readouterr().err


# Misuse


@dataclass(frozen=True)
class Needy(ModulePass):
    name = "needy"
    factor: int

    def apply(self, ctx, op):
        pass


class Idle(ext.Device):
    target = "cpu"

    def load(self, code, entry, block):
        return lambda grid, arguments: None


NOTHING = pass_of("nothing", lambda *_: None)

MISUSES = {
    "is not a subclass of xdsl.passes.ModulePass": lambda: ext.register_pass(print),
    r"Made\(target=None\) is not a subclass": lambda: ext.register_pass(NOTHING(None)),
    "that defines `apply`": lambda: ext.register_pass(ModulePass),
    'Write "name = package.module:attribute"': lambda: ext.register_pass("some.module:Pass"),
    "'a,b' cannot be the name of a pass": lambda: ext.register_pass(pass_of("a,b", print)),
    "already a pass called 'simplify', from Ruda itself": lambda: ext.register_pass(
        pass_of("simplify", print), "assume"
    ),
    "already a pass called 'nothing', from a:B": lambda: [ext.register_pass(p) for p in ("nothing = a:B", NOTHING)],
    "(?s)no pass called 'simplfy'.*simplify": lambda: ext.register_pass(NOTHING, after="simplfy"),
    "no pass called .'simplify'.": lambda: ext.register_pass(NOTHING, after=["simplify"]),
    "no launch runs remark-accesses": lambda: ext.register_pass(NOTHING, after="remark-accesses"),
    "would follow itself": lambda: [ext.register_pass(NOTHING, after) for after in (None, "nothing")],
    "the option factor of the pass needy has no default": lambda: ext.register_pass(Needy, after="simplify"),
    "is not an xdsl.ir.Dialect": lambda: ext.register_dialect(NOTHING),
    "already a dialect called 'kir'": lambda: ext.register_dialect("kir = a:B"),
    "a dialect cannot be called 'builtin'": lambda: ext.register_dialect("builtin = a:B"),
    "already a target called 'cuda'": lambda: ext.register_backend("cuda", print),
    "None is not a function": lambda: ext.register_backend("mine", None),
    "3 cannot be the name of a target": lambda: ext.register_backend(3, print),
    "passes is 'simplify'": lambda: ext.register_backend("mine", print, passes="simplify"),
    "no pass called 'fuse'": lambda: ext.register_backend("mine", print, passes=["fuse"]),
    "has no architecture": lambda: ext.register_backend("mine", print, archs=[]),
    "no operation called 'expo'": lambda: ext.register_backend("mine", print, native={"expo": [ruda.f32]}),
    "exp cannot be native for .*int32": lambda: ext.register_backend("mine", print, native={"exp": [ruda.i32]}),
    "exp cannot be native for .*float32": lambda: ext.register_backend("mine", print, native={"exp": ruda.f32}),
    "warp_size is 24": lambda: ext.register_backend("mine", print, warp_size=24),
    "already a device called 'cpu'": lambda: ext.register_device("cpu", Idle),
    "'a:1' cannot be the name of a device": lambda: ext.register_device("a:1", Idle),
    "is not a subclass of ruda.ext.Device": lambda: ext.register_device("mine", Idle(0)),
}


@pytest.mark.parametrize("message", MISUSES)
def test_misuse_is_an_error_and_changes_no_kernel(message):
    with pytest.raises(ruda.ConfigError, match=message):
        MISUSES[message]()
    assert not any(table.FOLLOWERS.values()) and not table.ROUTES.owners and not devices.KINDS.owners


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("absent.module:Pass", "ModuleNotFoundError"),
        ("math:sin", "is not a subclass"),
        ("ruda.passes.simplify:Simplify", "it is not called 'late'"),
    ],
)
def test_a_path_is_checked_when_it_is_first_needed(path, message):
    ext.register_pass(f"late = {path}", after="simplify")
    with pytest.raises(ruda.ConfigError, match=f"{path} failed to load: .*{message}"):
        counted()


def test_the_public_names():
    assert dir(ext) == sorted(ext.__all__) == sorted(name for name in ext.__all__ if hasattr(ext, name))
    manual = (EXAMPLE.parents[1] / "docs" / "extending.md").read_text()
    assert all(re.search(rf"`{name}\b", manual) for name in ext.__all__)


# Back ends


def test_a_back_end_gets_scalar_code_and_only_what_it_says_that_it_spells():
    @ruda.kernel
    def softmax(x, out):
        e = np.exp(x.load())
        out.store(e / e.sum())

    def emit(kernel, target):
        assert not [value for op in kernel.walk() for value in op.results if "vector" in str(value.type)]
        return f"{target.arch} {' '.join(op.name for op in kernel.walk())}".encode()

    ext.register_backend("plain", emit, archs=["old", "new"])
    ext.register_backend("rich", emit, native={"exp": [ruda.f32]}, warp_size=16)
    pieces = [ruda.partition(one, (512,)) for one in np.ones((2, 512), np.float32)]
    plain, rich = (softmax.compile(*pieces, target=name).code for name in ("plain", "rich"))
    assert plain.startswith(b"old") and b"kir.exp" not in plain and b"kir.warp" not in plain
    assert b"kir.exp" in rich and b"kir.warp" in rich
    assert softmax.compile(*pieces, target="plain", arch="new").code.startswith(b"new")
    with pytest.raises(ruda.ConfigError, match=r"(?s)no architecture 'newer'.*old, new"):
        softmax.compile(*pieces, target="plain", arch="newer")


def test_what_a_back_end_lacks_is_an_error_at_the_users_line():
    @ruda.kernel
    def total(out):
        out[ruda.thread_idx.x] = ruda.warp.sum(1)

    def refuse(kernel, target):
        raise ext.unsupported(ops(kernel, "kir.store")[0], "it cannot store", "Use another device.")

    ext.register_backend("mine", refuse)
    with pytest.raises(ruda.UnsupportedError, match=r"(?s)no warp operations.*ruda.warp.sum\(1\)"):
        total[1, 32].compile(np.zeros(32, np.int32), target="mine")
    with pytest.raises(ruda.UnsupportedError, match=r"(?s)it cannot store.*out\[ruda.ABSOLUTE_POS\].*another device"):
        count.over(4).compile(np.zeros(4, np.int32), target="mine")
    ext.register_backend("mute", lambda kernel, target: None)
    with pytest.raises(ruda.CompileError, match=r"the back end mute .* gave None"):
        count.over(4).compile(np.zeros(4, np.int32), target="mute")


def test_ruda_opt_prints_binary_code(tmp_path, capsys):
    ext.register_backend("mine", lambda kernel, target: ext.details(kernel)["entry"].encode())
    (tmp_path / "k.mlir").write_text(KERNEL)
    assert opt.main([str(tmp_path / "k.mlir"), "-t", "mine"]) == 0
    assert bytes.fromhex(capsys.readouterr().out) == b"ruda_k"


# Devices, with the example's back end


@pytest.fixture(params=["plainpy", "remote"])
def client(request, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLE)
    import ruda_plainpy.device

    class Remote(ruda_plainpy.device.PlainPython):
        """With memory of its own, outside which no kernel may be pointed."""

        blocks = {}  # noqa: RUF012

        def allocate(self, size):
            block = np.full(size + 16, 0xAB, np.uint8)
            self.blocks[address := block.ctypes.data + -block.ctypes.data % 16] = block, size
            return address

        def free(self, address):
            del self.blocks[address]

        def owns(self, address, size):
            return any(start <= address <= start + room - size for start, (_, room) in self.blocks.items())

        def write(self, address, data):
            assert self.owns(address, len(data))
            ctypes.memmove(address, bytes(data), len(data))

        def read(self, address, into):
            assert self.owns(address, len(into))
            into[:] = ctypes.string_at(address, len(into))

        def load(self, code, entry, block):
            def launch(grid, arguments, run=super().load(code, entry, block)):  # noqa: B008
                assert all(self.owns(address, 0) for address in arguments if type(address) is int)
                run(grid, arguments)

            return launch

    ruda_plainpy.register()
    ext.register_device("remote", Remote)
    monkeypatch.setenv("RUDA_DEVICE", request.param)
    yield ruda.ComputeClient()
    for name in [name for name in sys.modules if name.startswith("ruda_plainpy")]:
        del sys.modules[name]


@pytest.mark.parametrize("dtype", ["f32", "f64", "f16", "bf16", "i8", "u64", "c64"])
def test_a_device_runs_views_of_any_dtype(client, dtype):
    @ruda.kernel
    def saxpy(a, x, y):
        i = ruda.ABSOLUTE_POS
        y[i] = a * x[i] + y[i]

    dtype = getattr(ruda, dtype)
    x, y = (np.arange(37) % 7).astype(dtype), np.ones(37, dtype)
    saxpy.over(37)(dtype(3), x, y)
    np.testing.assert_array_equal(y, dtype(3) * x + dtype(1))
    saxpy.over(19)(2, client.array(x)[::-2], twos := client.full(19, 2, dtype))
    np.testing.assert_array_equal(twos.numpy(), dtype(2) * x[::-2] + dtype(2))


def test_a_device_runs_blocks(client):
    @ruda.kernel
    def histogram(x, bins):
        counts, t = ruda.shared(8, ruda.i32), ruda.thread_idx.x
        counts[t] = 0
        ruda.barrier()
        ruda.atomic.add(counts, min(max(ruda.i32(np.log2(x[ruda.global_idx.x])), 0), 7), 1)
        ruda.barrier()
        ruda.atomic.add(bins, t, counts[t])

    x = np.random.default_rng(0).uniform(0.1, 400, 40).astype(np.float32)
    histogram[5, 8](x, bins := np.zeros(8, np.int32))
    np.testing.assert_array_equal(bins, np.bincount(np.log2(x).astype(int).clip(0, 7), minlength=8))


def test_a_device_runs_tiles(client):
    @ruda.kernel
    def centred_product(a, b, c):
        product = tile.load(a, (c.origin[0], 0), (8, 8)) @ tile.load(b, (0, 0), (8, 8))
        c.store(product - product.max(axis=1, keepdims=True))

    a, b = (np.random.default_rng(0).integers(-4, 5, shape).astype(np.float32) for shape in ((13, 8), (8, 8)))
    centred_product(a, b, ruda.partition(c := np.zeros((13, 8), np.float32), (8, 8)))
    np.testing.assert_array_equal(c, a @ b - (a @ b).max(axis=1, keepdims=True))


def test_a_device_reports_prints_and_failures(client, capsys):
    @ruda.kernel
    def show(x, places):
        print("found", x[places[0]])

    x = client.array([1.5, 2.5])
    with pytest.raises(ruda.BoundsError, match="7"):
        show.over(1)(x, client.array([7]))
        client.sync()
    capsys.readouterr()
    with client.capture() as graph:
        show.over(1)(x, client.full(1, 1))
    graph.replay()
    client.sync()
    assert capsys.readouterr().out == "found 2.5\n"


def test_a_device_is_told_what_to_free_and_cannot_be_replaced_in_use(client):
    own = ruda.ComputeClient("remote")
    blocks, x = own._device.own.blocks, own.zeros(100)
    x[10:20] = own.array(np.arange(10.0))
    gc.collect()
    own.sync()
    assert len(blocks) == 1 and x.numpy().sum() == 45
    with pytest.raises(ruda.ConfigError, match="remote is in use"):
        ext.register_device("remote", Idle)
    with pytest.raises(ruda.DeviceError, match="no device number 1"):
        ruda.ComputeClient("remote:1")


def test_a_device_needs_a_plugins_back_end_and_all_or_none_of_the_methods_for_memory():
    ext.register_device("idle", Idle)
    with pytest.raises(ruda.DeviceError, match="runs the target 'cpu', which no plug-in has registered"):
        ruda.ComputeClient("idle")
    ext.register_device("half", type("Half", (Idle,), {"allocate": lambda self, size: 16}))
    with pytest.raises(ruda.DeviceError, match="half has no `free`"):
        ruda.ComputeClient("half")
