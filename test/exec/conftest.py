"""Runs every test here on each device, by making it the default one. `-k cpu` or `-k cuda-ptx` picks one.

The tests in `test_tile*.py` also run on emulated GPUs, and a sample of them all through upstream MLIR's tools.
Other samples run as HIP and as CUDA C++ on the shim. `cpu`, `sim` and real GPUs run everything.
"""

import os
import re
import shutil

import emulator
import portable
import pytest
import sampling
import shim
import upstream
from real_devices import REAL, why_absent
from sampling import Share, is_of_tiles
from toolchains import khronos, rocm_tools, toolkit

import ruda
from ruda.backends.nvidia.architectures import ARCHITECTURES
from ruda.dialects import tile
from ruda.driver import compiler
from ruda.driver.arguments import placement
from ruda.runtime import devices
from ruda.runtime.sim import unproved

DEVICES = REAL | {"mlir": {"RUDA_DEVICE": "upstream"}}
LESSER = {f"vulkan-{name}": {"RUDA_DEVICE": f"vulkan_{name}"} for name in portable.WITHOUT}
LESSER |= {"wgpu-words": {"RUDA_DEVICE": "wgpu_words"}}
EMULATED = {f"emulated-{emulator.ARCHITECTURES[sm]}": {"RUDA_DEVICE": f"emulator:{sm}"} for sm in (75, 80, 90)}
PLAIN = {f"emulated-plain{lanes}": {"RUDA_DEVICE": f"emulator:{lanes}"} for lanes in emulator.PLAIN}
EMULATED |= PLAIN
SHIMS = {f"shim-{arch}": {"RUDA_DEVICE": f"shim:{number}"} for number, (_, arch, _) in shim.TARGETS.items()}
DEVICES |= LESSER | EMULATED | SHIMS

SHARES = {
    "mlir": Share(0, 32, 32, 48, 48),
    "emulated-sm_90a": Share(0, tiles=3, products=3, each_function="tiles", types_by_file="tiles"),
    "emulated-sm_80": Share(1, tiles=6, products=6, types_by_file="tiles"),
    "emulated-sm_75": Share(3, tiles=12, products=32),
    # Real devices run these schedules too, but only the emulator finds their races.
    **{name: Share(turn, tiles=16, products=32) for turn, name in enumerate(PLAIN)},
    **{name: Share(turn, 32, 32, 96, 128) for turn, name in enumerate(LESSER)},
    **{name: Share(turn, 12, 8, 32, 48) for turn, name in enumerate(SHIMS)},
}
SOFTWARE_SHARES = {name: Share(turn, 6, 2, 16, 32, "threads", "threads") for turn, name in enumerate(portable.KINDS)}
"""For lavapipe, which makes a branch for each lane of each access, so that a tile program takes seconds to compile."""
NOT_IN_SOFTWARE = re.compile(r"test_hints\[|test_(each_order_of_operands|the_other_dtypes)\[vulkan-(u?int|float)8")
"""It takes up to a minute over each of these."""
ASSEMBLED_SHARES = {
    ("ptx", "sm_90"): Share(0, 2, 2, 2, types_by_file="threads"),
    ("cuda", "sm_90"): Share(1, 2, 2, 2, types_by_file="threads"),
    ("ptx", "sm_90a"): Share(0, 5, 5, 5, 5),
    ("cuda", "sm_90a"): Share(1, 5, 5, 5, 5, types_by_file="tiles"),
    ("ptx", "sm_75"): Share(2, 20, 20, 20, 20),
    ("cuda", "sm_80"): Share(3, 20, 20, 20, 20),
    ("cuda", "sm_100a"): Share(4, 20, 20, 20, 20),
    ("ptx", "sm_120"): Share(7, 20, 20, 20, 20, types_by_file="tiles"),
    ("mlir", None): Share(1, 16, 16, 32, 32),
}
"""The compilers and architectures for which `--assemble` repeats what `cpu` compiles. Only sm_90 is for threads."""

NOT_THROUGH_MLIR = (
    *("48_kib", "printed_at_exit", "notebook", "jax", "test_sim_"),
    *("test_autotune", "test_ordering", "test_assignment", "repeated_launch", "several_threads"),
)
"""They need more shared memory, a device that another process can open, or many launches, or else name their device."""
NOT_ON_THE_SHIM = ("printed_at_exit", "notebook", "jax", "test_sim_")

SOURCES = {}
"""What each `Proved` came from, by its id. A later test may lower another variant of it."""
SAMPLES = {}
"""The ids of the tests in each share."""


def device_of(test):
    """The hook below is also given the tests of other folders, whose devices are their own affair."""
    return test.callspec.params["device"] if test.path.parent.name == "exec" else None


def suits(test, name):
    if name in SHIMS:
        # NVIDIA's tiles are left to the emulator.
        if any(word in test.nodeid for word in NOT_ON_THE_SHIM) or (is_of_tiles(test) and name == "shim-sm_90"):
            return False
        return test.path.stem != "test_extern" or name == "shim-sm_90" or "other_devices" in test.name
    if name in PLAIN and is_of_tiles(test) and not sampling.TAKES_ALL:
        is_long = "attention" in test.path.stem or "numbers_of_rows" in test.name
        return not (is_long or (name == "emulated-plain0" and "product_share_memory" in test.name))
    if name == "mlir":
        return not any(word in test.nodeid for word in NOT_THROUGH_MLIR)
    if name in LESSER:
        return "subprocess" not in test.function.__code__.co_names
    return name not in EMULATED or is_of_tiles(test)


def pytest_collection_modifyitems(items):
    def on(name):
        return [item for item in items if device_of(item) == name]

    def is_wanted(item):
        # Nothing else without a GPU runs the calls to C++.
        is_extern = device_of(item) in SHIMS and item.path.stem == "test_extern"
        return device_of(item) not in SHARES or is_extern or item.nodeid in SAMPLES[device_of(item)]

    items[:] = [item for item in items if suits(item, device_of(item))]
    SAMPLES.update({name: share.sample(on(name)) for name, share in (SHARES | SOFTWARE_SHARES).items()})
    SAMPLES.update({pair: share.sample(on("cpu")) for pair, share in ASSEMBLED_SHARES.items()})
    items[:] = filter(is_wanted, items)


def is_left_out(test, name):
    """Only the open device can say whether it is a software one."""
    if sampling.TAKES_ALL or not name.startswith(portable.KINDS) or not portable.can().model.startswith("llvmpipe"):
        return False
    return bool(NOT_IN_SOFTWARE.match(test.name)) or test.nodeid not in SAMPLES[name]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except ruda.UnsupportedError as error:
        if "device" in item.fixturenames:
            portable.skip_if_lacking(error)
        raise


@pytest.fixture(autouse=True, params=DEVICES)
def device(request, monkeypatch, sampled_verification):
    """The name of the default device, with its compiler."""
    for variable, value in DEVICES[request.param].items():
        monkeypatch.setenv(variable, value)
    if reason := why_absent(os.environ["RUDA_DEVICE"]):
        is_needed = os.environ.get("CI") and request.param.startswith((*portable.KINDS, "shim"))
        (pytest.fail if is_needed else pytest.skip)(reason)
    if is_left_out(request.node, request.param):
        pytest.skip("a software adapter runs a sample of these, unless RUDA_EVERY_TEST is set")
    if is_of_tiles(request.node):
        monkeypatch.setattr(placement, "choose_device", choose_device_as_a_gpu_does)
    assembling = request.param == "cpu" and request.config.getoption("--assemble")
    faults = assemble_alongside(monkeypatch, request) if assembling else []
    if request.param.startswith("vulkan"):
        validate_spirv(monkeypatch, faults)
    if request.param.startswith("shim-gfx") and request.config.getoption("--assemble"):
        rocm_tools.compile_alongside(monkeypatch, devices.default(), faults)
    yield request.param
    # A failure that nothing waited for belongs to this test, not the next.
    ruda.sync()
    if faults:
        raise faults[0]


@pytest.fixture
def found():
    """What `sim` finds with the proofs off."""
    with unproved() as findings:
        yield findings


def validate_spirv(monkeypatch, faults):
    """A driver may do anything with a module that is not valid."""
    if not (shutil.which("spirv-val") or os.environ.get("CI")):
        return

    def assemble(artifact):
        try:
            khronos.validate(artifact.code.binary)
        except AssertionError as error:
            faults.append(error)
            raise
        return artifact

    monkeypatch.setattr(devices.default(), "assemble", assemble)


def choose_device_as_a_gpu_does(call, names, choose=placement.choose_device):
    """The devices on the host would let a test pass that no GPU can run."""
    assert len({view.device for view in call.views if view.layout.size}) <= 1, "host arrays beside a device's tensors"
    return choose(call, names)


def assembled_for(proved, test):
    """Pairs of a compiler and an architecture. Tiles are lowered differently on each."""
    pairs = [pair for pair in ASSEMBLED_SHARES if pair[1] and test.nodeid in SAMPLES[pair]]
    has_tiles = any(map(tile.touches_tiles, proved.module.walk()))
    return [(name, arch) for name, arch in pairs if has_tiles != (arch == "sm_90")]


def assemble_alongside(monkeypatch, request):
    """Repeat each compile for the GPU at once, while the kernel's globals are as they were. Gives what goes wrong."""
    toolkit.require()
    upstream.require()
    prove, lower, faults, folder = compiler.prove, compiler.lower, [], request.getfixturevalue("tmp_path")

    def remembering_prove(function, specialization, target, stages=None):
        proved = prove(function, specialization, target, stages)
        SOURCES[id(proved)] = proved, function, specialization
        return proved

    def assembling_lower(proved, target, broken=(), stages=None):
        artifact = lower(proved, target, broken, stages)
        if target.name == "cpu" and id(proved) in SOURCES:
            _, function, specialization = SOURCES[id(proved)]
            for name, arch in assembled_for(proved, request.node):
                version = max("8.0", ARCHITECTURES[arch].first_version) if name == "ptx" else None
                try:
                    gpu = compiler.make_target(name, arch, version)
                    twin = lower(prove(function, specialization, gpu), gpu, broken)
                    warnings = toolkit.assemble(twin.code.text, gpu, folder, twin.fast_math).warnings
                    assert not [line for line in warnings if "wgmma" in line or "setmaxnreg" in line]
                except Exception as error:
                    error.add_note(f"When compiling it for {arch} through the {name} target.")
                    # Raised later, so that a test which expects an error cannot take this one for it.
                    faults.append(error)
            if request.node.nodeid in SAMPLES["mlir", None]:
                export(function, specialization, broken)
        return artifact

    def export(function, specialization, broken):
        mlir = compiler.make_target("mlir")
        try:
            upstream.opt(lower(prove(function, specialization, mlir), mlir, broken).code.text)
        except Exception as error:
            # That target has only the 48 KiB that every GPU has.
            if not (isinstance(error, ruda.UnsupportedError) and "shared memory" in str(error)):
                faults.append(error)

    monkeypatch.setattr(compiler, "prove", remembering_prove)
    monkeypatch.setattr(compiler, "lower", assembling_lower)
    return faults
