"""Which of the benchmark's figures make each line of the table."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from ..harness import Figure

_THREADS, _TILES, _RUST, _SHADERS = "nvrtc|ptx", "(nvrtc|ptx)-tiles", "(nvrtc|ptx)-rust", "wgpu|vulkan"

GROUPS = {
    "Thread kernels": [
        ("Adding 1 GiB of f32, bf16 or u8", "PyTorch", _THREADS, "add-.*"),
        ("Transpose, two block sums and a stencil", "The same in CUDA C++", _THREADS, r"transpose|\w+-sum|stencil"),
        ("The stencil with threads that Ruda picks", "CUDA C++", _THREADS, "stencil-over"),
        ("A call of CCCL's warp sum, under `nvrtc`", "The same in CUDA C++", "nvrtc", "extern-cccl"),
        ("Kernels in Rust", "The same in Python", _RUST, "rust-.*"),
        ("These and `matmul` with bounds checks", "With none", "(nvrtc|ptx)(-tiles)?", "checks-(?!gather).*"),
        ("A gather with bounds checks", "With none", _THREADS, "checks-gather"),
    ],
    "Tile programs": [
        ("`matmul`, 8192³, bf16 and f16, in each order", "cuBLAS", _TILES, "gemm-b?f16-8192-[nt]+"),
        ("`matmul`, 4096³, likewise", "cuBLAS", _TILES, "gemm-b?f16-4096-[nt]+"),
        ("`matmul`, 5000³ and 8200³", "cuBLAS", _TILES, "gemm-.*-ragged"),
        ("`matmul` compiled for sm_80", "cuBLAS for sm_90", _TILES, "gemm-.*-sm80"),
        ("`matmul` in f8", "cuBLAS", _TILES, "gemm-f8-.*"),
        ("A product with bias and GELU", "PyTorch's two calls", _TILES, "gelu-.*"),
        ("A gated pair of products", "PyTorch's four calls", _TILES, "gated-.*"),
        ("A product that dequantises i8 weights", "PyTorch's two calls", _TILES, "gemm-quantised-.*"),
        ("Attention, 4096 tokens, heads of 128", "cuDNN", _TILES, "attention-.*-full"),
        ("The same, causal", "cuDNN", _TILES, "attention-.*-causal"),
        ("Axpy, softmax and RMS norm by rows", "A copy", _TILES, "(axpy|softmax|rms-norm)-.*"),
        ("All of these that have a twin in Triton", "Triton", "nvrtc-tiles", "Triton: .*"),
    ],
    "Libraries": [
        ("`matmul`, the mean of 20 transformer shapes", "cuBLAS", "blas", "transformer"),
        ("Each of those shapes", "cuBLAS", "blas", "transformer: .*"),
        ("Attention, with heads of 64 and 128", "cuDNN", "dnn", "attention-(64|128)-(full|causal|grouped)"),
        ("Softmax and norms, rows of 768 to 16,384", "A copy", "dnn", r"\w*(softmax|norm)-(768|\d{4,5})(-f32)?"),
        ("`conv2d`, the mean of ResNet-50's layers", "cuDNN", "conv", "conv-resnet"),
        ("`fft`, powers of two up to 4096", "cuFFT", "fft", "powers-of-two.*"),
        ("`fft` of 1000, 1009 and 2²⁰", "cuFFT", "fft", "fft-(1000|1009|1048576)"),
        ("SpMV, banded", "cuSPARSE", "sparse", "spmv-banded.*"),
        ("SpMV, power-law rows", "cuSPARSE", "sparse", "spmv-power-law.*"),
        ("`sum` of 2²⁸ f32", "PyTorch", "prim", "sum"),
        ("`cumsum` of 2²⁸ f32", "PyTorch", "prim", "cumsum"),
        ("Sorting 2²⁶ i32, with places and without", "PyTorch; CuPy", "prim", "sort(-keys)?"),
        ("`uniform` and `normal`, 1 GiB", "PyTorch", "random", ".*"),
        ("Collectives of 256 MiB, on one rank", "NCCL", "ccl", ".*-256MiB"),
        ("`all_reduce` of 4 KiB, on one rank", "NCCL", "ccl", ".*-4KiB"),
        ("The host's time for eight small calls", "PyTorch", "calls", "call-.*"),
    ],
    "A language model": [
        ("Decoding, Qwen3-4B's shape, random weights", "transformers", "llm", "qwen3-4B-random"),
        ("Decoding, Qwen3-32B's shape, random weights", "transformers", "llm", "qwen3-32B-random"),
        ("Their first token, after 512", "transformers", "llm", ".*: first token"),
        ("Decoding SmolLM2-135M on a CPU †", "transformers", "cpu-llm", "smollm2-135M"),
    ],
    "WGSL and SPIR-V": [
        ("Add, sum and softmax on `wgpu`", "The same on `cuda`", "wgpu", "(?!matmul).*"),
        ("Add, sum and softmax on `vulkan`", "The same on `cuda`", "vulkan", "(?!matmul).*"),
        ("`matmul`, 4096³, f32, on both", "cuBLAS", _SHADERS, "matmul-f32"),
        ("`matmul`, 4096³, f16, on `vulkan`", "cuBLAS", "vulkan", "matmul-f16"),
        ("The same in pieces of (128, 256)", "cuBLAS", "vulkan", "matmul-f16-wide"),
    ],
    "The CPU": [
        ("`a * x + y` †", "Parallel Numba", "cpu", "streaming"),
        ("`exp`, `sin` and `log1p`", "Parallel Numba", "cpu", "transcendental"),
        ("The Mandelbrot set", "Parallel Numba", "cpu", "mandelbrot"),
        ("`matmul`, 2048³ and 4096³, f32", "OpenBLAS", "cpu", "matmul .*"),
        ("Softmax by rows", "NumPy", "cpu", "softmax .*"),
        ("Collectives of 64 MiB, on two ranks †", "mpi4py", "mpi", ".*-64MiB"),
        ("Collectives of 4 MiB †", "mpi4py", "mpi", ".*-4MiB"),
        ("Collectives of 4 KiB †", "mpi4py", "mpi", ".*-4KiB"),
    ],
    "Compiling and launching": [
        ("A small kernel's compile", "NVRTC on its C++ twin", _THREADS, "cold-compile"),
        ("`matmul`'s compile, under `nvrtc`", "Triton", "nvrtc-tiles", "cold-gemm"),
        ("`matmul`'s compile, under `ptx`", "Triton", "ptx-tiles", "cold-gemm"),
        ("The proofs, for each of 90 idioms †", "20 ms", "prover", ".*"),
        ("Rebuilding 3 or 55 Rust kernels †", "`cargo build`", "cargo", ".*"),
        ("A new process's first launch", "Triton", _THREADS, "first-launch"),
        ("A whole process, from the disk cache", "Importing NumPy", "runtime", "warm-start"),
        ("A launch on Ruda's tensors", "`torch.add`", _THREADS, "launch-ruda"),
        ("The same launch", "Triton", _THREADS, "launch-ruda-triton"),
        ("A launch on PyTorch's tensors", "Triton", _THREADS, "launch-torch-triton"),
        ("A launch on NumPy's arrays", "`np.add`", "runtime", "launch-numpy"),
    ],
}
"""The work, its peer, and patterns for the suites and for the figures' names."""


@dataclass(frozen=True)
class Entry:
    work: str
    peer: str
    figures: list[Figure]

    @property
    def speeds(self) -> list[float]:
        return [figure.speed for figure in self.figures]

    @property
    def goal(self) -> float | None:
        return max((figure.goal for figure in self.figures if figure.goal), default=None)

    @property
    def is_missed(self) -> bool:
        return any(figure.speed < (figure.goal or 0) for figure in self.figures)


def read(files: list[Path]) -> dict[str, list[Entry]]:
    """A later figure takes the place of an earlier. Raises if a line has none, or if one with a goal has no line."""
    records = [json.loads(line) for file in files for line in file.read_text().splitlines()]
    figures = {(row["suite"], one["name"]): Figure(**one) for row in records for one in row.get("figures", ())}
    unshown = {key for key, figure in figures.items() if figure.goal and key[0] != "cpu-rust"}

    def entry(work: str, peer: str, *patterns: str) -> Entry:
        if not (keys := [key for key in figures if all(map(re.fullmatch, patterns, key))]):
            raise ValueError(f"the results have no figure for {work!r}. Run the suite {patterns[0]}.")
        unshown.difference_update(keys)
        return Entry(work, peer, [figures[key] for key in keys])

    groups = {title: [entry(*line) for line in lines] for title, lines in GROUPS.items()}
    if unshown:
        raise ValueError(f"{sorted(unshown)} have goals, but no line in {__file__}")
    return groups
