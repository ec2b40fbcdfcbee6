"""SPIR-V for Vulkan, written directly from legal Kernel IR."""
