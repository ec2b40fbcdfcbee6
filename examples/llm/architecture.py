"""The shape of a Llama or Qwen3 model, from the `config.json` that transformers writes."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np


class ModelError(Exception):
    """Its text is one line for the user."""


@dataclass(frozen=True)
class Architecture:
    layers: int
    width: int
    hidden: int
    """The width inside each layer's feed-forward network."""
    heads: int
    groups: int
    """The heads of a group share their keys and values."""
    head_size: int
    vocabulary: int
    context: int
    eps: float
    is_tied: bool
    """The embedding table also gives the logits."""
    normalises_heads: bool
    attention_bias: bool
    feed_forward_bias: bool
    frequencies: tuple[float, ...]
    """The radians by which each pair of a head's elements turns from one position to the next."""
    amplitude: float

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> "Architecture":
        if (family := config.get("model_type")) not in ("llama", "qwen3"):
            raise ModelError(f"the architecture {family!r} is unknown: this engine runs llama and qwen3")
        for key, usual in ("hidden_act", "silu"), ("use_sliding_window", False), ("quantization_config", None):
            if config.get(key, usual) != usual:
                raise ModelError(f"config.json has {key} = {config[key]!r}, which this engine cannot run")
        try:
            width, heads = config["hidden_size"], config["num_attention_heads"]
            head_size = config.get("head_dim") or (128 if family == "qwen3" else width // heads)
            return cls(
                config["num_hidden_layers"],
                width,
                config["intermediate_size"],
                heads,
                config.get("num_key_value_heads") or heads,
                head_size,
                config["vocab_size"],
                config["max_position_embeddings"],
                config.get("rms_norm_eps", 1e-6),
                config.get("tie_word_embeddings", False),
                family == "qwen3",
                config.get("attention_bias", False),
                config.get("mlp_bias", False),
                *_rotation(config, head_size),
            )
        except KeyError as error:
            raise ModelError(f"config.json has no {error}") from None
        except (ArithmeticError, AttributeError, TypeError, ValueError) as error:
            raise ModelError(f"config.json has a value of the wrong kind: {error}") from None

    def __post_init__(self) -> None:
        sizes = self.layers, self.width, self.hidden, self.heads, self.groups, self.head_size, self.vocabulary
        if not all(type(size) is int and size > 0 for size in (*sizes, self.context)):
            raise ModelError("config.json has a size that is not a positive integer")
        if self.heads % self.groups:
            raise ModelError(f"config.json has {self.heads} heads, which do not make {self.groups} equal groups")

    def shapes(self) -> Iterator[tuple[str, tuple[int, ...]]]:
        """Each weight of a checkpoint."""
        queries, keys = self.heads * self.head_size, self.groups * self.head_size
        attention = {"q": (queries, self.width), "k": (keys, self.width), "v": (keys, self.width)}
        linears = {f"self_attn.{n}_proj": shape for n, shape in (attention | {"o": (self.width, queries)}).items()}
        linears |= {f"mlp.{n}_proj": (self.hidden, self.width) for n in ("gate", "up")}
        linears |= {"mlp.down_proj": (self.width, self.hidden)}
        norms = {f"{n}_layernorm": self.width for n in ("input", "post_attention")}
        norms |= {f"self_attn.{n}_norm": self.head_size for n in "qk" if self.normalises_heads}
        yield "model.embed_tokens.weight", (self.vocabulary, self.width)
        for prefix in (f"model.layers.{layer}" for layer in range(self.layers)):
            yield from ((f"{prefix}.{name}.weight", (length,)) for name, length in norms.items())
            for name, shape in linears.items():
                yield f"{prefix}.{name}.weight", shape
                if self.feed_forward_bias if name.startswith("mlp") else self.attention_bias:
                    yield f"{prefix}.{name}.bias", shape[:1]
        yield "model.norm.weight", (self.width,)
        if not self.is_tied:
            yield "lm_head.weight", (self.vocabulary, self.width)

    @property
    def parameters(self) -> int:
        return sum(math.prod(shape) for _, shape in self.shapes())

    def cached(self, tokens: int) -> int:
        """How many numbers the keys and values of so many tokens are."""
        return 2 * self.layers * self.groups * tokens * self.head_size


def _rotation(config: Mapping[str, Any], head_size: int) -> tuple[tuple[float, ...], float]:
    """To reach past the context that it was trained on, a model slows its slow pairs by a `factor`."""
    rope = config.get("rope_scaling") or config.get("rope_parameters") or {}
    kind = rope.get("rope_type", rope.get("type", "default"))
    theta = rope.get("rope_theta", config.get("rope_theta", 1e4))
    pairs, amplitude = np.arange(head_size // 2), 1.0
    plain = theta ** (-2 * pairs / head_size)
    trained = rope.get("original_max_position_embeddings", config["max_position_embeddings"])
    factor = rope.get("factor") or config["max_position_embeddings"] / trained
    if kind in ("default", "linear"):
        slowed = np.full(len(pairs), kind == "linear", float)
    elif kind == "llama3":
        low, high = rope["low_freq_factor"], rope["high_freq_factor"]
        slowed = 1 - np.clip((trained * plain / math.tau - low) / (high - low), 0, 1)
    elif kind == "yarn" and "mscale" not in rope and rope.get("truncate", True):
        turns = rope.get("beta_fast") or 32, rope.get("beta_slow") or 1
        fast, slow = (head_size / 2 * math.log(trained / math.tau / n, theta) for n in turns)
        first, last = max(math.floor(fast), 0), min(math.ceil(slow), head_size - 1)
        slowed = np.clip((pairs - first) / max(last - first, 1e-3), 0, 1)
        amplitude = rope.get("attention_factor") or 1 + 0.1 * math.log(max(factor, 1))
    else:
        raise ModelError(f"config.json has the rotary embedding {rope}, which this engine cannot run")
    return tuple(plain * (1 - slowed + slowed / factor)), amplitude
