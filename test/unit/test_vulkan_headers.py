"""Ruda's tables of Vulkan and SPIR-V, against Khronos' own."""

import ctypes
import json
import re
import subprocess

from toolchains import khronos

from ruda.backends.spirv import grammar
from ruda.runtime.vulkan.loader import SIGNATURES
from ruda.runtime.vulkan.structures import TYPES


def test_structures_and_functions_match_the_header(tmp_path):
    header = khronos.header("vulkan/vulkan_core.h")
    text = header.read_text()
    kinds = {name.replace("_", ""): name for name in re.findall(r"VK_STRUCTURE_TYPE_(\w+)", text)}
    claims = []
    for name, structure in TYPES.items():
        claims.append(f"sizeof(Vk{name}) == {ctypes.sizeof(structure)}")
        if structure.kind is not None:
            claims.append(f"VK_STRUCTURE_TYPE_{kinds[name.upper()]} == {structure.kind}")
        for field in (field for field in structure.types if field[0] != "_"):
            member = f"features.{field}" if name == "PhysicalDeviceFeatures2" and field[:2] == "sh" else field
            place = getattr(structure, field)
            claims += f"offsetof(Vk{name}, {member}) == {place.offset}", f"sizeof(Vk{name}::{member}) == {place.size}"
    sizes = {"P": ctypes.sizeof(ctypes.c_void_p), "Q": 8, "I": 4, "R": 4}
    for name, codes in SIGNATURES.items():
        result, parameters = re.search(rf"typedef (\w+) \(VKAPI_PTR \*PFN_vk{name}\)\((.*)\);", text).groups()
        types = [result, *(parameter.rpartition(" ")[0] for parameter in parameters.split(","))]
        assert (result == "void") == (codes[0] == "-")
        claims += (f"sizeof({type_}) == {sizes[code]}" for type_, code in zip(types, codes, strict=True) if code != "-")
    (tmp_path / "claims.cc").write_text("".join(f'static_assert({claim}, "{claim}");\n' for claim in claims))
    command = [khronos.tool("g++"), "-fsyntax-only", "-include", "cstddef", "-include", header, "-I", header.parents[1]]
    done = subprocess.run([*command, tmp_path / "claims.cc"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_the_grammar_matches_that_of_khronos():
    core, glsl = (
        json.loads(khronos.header(f"spirv/unified1/{name}.grammar.json").read_text())
        for name in ("spirv.core", "extinst.glsl.std.450")
    )
    assert grammar.OPCODES.items() <= {(op["opname"][2:], op["opcode"]) for op in core["instructions"]}
    assert grammar.GLSL.items() <= {(op["opname"], op["opcode"]) for op in glsl["instructions"]}
    known = {
        kind["kind"]: {(entry["enumerant"], int(str(entry["value"]), 0)) for entry in kind.get("enumerants", ())}
        for kind in core["operand_kinds"]
    }
    assert grammar.CAPABILITIES.items() <= known.pop("Capability")
    assert grammar.ENUMERANTS.items() - grammar.GLSL.items() <= set().union(*known.values())
