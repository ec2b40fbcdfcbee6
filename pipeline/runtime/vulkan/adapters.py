"""What each of Vulkan's physical devices has, as an architecture of the `spirv` target."""

import ctypes
import os
from collections.abc import Iterator
from functools import cache
from typing import Any

from ...core.errors import DeviceError
from . import loader
from .structures import TYPES, chain, new

COMPUTE_STAGE = 0x20
_COMPUTE_QUEUE, _SUBGROUP_SCOPE = 0x2, 3
_WARP_OPERATIONS = 0x3F
"""Basic, vote, arithmetic, ballot, shuffle and relative shuffle."""
_INDEPENDENT, _LAVAPIPE = 1, 13

_KINDS = {2: "discrete", 1: "integrated", 3: "virtual", 0: "other", 4: "software"}
"""Best first."""

_PROPERTIES = ("Driver", "Subgroup", "SubgroupSizeControl", "FloatControls", "Maintenance3", "Maintenance4")
_COUNTS = {
    "VK_NV_shader_sm_builtins": "ShaderSMBuiltinsPropertiesNV",
    "VK_AMD_shader_core_properties2": "ShaderCoreProperties2AMD",
}
"""Vulkan itself does not count processors."""
_FEATURES = {
    **dict.fromkeys(("Features2", "Vulkan11Features", "Vulkan12Features", "Vulkan13Features"), ""),
    "ShaderAtomicFloatFeaturesEXT": "VK_EXT_shader_atomic_float",
    "WorkgroupMemoryExplicitLayoutFeaturesKHR": "VK_KHR_workgroup_memory_explicit_layout",
    "ShaderMaximalReconvergenceFeaturesKHR": "VK_KHR_shader_maximal_reconvergence",
    "CooperativeMatrixFeaturesKHR": "VK_KHR_cooperative_matrix",
    "ShaderBfloat16FeaturesKHR": "VK_KHR_shader_bfloat16",
}
"""With the extension that each needs."""

_NEEDED = "timelineSemaphore bufferDeviceAddress vulkanMemoryModel subgroupSizeControl computeFullSubgroups"
_FLAGS = {
    "layout": "workgroupMemoryExplicitLayout",
    "i8": "layout shaderInt8 storageBuffer8BitAccess workgroupMemoryExplicitLayout8BitAccess",
    "i16": "layout shaderInt16 storageBuffer16BitAccess workgroupMemoryExplicitLayout16BitAccess",
    "i64": "layout shaderInt64",
    "atomic64": "i64 shaderBufferInt64Atomics shaderSharedInt64Atomics",
    "f16": "i16 shaderFloat16 shaderSignedZeroInfNanPreserveFloat16 shaderRoundingModeRTEFloat16",
    "bf16": "i16 shaderBFloat16Type shaderBFloat16CooperativeMatrix",
    "f64": "i64 shaderFloat64 shaderSignedZeroInfNanPreserveFloat64 shaderRoundingModeRTEFloat64",
    "ieee": "shaderSignedZeroInfNanPreserveFloat32 shaderRoundingModeRTEFloat32",
    **{f"subnormal{bits}": f"shaderDenormPreserveFloat{bits} independent" for bits in (16, 32, 64)},
    "atomic_f32": "layout shaderBufferFloat32AtomicAdd shaderSharedFloat32AtomicAdd",
    "atomic_f64": "f64 atomic64 shaderBufferFloat64AtomicAdd shaderSharedFloat64AtomicAdd",
    "reconverge": "shaderMaximalReconvergence",
}
"""What each feature of an architecture stands for: other such features, and Vulkan's own."""

_MATRICES = {(0, 1): "f16_f32", (1000141000, 1): "bf16_f32", (3, 5): "i8_i32", (7, 9): "u8_u32"}
"""By the component types of the factors and of the sum."""


def _named(structure: Any) -> dict[str, Any]:
    return {
        name: getattr(structure, name) for name in structure.types if name[0] != "_" and name not in ("sType", "pNext")
    }


class Adapter:
    def __init__(self, handle: int) -> None:
        api, self.handle = loader.instance(), handle
        api.GetPhysicalDeviceProperties(handle, ctypes.byref(properties := new("PhysicalDeviceProperties")))
        self.model: str = properties.deviceName.decode(errors="replace")
        self.vendor: int = properties.vendorID
        self.kind, self.limits = _KINDS.get(properties.deviceType, "other"), properties.limits
        self.version = properties.apiVersion >> 22 & 0x7F, properties.apiVersion >> 12 & 0x3FF
        api.GetPhysicalDeviceMemoryProperties(handle, ctypes.byref(memory := new("PhysicalDeviceMemoryProperties")))
        self.memory_types = [
            (entry.propertyFlags, memory.memoryHeaps[entry.heapIndex].size)
            for entry in memory.memoryTypes[: memory.memoryTypeCount]
        ]
        """The flags of each, and the size of its heap."""
        self.memory_bytes: int = max((size for flags, size in self.memory_types if flags & 1), default=0)
        families = loader.listed(api.GetPhysicalDeviceQueueFamilyProperties, TYPES["QueueFamilyProperties"], handle)
        self.family = next((n for n, family in enumerate(families) if family.queueFlags & _COMPUTE_QUEUE), None)
        self.facts: dict[str, Any] = {}
        """Its features and properties, by Vulkan's names."""
        if properties.apiVersion >= loader.VERSION:
            self._examine(api)

    def _examine(self, api: loader.Functions) -> None:
        offered = loader.extensions_of(api.EnumerateDeviceExtensionProperties, self.handle)
        self._features = [name for name, extension in _FEATURES.items() if extension in offered or not extension]
        self.extensions = sorted(offered & {*_FEATURES.values(), "VK_KHR_portability_subset"})
        features = [new(f"PhysicalDevice{name}") for name in self._features]
        api.GetPhysicalDeviceFeatures2(self.handle, ctypes.byref(chain(features)))
        properties = [new(f"PhysicalDevice{name}Properties") for name in _PROPERTIES]
        properties += [new(f"PhysicalDevice{name}") for extension, name in _COUNTS.items() if extension in offered]
        api.GetPhysicalDeviceProperties2(
            self.handle, ctypes.byref(chain([new("PhysicalDeviceProperties2"), *properties]))
        )
        for structure in (*features, *properties):
            self.facts |= _named(structure)
        self.facts["independent"] = self.facts["denormBehaviorIndependence"] == _INDEPENDENT

    def _has(self, names: str) -> bool:
        return all(self._has(_FLAGS[name]) if name in _FLAGS else self.facts.get(name) for name in names.split())

    def features(self) -> Any:
        """The chain that turns on those that Ruda knows, and so none that costs time, such as robust accesses."""
        blank = [new(f"PhysicalDevice{name}") for name in self._features]
        return chain([type(one)(**{name: self.facts[name] for name in _named(one)}) for one in blank])

    @property
    def driver(self) -> str:
        return b" ".join(self.facts.get(name, b"") for name in ("driverName", "driverInfo")).decode(errors="replace")

    @property
    def processors(self) -> int:
        """1 if it does not say."""
        cores = os.cpu_count() if self.kind == "software" else None
        return int(self.facts.get("shaderSMCount") or self.facts.get("activeComputeUnitCount") or cores or 1)

    @property
    def sets_warp_size(self) -> bool:
        """It has several, and takes one for each pipeline."""
        facts = self.facts
        has_several = facts["minSubgroupSize"] < facts["maxSubgroupSize"]
        return bool(has_several and facts["requiredSubgroupSizeStages"] & COMPUTE_STAGE)

    @property
    def warp_size(self) -> int:
        """32 where there is a choice, since that is what most kernels are written for."""
        facts = self.facts
        nearest = min(max(32, facts["minSubgroupSize"]), facts["maxSubgroupSize"])
        return int(nearest if self.sets_warp_size else facts["subgroupSize"])

    @property
    def push_bytes(self) -> int:
        return int(min(self.limits.maxPushConstantsSize, 256))

    @property
    def largest_buffer(self) -> int:
        # Where types are built from words, offsets have 32 bits.
        most = self.memory_bytes if self._has("i8 i16 i64") else min(self.memory_bytes, 1 << 31)
        return int(min(self.facts["maxMemoryAllocationSize"], self.facts["maxBufferSize"], most))

    def lack(self) -> str | None:
        """Why Ruda cannot use it."""
        if not self.facts:
            return "Vulkan 1.3, since its driver has {}.{}".format(*self.version)
        if self.family is None:
            return "a compute queue"
        if self.facts["supportedOperations"] & _WARP_OPERATIONS != _WARP_OPERATIONS or not 4 <= self.warp_size <= 64:
            return "subgroups of 4 to 64 with votes, shuffles and arithmetic"
        needed = _NEEDED + " shaderInt64 workgroupMemoryExplicitLayout" * (self.warp_size > 32)
        return next((f"the feature {name}" for name in needed.split() if not self._has(name)), None)

    def arch(self) -> str:
        limits, flags = self.limits, [flag for flag, names in _FLAGS.items() if self._has(names)]
        threads = min(1024, limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0])
        if self.sets_warp_size:
            threads = min(threads, self.warp_size * self.facts["maxComputeWorkgroupSubgroups"])
        # No device reports whether its `fma` rounds once, or its `exp2` is within 2 ulp. NVIDIA's do, and are.
        flags += ["fma", "exp"] * (self.vendor == 0x10DE)
        flags += ["long_grid"] * (limits.maxComputeWorkGroupCount[0] >= (1 << 31) - 1)
        flags += ["idle_loads"] * (self.facts["driverID"] == _LAVAPIPE)
        flags += f"warp{self.warp_size}", f"threads{threads}", f"shared{limits.maxComputeSharedMemorySize}"
        matrices = sorted({name for name in self._matrices() if name.split("_")[1].replace("u", "i") in flags})
        return "+".join(["vulkan", *flags, f"push{self.push_bytes}", *matrices])

    def _matrices(self) -> Iterator[str]:
        if self._has("cooperativeMatrix i8 i16 i64"):
            function = loader.instance().GetPhysicalDeviceCooperativeMatrixPropertiesKHR
            for one in loader.listed(function, TYPES["CooperativeMatrixPropertiesKHR"], self.handle):
                is_plain = (one.AType, one.CType) == (one.BType, one.ResultType) and not one.saturatingAccumulation
                # lavapipe offers 8 x 8 with subgroups of 16 too, and then crashes in compiling it.
                is_sound = not self.model.startswith("llvmpipe") or one.MSize == self.facts["subgroupSize"]
                types = _MATRICES.get((one.AType, one.CType))
                if is_plain and is_sound and one.scope == _SUBGROUP_SCOPE and types:
                    yield f"mma_{types}_{one.MSize}x{one.NSize}x{one.KSize}"


@cache
def _all() -> list[Adapter]:
    api = loader.instance()
    found = map(Adapter, loader.listed(api.EnumeratePhysicalDevices, ctypes.c_void_p, api.handle))
    return sorted(found, key=lambda one: (bool(one.lack()), list(_KINDS.values()).index(one.kind), -one.memory_bytes))


def adapters() -> list[Adapter]:
    """Best first."""
    loader.instance()
    return _all()


def numbered(index: int) -> Adapter:
    if index >= len(found := adapters()):
        remedy = "`ruda doctor` lists them." if found else loader.INSTALL_DRIVER
        raise DeviceError(f"there is no device vulkan:{index}, since Vulkan sees {len(found)} adapters", remedy=remedy)
    if lack := found[index].lack():
        remedy = "Update its driver, or use the wgpu device."
        raise DeviceError(f"vulkan:{index} ({found[index].model}) lacks {lack}", remedy=remedy)
    return found[index]
