"""Write the table at the end of docs/devices.md from the capabilities of each kind of device.

python tools/list_devices.py
"""

from pathlib import Path

from ruda.core import dtypes
from ruda.driver.tensors.capabilities import capabilities_of

PAGE = Path(__file__).parents[1] / "docs" / "devices.md"

_VULKAN = "vulkan+layout+i8+i16+i64+atomic64+f16+bf16+f64+ieee+fma+shared49152"
_VULKAN += "+mma_f16_f32_16x16x16+mma_bf16_f32_16x16x16+mma_i8_i32_16x16x32+mma_u8_u32_16x16x32"

COLUMNS = {
    "`cpu`": ("cpu", "haswell", True),
    "`cuda`, sm_90a": ("cuda", "sm_90a", True),
    "`hip`, gfx942": ("hip", "gfx942", True),
    "`vulkan`, Hopper": ("spirv", _VULKAN, False),
    "`wgpu`, Hopper": ("wgsl", "wgpu+atomicf32+fma+components+warp32+shared49152", False),
    "WGSL for the web": ("wgsl", "web", False),
}
"""The target and the arch that each compiles for, and whether its blocks may wait for each other."""

HEADER = f"| | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|\n"


class Described:
    """Stands for a device that is not here."""

    name, model, processors, memory_bytes = "", "", 0, 0

    def __init__(self, forward_progress):
        self.forward_progress = forward_progress


def names(types):
    return ", ".join(dtypes.from_numpy(one).name for one in types)


def all_but(types, whole):
    missing = [one for one in whole if one not in types]
    return f"All but {names(missing)}" if missing else "All"


def cells(can, best):
    lacking = {one for name, types in best.operations.items() for one in types if one not in can.operations[name]}
    return {
        "`dtypes`": all_but(can.dtypes, best.dtypes),
        "`operations`": all_but([one for one in best.dtypes if one not in lacking], best.dtypes),
        "`atomics`": all_but(can.atomics["add"], best.atomics["add"]),
        "`atomic_orders`": "All" if can.atomic_orders == best.atomic_orders else ", ".join(can.atomic_orders),
        "`ieee_floats`": "Yes" if can.ieee_floats else "No",
        "`forward_progress`": "Yes" if can.forward_progress else "No",
        "`extern`": "Yes" if can.extern else "No",
        "`matrix`": "; ".join(f"{name}: {names(types)}" for name, types in can.matrix.items()) or "None",
        **{f"`{name}`": f"{getattr(can, name):,}" for name in ("warp_size", "max_threads", "max_shared_bytes")},
    }


def table():
    found = [capabilities_of(Described(waits), (target, arch, None)) for target, arch, waits in COLUMNS.values()]
    columns = [cells(can, found[0]) for can in found]
    return HEADER + "".join(f"| {row} | {' | '.join(one[row] for one in columns)} |\n" for row in columns[0])


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition("| | `cpu`")[0] + table())
