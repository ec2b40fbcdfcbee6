"""A decoder and its cache of keys and values, on one device. The residual stream is f32, whatever the weights are."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import fused
import numpy as np
from architecture import Architecture, ModelError
from fused import Linear, Norm, Rotation
from sampler import Sampler

import ruda
from ruda import f32, partition
from ruda.lib import dnn

STRETCH = 64
"""The cached tokens that one program attends to."""


class Layer(NamedTuple):
    before_attention: Norm
    qkv: tuple[Linear, ...]
    head_norms: tuple[Norm | None, ...]
    keys: ruda.Tensor
    values: ruda.Tensor
    output: Linear
    before_feed_forward: Norm
    gated: tuple[Linear, Linear]
    down: Linear


def require_room(client: ruda.ComputeClient, architecture: Architecture, dtype: Any, capacity: int) -> None:
    needed = (architecture.parameters + architecture.cached(capacity)) * np.dtype(dtype).itemsize
    if needed > (can := client.capabilities).memory_bytes:
        sizes = f"{needed / 2**30:,.1f} GiB, and {can.device} has {can.memory_bytes / 2**30:,.1f}"
        raise ModelError(f"the weights and a cache of {capacity:,} tokens need {sizes}")


class Model:
    def __init__(self, architecture: Architecture, weights: Mapping[str, ruda.Tensor], capacity: int) -> None:
        """It has room for `capacity` tokens. The weights have their names in a checkpoint, and are not copied."""
        self.architecture, self.capacity, self._weights = architecture, capacity, weights
        a, self._table = architecture, weights["model.embed_tokens.weight"]
        self.client = client = self._table.client
        self._layers = [self._layer(f"model.layers.{number}") for number in range(a.layers)]
        self._last_norm = Norm(weights["model.norm.weight"], a.eps)
        self._head = Linear(self._table if a.is_tied else weights["lm_head.weight"])
        self._rotation = Rotation(client.array(a.frequencies, f32), a.amplitude)

        self.token, self.position = client.zeros(1, ruda.i64), client.zeros(1, ruda.i32)
        """The next token to take in, and its place."""
        self.logits, self._x = client.empty(a.vocabulary, f32), client.empty(a.width, f32)
        parts = a.groups, ruda.cdiv(capacity, STRETCH), a.heads // a.groups
        self._new = client.empty((a.heads + 2 * a.groups, a.head_size), f32)
        self._mixed, self._shares = client.empty((*parts, a.head_size), f32), client.empty(parts, f32)
        self._attended = client.empty((a.groups, parts[2], a.head_size), f32)
        self._gated = client.empty(a.hidden, f32)
        self._steps: dict[Sampler, Any] = {}
        """The graph for the last sampler."""

    def _layer(self, prefix: str) -> Layer:
        a, weights = self.architecture, self._weights

        def linear(name: str) -> Linear:
            return Linear(weights[f"{prefix}.{name}_proj.weight"], weights.get(f"{prefix}.{name}_proj.bias"))

        def norm(name: str) -> Norm:
            return Norm(weights[f"{prefix}.{name}.weight"], a.eps)

        keys, values = (self.client.zeros((a.groups, self.capacity, a.head_size), self._table.dtype) for _ in "kv")
        return Layer(
            norm("input_layernorm"),
            tuple(linear(f"self_attn.{n}") for n in "qkv"),
            tuple(norm(f"self_attn.{n}_norm") if a.normalises_heads else None for n in "qk"),
            keys,
            values,
            linear("self_attn.o"),
            norm("post_attention_layernorm"),
            (linear("mlp.gate"), linear("mlp.up")),
            linear("mlp.down"),
        )

    def generate(self, prompt: Sequence[int], sample: Sampler) -> Iterator[int]:
        """Tokens, until the cache is full. After the first, each is one replay of a graph."""
        self.prefill(prompt)
        sample(self.logits, self.position, self.token)
        if (step := self._steps.get(sample)) is None:
            with self.client.capture() as step:
                self.decode()
                sample(self.logits, self.position, self.token)
            self._steps = {sample: step}
        yield int(self.token[0])
        for _ in range(len(prompt), self.capacity):
            step.replay()
            yield int(self.token[0])

    def decode(self) -> None:
        """Takes in `token`, and leaves the `logits` of the next."""
        a, x, heads = self.architecture, self._x, self._attended.shape[1]
        fused.embed.over((1, a.width))(self._table, self.token, x[None])
        for layer in self._layers:
            self._project(fused.project, layer.qkv, x, self._new.reshape(-1), layer.before_attention)
            cache = (partition(tensor, (1, STRETCH, a.head_size)) for tensor in (layer.keys, layer.values))
            parts = partition(self._mixed, (1, 1, heads, a.head_size)), partition(self._shares, (1, 1, heads))
            fused.attend_in_parts(self._new, self.position, self._rotation, layer.head_norms, *cache, *parts)
            each_head = partition(self._attended, (1, 1, a.head_size))
            fused.join_parts(self._mixed, self._shares, self.position, STRETCH, each_head)
            self._project(fused.project_and_add, layer.output, self._attended.reshape(-1), x)
            self._project(fused.project_and_gate, layer.gated, x, self._gated, layer.before_feed_forward, at_once=2)
            self._project(fused.project_and_add, layer.down, self._gated, x)
        fused.advance.over(1)(self.position)
        self._score()

    def _score(self) -> None:
        self._project(fused.project, (self._head,), self._x, self.logits, self._last_norm)

    def _project(
        self, kernel: Any, weights: Any, x: ruda.Tensor, out: ruda.Tensor, *norm: Norm, at_once: int = 1
    ) -> None:
        """Launches a kernel that multiplies `x` by so many matrices `at_once`."""
        if self.client.capabilities.device == "cpu":
            # One row at a time reads memory in order, which is twice as fast as four.
            rows, depth = 1, 64
        else:
            # A thread takes 8 or 16 elements of two rows in a step. With so few registers, many threads are loading.
            each_warp = 256 if len(x) <= 8192 else 512
            steps = ruda.cdiv(len(x), 5 * each_warp)
            warps = ruda.cdiv(len(x), steps * each_warp)
            kernel, rows, depth = kernel.tuned(warps=warps), 2 // at_once, warps * each_warp
        kernel(weights, x, *norm, partition(out, math.gcd(rows, self.architecture.head_size)), depth)

    def prefill(self, prompt: Sequence[int]) -> None:
        """Starts afresh, and leaves the `logits` of the token after these. Chunks keep the activations small."""
        tokens, chunk = self.client.array(prompt, ruda.i64), 256 * ruda.cdiv(self.architecture.width, 1024)
        for start in range(0, len(tokens), chunk):
            x = self._take_in(tokens[start : start + chunk], start)
        self._x[:], self.position[0] = x[-1], len(tokens)
        self._score()

    def _take_in(self, tokens: ruda.Tensor, start: int) -> ruda.Tensor:
        x = self.client.empty((len(tokens), self.architecture.width), f32)
        fused.embed.over(x.shape)(self._table, tokens, x)
        for layer in self._layers:
            pass_through(layer, self._rotation, x, start)
        return x


@ruda.planned
def pass_through(layer: Layer, rotation: Rotation, x: ruda.Tensor, start: int) -> None:
    """Takes a row of `x` for each token from `start` on. The layers are alike, so most follow an earlier one's plan."""
    (count, width), size, end = x.shape, layer.keys.shape[2], start + len(x)
    normal = x.client.empty(x.shape, layer.keys.dtype)

    def linears(norm: Norm, *chosen: Linear) -> list[ruda.Tensor]:
        dnn.rms_norm(x, (width,), *norm, out=normal)
        return [dnn.linear(normal, *linear) for linear in chosen]

    q, k, v = (one.reshape(count, -1, size).transpose(1, 0, 2) for one in linears(layer.before_attention, *layer.qkv))
    turned = x.client.empty(q.shape, q.dtype)
    for heads, norm, out in zip((q, k), layer.head_norms, (turned, layer.keys[:, start:end]), strict=True):
        fused.rotate(heads, start, rotation, norm, partition(out, (1, 16, size)))
    layer.values[:, start:end] = v
    keys, values = layer.keys[:, :end], layer.values[:, :end]
    dnn.scaled_dot_product_attention(turned, keys, values, "causal_lower_right", enable_gqa=True, out=q)
    fused.add.over(x.shape)(dnn.linear(q.transpose(1, 0, 2).reshape(count, -1), *layer.output), x)
    opening, signal = linears(layer.before_feed_forward, *layer.gated)
    fused.gate.over(signal.shape)(opening, signal)
    fused.add.over(x.shape)(dnn.linear(signal, *layer.down), x)
