"""Runs every test here on each device, by making it the default one. `-k cpu` or `-k cuda-ptx` picks one.

The tests in `test_tile*.py` also run on emulated GPUs, and a sample of them all through upstream MLIR's tools.
Other samples run as HIP and as CUDA C++ on the shim.
"""

import functools
import os
import shutil
import zlib

import emulator
import khronos
import portable
import pytest
import rocm_tools
import shim
import toolkit
import upstream

import ruda
from ruda.backends.nvidia.architectures import ARCHITECTURES
from ruda.dialects import tile
from ruda.driver import compiler, placement
from ruda.runtime import devices

PTX_VERSION = os.environ.get("RUDA_PTX_VERSION") or "8.0"
DEVICES = {
    "cpu": {"RUDA_DEVICE": "cpu"},
    "sim": {"RUDA_DEVICE": "sim"},
    "cuda-nvrtc": {"RUDA_DEVICE": "cuda", "RUDA_CUDA_COMPILER": "nvrtc"},
    "cuda-ptx": {"RUDA_DEVICE": "cuda", "RUDA_CUDA_COMPILER": "ptx", "RUDA_PTX_VERSION": PTX_VERSION},
    "hip": {"RUDA_DEVICE": "hip"},
    "mlir": {"RUDA_DEVICE": "upstream"},
    "vulkan": {"RUDA_DEVICE": "vulkan"},
    "wgpu": {"RUDA_DEVICE": "wgpu"},
}
LESSER = {f"vulkan-{name}": {"RUDA_DEVICE": f"vulkan_{name}"} for name in portable.WITHOUT}
LESSER |= {"wgpu-words": {"RUDA_DEVICE": "wgpu_words"}}
EMULATED = {f"emulated-{emulator.ARCHITECTURES[sm]}": {"RUDA_DEVICE": f"emulator:{sm}"} for sm in (75, 80, 90)}
PLAIN = {f"emulated-plain{lanes}": {"RUDA_DEVICE": f"emulator:{lanes}"} for lanes in emulator.PLAIN}
EMULATED |= PLAIN
SHIMS = {f"shim-{arch}": {"RUDA_DEVICE": f"shim:{number}"} for number, (_, arch, _) in shim.TARGETS.items()}
DEVICES |= LESSER | EMULATED | SHIMS
COMPILERS = ("ptx", "cuda")
OTHER_ARCHS = ("sm_75", "sm_80", "sm_100a", "sm_120")

MLIR_RUNS_ONE_IN, MLIR_VERIFIES_ONE_IN = 1 if os.environ.get("RUDA_EVERY_TEST") else 10, 4
"""Each launch there starts a process."""
NOT_THROUGH_MLIR = (
    *("48_kib", "printed_at_exit", "notebook", "jax", "test_sim_"),
    *("test_autotune", "test_ordering", "test_assignment", "repeated_launch", "several_threads"),
)
"""They need more shared memory, a device that another process can open, or many launches, or else name their device."""
NOT_ON_THE_SHIM = ("printed_at_exit", "notebook", "jax", "test_sim_")

SOURCES = {}
"""What each `Proved` came from, by its id. A later test may lower another variant of it."""


def is_emulated(test):
    return test.path.name.startswith("test_tile")


def is_shimmed(test, name):
    """The devices take turns. NVIDIA's tiles are left to the emulator."""
    if any(word in test.nodeid for word in NOT_ON_THE_SHIM) or (is_emulated(test) and name == "shim-sm_90"):
        return False
    if test.path.stem == "test_extern":
        return name == "shim-sm_90" or "other_devices" in test.name
    turn = zlib.crc32(test.nodeid.replace(name, "").encode()) % (16 if is_emulated(test) else 4)
    return turn == list(SHIMS).index(name) or bool(os.environ.get("RUDA_EVERY_TEST"))


def pytest_collection_modifyitems(items):
    def is_wanted(item):
        chosen = item.callspec.params.get("device") if hasattr(item, "callspec") else None
        if chosen in SHIMS:
            return is_shimmed(item, chosen)
        if chosen == "emulated-sm_75" and item.path.stem in ("test_tile_products", "test_tile_attention"):
            # With no tensor cores every product is the same long loop, which the f32 products of the others are too.
            return zlib.crc32(item.name.encode()) % 4 == 0
        if chosen in PLAIN and is_emulated(item) and not os.environ.get("RUDA_EVERY_TEST"):
            # Real devices run these schedules too, but only the emulator finds their races.
            is_long = "attention" in item.path.stem or "numbers_of_rows" in item.name
            is_crowded = chosen == "emulated-plain0" and "product_share_memory" in item.name
            return not (is_long or is_crowded) and zlib.crc32(item.name.encode()) % 6 == 0
        if chosen == "mlir":
            is_barred = any(word in item.nodeid for word in NOT_THROUGH_MLIR)
            return not is_barred and zlib.crc32(item.name.encode()) % MLIR_RUNS_ONE_IN == 0
        if chosen in LESSER and "subprocess" in item.function.__code__.co_names:
            return False
        if chosen in LESSER and not os.environ.get("RUDA_EVERY_TEST"):
            return zlib.crc32(item.name.encode()) % 16 == 0
        return chosen not in EMULATED or is_emulated(item)

    items[:] = filter(is_wanted, items)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except ruda.UnsupportedError as error:
        if "device" in item.fixturenames:
            portable.skip_if_lacking(error)
        raise


@functools.cache
def why_absent(name):
    try:
        ruda.ComputeClient(name)
    except ruda.DeviceError as error:
        return str(error).splitlines()[0]
    return None


@pytest.fixture(autouse=True, params=DEVICES)
def device(request, monkeypatch):
    """The name of the default device, with its compiler."""
    for variable, value in DEVICES[request.param].items():
        monkeypatch.setenv(variable, value)
    if reason := why_absent(os.environ["RUDA_DEVICE"]):
        is_needed = os.environ.get("CI") and request.param.startswith((*portable.KINDS, "shim"))
        (pytest.fail if is_needed else pytest.skip)(reason)
    if request.param.startswith(portable.KINDS) and portable.is_left_out(request.node):
        pytest.skip("a software adapter runs a sample of these, unless RUDA_EVERY_TEST is set")
    if is_emulated(request.node):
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
    """Pairs of a compiler and an architecture. Tiles are lowered differently on each, and products most of all."""
    ops = list(proved.module.walk())
    if not any(map(tile.touches_tiles, ops)):
        return [(name, "sm_90") for name in COMPILERS]
    # All pairs would take too long, so the tests take turns.
    turn, which = divmod(zlib.crc32(test.encode()), len(OTHER_ARCHS))
    others = [(COMPILERS[(turn + place) % 2], arch) for place, arch in enumerate(OTHER_ARCHS)]
    if not any(isinstance(op, tile.MmaOp) for op in ops):
        others = [others[which]]
    return [(name, "sm_90a") for name in COMPILERS] + others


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
            for name, arch in assembled_for(proved, request.node.nodeid):
                version = max("8.0", ARCHITECTURES[arch].first_version) if name == "ptx" else None
                try:
                    gpu = compiler.make_target(name, arch, version)
                    with monkeypatch.context() as patch:
                        if is_emulated(request.node):
                            # The emulated devices verify these passes, at as much again as they cost.
                            patch.delenv("RUDA_VERIFY", raising=False)
                        twin = lower(prove(function, specialization, gpu), gpu, broken)
                    warnings = toolkit.assemble(twin.code.text, gpu, folder, twin.fast_math).warnings
                    assert not [line for line in warnings if "wgmma" in line or "setmaxnreg" in line]
                except Exception as error:
                    error.add_note(f"When compiling it for {arch} through the {name} target.")
                    # Raised later, so that a test which expects an error cannot take this one for it.
                    faults.append(error)
            if zlib.crc32(request.node.name.encode()) % MLIR_VERIFIES_ONE_IN == 0:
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
