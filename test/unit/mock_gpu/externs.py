"""Kernels that call C++ are linked, loaded, and kept on disk for as long as nothing has changed."""

import pytest
from toolchains import toolkit

import ruda
from ruda.runtime.cuda import linking


@pytest.fixture(params=["nvrtc", "ptx"])
def links(request, gpu, monkeypatch, tmp_path):
    toolkit.require_linker()
    monkeypatch.setenv("RUDA_CUDA_COMPILER", request.param)
    monkeypatch.setenv("RUDA_PTX_VERSION", "8.0")
    monkeypatch.setenv("RUDA_CACHE_DIR", str(tmp_path / "cache"))
    made, link = [], linking.link
    monkeypatch.setattr(linking, "link", lambda *arguments: made.append(link(*arguments)) or made[-1])
    return made


def body(x):
    with ruda.unsafe():
        x[ruda.position()] = F()


F = None


def test_it_is_linked_again_when_a_header_or_the_toolkit_changes(gpu, links, monkeypatch, tmp_path):
    header, x = tmp_path / "k.h", ruda.ComputeClient().zeros(8, ruda.f32)

    def launch(kernel, number):
        header.write_text(f"#define K {number}")
        f = ruda.extern(f'#include "{header}"\n__device__ float f() {{ return K; }}', "f", [], ruda.f32)
        monkeypatch.setitem(globals(), "F", f)
        kernel.over(8)(x)
        assert gpu.launches[-1].image.startswith(b"\x7fELF")
        return len(links)

    # A new kernel object has only the disk to go by.
    assert [launch(ruda.kernel(body), number) for number in (1, 1, 2, 1)] == [1, 1, 2, 2]
    kernel = ruda.kernel(body)
    assert [launch(kernel, number) for number in (1, 1, 1, 3)] == [2, 2, 2, 3]
    monkeypatch.setattr(linking, "toolchain", lambda: "another")
    assert [launch(ruda.kernel(body), 1) for _ in range(2)] == [4, 4]
    assert len(set(links[:3])) == 3


def test_the_toolkits_stamp_sees_an_edited_header(tmp_path):
    (header := tmp_path / "cub" / "cub.cuh").parent.mkdir()
    header.write_text("old")
    before = linking._stamp.__wrapped__(tmp_path)
    header.write_text("newer")
    assert linking._stamp.__wrapped__(tmp_path) != before


def test_functions_as_arguments_are_told_apart_by_their_source(gpu, links):
    @ruda.kernel
    def applying(f, x):
        with ruda.unsafe():
            x[ruda.position()] = f()

    x, counts = ruda.ComputeClient().zeros(8, ruda.f32), []
    for number in 1, 1, 1, 2, 2, 1:
        applying.over(8)(ruda.extern(f"__device__ float f() {{ return {number}; }}", "f", [], ruda.f32), x)
        counts.append(len(links))
    assert counts == [1, 1, 1, 2, 2, 2]
