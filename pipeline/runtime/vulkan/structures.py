"""The part of Vulkan's C structures that Ruda uses. A test compares them with Khronos' header."""

import ctypes
import itertools
from typing import Any

_CODES: dict[str, Any] = {"": ctypes.c_uint32, "Q": ctypes.c_uint64, "P": ctypes.c_void_p, "N": ctypes.c_size_t}
_CODES["S"] = ctypes.c_char * 256

TYPES: dict[str, Any] = {}
"""By their names less `Vk`."""


class Structure(ctypes.Structure):
    """A pointer field may be given a ctypes object, which the structure then keeps alive."""

    kind: int | None = None

    def __init__(self, **fields: Any) -> None:
        super().__init__(*[self.kind] * (self.kind is not None))
        self.kept = fields
        for name, value in fields.items():
            is_pointer = self.types[name] is ctypes.c_void_p and not isinstance(value, int | None)
            setattr(self, name, ctypes.addressof(value) if is_pointer else value)


def _define(name: str, kind: int | None, text: str) -> None:
    """A field is a u32, or `name:code`, and may end in `*length`. A bare number passes over so many u32s."""
    fields = []
    for place, entry in enumerate(("sType pNext:P " * (kind is not None) + text).split()):
        head, _, length = (f"_{place}*{entry}" if entry.isdigit() else entry).partition("*")
        field, _, code = head.partition(":")
        type_ = _CODES.get(code) or TYPES[code]
        fields.append((field, type_ * int(length) if length else type_))
    TYPES[name] = type(name, (Structure,), {"_fields_": fields, "kind": kind, "types": dict(fields)})


def new(name: str, **fields: Any) -> Any:
    return TYPES[name](**fields)


def chain(structures: list[Any]) -> Any:
    """Link them through `pNext`, and give the first."""
    for earlier, later in itertools.pairwise(structures):
        earlier.pNext, earlier.kept["pNext"] = ctypes.addressof(later), later
    return structures[0]


def _widths(stem: str) -> str:
    return " ".join(f"shader{stem}Float{bits}" for bits in (16, 32, 64))


_DEFINITIONS: tuple[tuple[str, int | None, str], ...] = (
    ("ApplicationInfo", 0, "pApplicationName:P 1 pEngineName:P 1 apiVersion"),
    (
        "InstanceCreateInfo",
        1,
        "flags pApplicationInfo:P 1 ppEnabledLayerNames:P enabledExtensionCount ppEnabledExtensionNames:P",
    ),
    ("ExtensionProperties", None, "extensionName:S specVersion"),
    ("QueueFamilyProperties", None, "queueFlags 5"),
    ("MemoryType", None, "propertyFlags heapIndex"),
    ("MemoryHeap", None, "size:Q flags"),
    (
        "PhysicalDeviceMemoryProperties",
        None,
        "memoryTypeCount memoryTypes:MemoryType*32 memoryHeapCount memoryHeaps:MemoryHeap*16",
    ),
    # What an adapter has
    (
        "PhysicalDeviceLimits",
        None,
        "8 maxPushConstantsSize 2 bufferImageGranularity:Q 40 maxComputeSharedMemorySize maxComputeWorkGroupCount*3 "
        "maxComputeWorkGroupInvocations maxComputeWorkGroupSize*3 64",
    ),
    (
        "PhysicalDeviceProperties",
        None,
        "apiVersion 1 vendorID 1 deviceType deviceName:S 4 limits:PhysicalDeviceLimits 5",
    ),
    ("PhysicalDeviceProperties2", 1000059001, "properties:PhysicalDeviceProperties"),
    ("PhysicalDeviceDriverProperties", 1000196000, "driverID driverName:S driverInfo:S 1"),
    ("PhysicalDeviceSubgroupProperties", 1000094000, "subgroupSize supportedStages supportedOperations 1"),
    (
        "PhysicalDeviceSubgroupSizeControlProperties",
        1000225000,
        "minSubgroupSize maxSubgroupSize maxComputeWorkgroupSubgroups requiredSubgroupSizeStages",
    ),
    (
        "PhysicalDeviceFloatControlsProperties",
        1000197000,
        f"denormBehaviorIndependence 1 {_widths('SignedZeroInfNanPreserve')} {_widths('DenormPreserve')} 3 "
        f"{_widths('RoundingModeRTE')} 3",
    ),
    ("PhysicalDeviceMaintenance3Properties", 1000168000, "1 maxMemoryAllocationSize:Q"),
    ("PhysicalDeviceMaintenance4Properties", 1000413001, "maxBufferSize:Q"),
    ("PhysicalDeviceShaderSMBuiltinsPropertiesNV", 1000154001, "shaderSMCount 1"),
    ("PhysicalDeviceShaderCoreProperties2AMD", 1000227000, "1 activeComputeUnitCount"),
    (
        "CooperativeMatrixPropertiesKHR",
        1000506001,
        "MSize NSize KSize AType BType CType ResultType saturatingAccumulation scope",
    ),
    # What a device may turn on
    ("PhysicalDeviceFeatures2", 1000059000, "39 shaderFloat64 shaderInt64 shaderInt16 13"),
    ("PhysicalDeviceVulkan11Features", 49, "storageBuffer16BitAccess 11"),
    (
        "PhysicalDeviceVulkan12Features",
        51,
        "2 storageBuffer8BitAccess 2 shaderBufferInt64Atomics shaderSharedInt64Atomics shaderFloat16 shaderInt8 28 "
        "timelineSemaphore bufferDeviceAddress 2 vulkanMemoryModel vulkanMemoryModelDeviceScope "
        "vulkanMemoryModelAvailabilityVisibilityChains 3",
    ),
    ("PhysicalDeviceVulkan13Features", 53, "7 subgroupSizeControl computeFullSubgroups 5 maintenance4"),
    (
        "PhysicalDeviceShaderAtomicFloatFeaturesEXT",
        1000260000,
        " ".join(
            f"shader{space}Float{bits}Atomic{kind}"
            for space in ("Buffer", "Shared")
            for bits in (32, 64)
            for kind in ("s", "Add")
        )
        + " 4",
    ),
    (
        "PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR",
        1000336000,
        "workgroupMemoryExplicitLayout 1 workgroupMemoryExplicitLayout8BitAccess "
        "workgroupMemoryExplicitLayout16BitAccess",
    ),
    ("PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR", 1000434000, "shaderMaximalReconvergence"),
    ("PhysicalDeviceCooperativeMatrixFeaturesKHR", 1000506000, "cooperativeMatrix 1"),
    ("PhysicalDeviceShaderBfloat16FeaturesKHR", 1000141000, "shaderBFloat16Type 1 shaderBFloat16CooperativeMatrix"),
    ("DeviceQueueCreateInfo", 2, "flags queueFamilyIndex queueCount pQueuePriorities:P"),
    (
        "DeviceCreateInfo",
        3,
        "flags queueCreateInfoCount pQueueCreateInfos:P 1 ppEnabledLayerNames:P enabledExtensionCount "
        "ppEnabledExtensionNames:P pEnabledFeatures:P",
    ),
    # Memory
    ("BufferCreateInfo", 12, "flags size:Q usage 2 pQueueFamilyIndices:P"),
    ("MemoryRequirements", None, "size:Q alignment:Q memoryTypeBits"),
    ("MemoryAllocateInfo", 5, "allocationSize:Q memoryTypeIndex"),
    ("MemoryAllocateFlagsInfo", 1000060000, "flags deviceMask"),
    ("BufferDeviceAddressInfo", 1000244001, "buffer:Q"),
    ("BufferCopy", None, "srcOffset:Q dstOffset:Q size:Q"),
    # Pipelines
    ("ShaderModuleCreateInfo", 16, "flags codeSize:N pCode:P"),
    ("PushConstantRange", None, "stageFlags offset size"),
    ("PipelineLayoutCreateInfo", 30, "2 pSetLayouts:P pushConstantRangeCount pPushConstantRanges:P"),
    ("PipelineShaderStageRequiredSubgroupSizeCreateInfo", 1000225001, "requiredSubgroupSize"),
    ("PipelineShaderStageCreateInfo", 18, "flags stage module:Q pName:P pSpecializationInfo:P"),
    ("ComputePipelineCreateInfo", 29, "flags stage:PipelineShaderStageCreateInfo layout:Q basePipelineHandle:Q 1"),
    # Commands
    ("CommandPoolCreateInfo", 39, "flags queueFamilyIndex"),
    ("CommandBufferAllocateInfo", 40, "commandPool:Q level commandBufferCount"),
    ("CommandBufferInheritanceInfo", 41, "renderPass:Q 1 framebuffer:Q 3"),
    ("CommandBufferBeginInfo", 42, "flags pInheritanceInfo:P"),
    ("MemoryBarrier", 46, "srcAccessMask dstAccessMask"),
    ("SemaphoreCreateInfo", 9, "flags"),
    ("SemaphoreTypeCreateInfo", 1000207002, "semaphoreType initialValue:Q"),
    ("SemaphoreWaitInfo", 1000207004, "flags semaphoreCount pSemaphores:P pValues:P"),
    (
        "TimelineSemaphoreSubmitInfo",
        1000207003,
        "1 pWaitSemaphoreValues:P signalSemaphoreValueCount pSignalSemaphoreValues:P",
    ),
    (
        "SubmitInfo",
        4,
        "1 pWaitSemaphores:P pWaitDstStageMask:P commandBufferCount pCommandBuffers:P signalSemaphoreCount "
        "pSignalSemaphores:P",
    ),
)

for _definition in _DEFINITIONS:
    _define(*_definition)
