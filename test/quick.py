"""What `pytest --quick`, which `make test` runs, keeps of the tests. `make test-all` and `.ci/run` run the rest too.

A test function keeps at least one case on its main device, unless its share below is 0.
"""

import collections

from real_devices import REAL, why_absent
from sampling import TAKES_ALL, rank

ONE_IN = {
    "exec/test_bit_tricks": 5,
    "exec/test_driver_faults": 6,
    "exec/test_idioms": 3,
    "exec/test_lanes": 2,
    "exec/test_programs": 5,
    "exec/test_promotion": 2,
    "exec/test_random_blocks": 3,
    "exec/test_random_indexes": 3,
    "exec/test_rust": 4,
    "exec/test_scalars": 2,
    "exec/test_tile_attention": 4,
    "exec/test_tile_boxes": 3,
    "exec/test_tile_fusions": 2,
    "exec/test_tile_memory": 2,
    "exec/test_tile_products": 5,
    "exec/test_tile_programs": 4,
    "exec/test_tile_values": 4,
    "lib": 16,
    "lib/test_calls": 1,
    "lib/test_ccl::test_several_ranks": 0,
    "lib/test_ccl::test_the_heat_solver_gives_one_answer_on_any_number_of_ranks": 0,
    "lib/test_gallery": 3,
    "lib/test_llm": 0,
    "unit/test_bench_kernels": 12,
    "unit/test_buffers": 5,
    "unit/test_cache": 3,
    "unit/test_cache::test_new_processes_share_it_and_import_no_compiler": 0,
    "unit/test_commands": 3,
    "unit/test_demo": 3,
    "unit/test_emulator": 3,
    "unit/test_examples": 0,
    "unit/test_extern::test_cccl_is_inlined_under_nvrtc_and_called_under_ptx": 0,
    "unit/test_extern::test_the_mathdx_example_links": 0,
    "unit/test_fuzz": 4,
    "unit/test_hip::test_a_crash_in_the_compiler_is_an_error_and_the_next_compile_works": 0,
    "unit/test_manual::test_a_pages_code_runs_and_says_what_the_page_shows": 16,
    "unit/test_mlir": 6,
    "unit/test_mock_gpus::test_the_cuda_device_on_a_mock_driver": 4,
    "unit/test_mock_gpus::test_the_hip_device_on_a_mock_runtime": 0,
    "unit/test_nvidia": 4,
    "unit/test_plugins::test_the_example_installs_runs_and_passes_its_lit_test": 0,
    "unit/test_rust_builds": 0,
    "unit/test_rust_kernels": 0,
    "unit/test_shim": 4,
    "unit/test_soundness::test_no_racy_kernel_is_accepted": 2,
    "unit/test_tile_schedules": 4,
    "unit/test_vulkan": 4,
    "unit/test_vulkan::test_the_doctor": 0,
    "unit/test_web": 0,
}
"""For a function, or else its file, or else its folder. Those not named keep every case."""

_MAIN = ("cpu", "cuda", "hip")
_ONE_IN_ON = {"sim": 4, "emulated-sm_90a": 3, "emulated": 6}
_ONE_IN_ELSEWHERE = 12
"""Of the sample that such a device takes anyway. It starts another compiler for each kernel."""


def keep(tests):
    if TAKES_ALL:
        return tests
    groups, absent, kept = collections.defaultdict(list), {}, set()
    for test in tests:
        device = _device_of(test)
        if device in REAL and why_absent(REAL[device]["RUDA_DEVICE"]):
            # One test is enough to say why.
            absent.setdefault(device, test)
        elif one_in := _one_in(test):
            groups[test.path, test.originalname, device, one_in].append(test)
    on_cpu = {(path, name) for path, name, device, _ in groups if device == "cpu"}
    for (path, name, device, one_in), cases in groups.items():
        if device is None or device.startswith(_MAIN) or (path, name) not in on_cpu:
            kept.update(sorted(cases, key=_rank)[: max(round(len(cases) / one_in), 1)])
        else:
            share = next((share for kind, share in _ONE_IN_ON.items() if device.startswith(kind)), _ONE_IN_ELSEWHERE)
            kept.update(test for test in cases if _rank(test) % (share * min(one_in, 3)) == 0)
    kept.update(absent.values())
    return [test for test in tests if test in kept]


def _rank(test):
    """It owes nothing to the number by which a device drew its sample."""
    return rank(f"{test.name} in a hurry")


def _device_of(test):
    return test.callspec.params["device"] if test.path.parent.name in ("exec", "lib") else None


def _one_in(test):
    file = f"{test.path.parent.name}/{test.path.stem}"
    keys = f"{file}::{test.originalname}", file, test.path.parent.name
    return next((ONE_IN[key] for key in keys if key in ONE_IN), 1)
