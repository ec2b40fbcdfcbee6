"""Train with a fused activation as a PyTorch operator: eagerly, under torch.compile, and on a GPU as a CUDA graph."""

import argparse
import math
import time
from collections.abc import Callable

import torch
from torch import Tensor, nn

import ruda

STEPS, BATCH, WIDTH = 30, 256, 64

Activation = Callable[[Tensor, Tensor], Tensor]


def sigmoid(x: float) -> float:
    return 1 / (1 + math.exp(-x))


@ruda.kernel
def forward_kernel(gate: ruda.ReadOnly, up: ruda.ReadOnly, out: ruda.Tensor) -> None:
    assert gate.shape == up.shape == out.shape
    at = ruda.position()
    out[at] = gate[at] * sigmoid(gate[at]) * up[at]


@ruda.kernel
def backward_kernel(
    d_out: ruda.ReadOnly, gate: ruda.ReadOnly, up: ruda.ReadOnly, d_gate: ruda.Tensor, d_up: ruda.Tensor
) -> None:
    assert d_out.shape == gate.shape == up.shape == d_gate.shape == d_up.shape
    at = ruda.position()
    g = gate[at]
    s = sigmoid(g)
    d_gate[at] = d_out[at] * up[at] * s * (1 + g * (1 - s))
    d_up[at] = d_out[at] * g * s


@torch.library.custom_op("example::swiglu", mutates_args=())
def swiglu(gate: Tensor, up: Tensor) -> Tensor:
    forward_kernel.over(gate.shape)(gate, up, out := gate.new_empty(gate.shape))
    return out


@torch.library.custom_op("example::swiglu_backward", mutates_args=())
def swiglu_backward(d_out: Tensor, gate: Tensor, up: Tensor) -> tuple[Tensor, Tensor]:
    d_gate, d_up = gate.new_empty(gate.shape), up.new_empty(up.shape)
    backward_kernel.over(gate.shape)(d_out, gate, up, d_gate, d_up)
    return d_gate, d_up


# torch.compile traces with tensors that have no memory, and needs only the results' shapes.
swiglu.register_fake(lambda gate, up: gate.new_empty(gate.shape))
swiglu_backward.register_fake(lambda d_out, gate, up: (gate.new_empty(gate.shape), up.new_empty(up.shape)))
swiglu.register_autograd(
    lambda ctx, d_out: swiglu_backward(d_out, *ctx.saved_tensors),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
)


class Model(nn.Module):
    def __init__(self, activation: Activation) -> None:
        super().__init__()
        self.activation, self.widen, self.narrow = activation, nn.Linear(WIDTH, 8 * WIDTH), nn.Linear(4 * WIDTH, 1)

    def forward(self, x: Tensor) -> Tensor:
        # The halves are strided views, which the kernels read in place.
        return self.narrow(self.activation(*self.widen(x).chunk(2, dim=-1)))


def train(activation: Activation, device: str, backend: str | None = None, graphed: bool = False) -> float:
    """Gives the last loss."""
    torch.manual_seed(0)
    x = torch.randn(BATCH, WIDTH, device=device)
    y, model = x[:, :1] * x[:, 1:2], Model(activation).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    predict = torch.compile(model, backend=backend, fullgraph=True) if backend else model

    def step() -> Tensor:
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(predict(x), y)
        loss.backward()
        optimizer.step()
        return loss.detach()

    if not graphed:
        return float([step() for _ in range(STEPS)][-1])
    # Kernels compile at their first launch, which must come before the capture.
    stream, graph, warm_steps = torch.cuda.Stream(), torch.cuda.CUDAGraph(), 3
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(warm_steps):
            step()
    with torch.cuda.graph(graph, stream=stream):
        loss = step()
    for _ in range(STEPS - warm_steps):
        graph.replay()
    return float(loss)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="inductor", help="torch.compile's")
    backend, device = parser.parse_args().backend, "cuda" if torch.cuda.is_available() else "cpu"
    expected = train(lambda gate, up: nn.functional.silu(gate) * up, device)
    print(f"{'PyTorch alone':24} loss {expected:.6f} after {STEPS} steps on {device}")
    modes = {"Ruda": (None, False), "Ruda, compiled": (backend, False), "Ruda, compiled, graphed": (backend, True)}
    for name, (compiler, graphed) in modes.items():
        if device == "cuda" or not graphed:
            start, loss = time.perf_counter(), train(swiglu, device, compiler, graphed)
            print(f"{name:24} loss {loss:.6f} in {time.perf_counter() - start:.1f} s, compiling included")
            if not math.isclose(loss, expected, rel_tol=1e-3):
                raise SystemExit("That differs from PyTorch's own result.")


if __name__ == "__main__":
    main()
