"""The engine in examples/llm beside transformers: greedy decoding of one sequence, with each token read by the host."""

import gc
import itertools
import os
import platform
import statistics
import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import torch
import transformers

import ruda

from .harness import Check, Figure, Line, Unavailable

sys.path.append(str(Path(__file__).parents[1] / "examples/llm"))
from architecture import Architecture
from model import Model
from sampler import Sampler

ON_CPU = os.environ.get("RUDA_DEVICE") == "cpu"
CONTEXT, ROUNDS = 512, 3

_QWEN3 = {"vocab_size": 151_936, "num_key_value_heads": 8, "head_dim": 128, "max_position_embeddings": 40_960}
_FIELDS = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "tie_word_embeddings"
SHAPES = {"4B": (2560, 9728, 36, 32, True), "32B": (5120, 25_600, 64, 64, False)}


def hardware():
    transformers.logging.disable_progress_bar()
    if not (ON_CPU or torch.cuda.is_available()):
        raise Unavailable("PyTorch sees no GPU")
    model = f"{platform.machine()}, {torch.get_num_threads()} threads" if ON_CPU else torch.cuda.get_device_name()
    return f"{model}, transformers {transformers.__version__}"


def random_qwen3(size):
    config = transformers.Qwen3Config(**_QWEN3, **dict(zip(_FIELDS, SHAPES[size], strict=True)))
    gc.collect()
    torch.cuda.empty_cache()
    with torch.device("cuda"):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def smol():
    return transformers.AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32)


def our_times(ours, prompt, count):
    tokens = itertools.islice(ours.generate(prompt, Sampler()), count)
    return [time.perf_counter(), *(time.perf_counter() for _ in tokens)]


def their_times(theirs, prompt, count):
    """A streamer is given the prompt, and then each token."""
    times, tokens = [], torch.tensor([prompt], device=theirs.device)
    streamer = SimpleNamespace(put=lambda _: times.append(time.perf_counter()), end=lambda: None)
    lengths = {"min_new_tokens": count, "max_new_tokens": count}
    theirs.generate(tokens, attention_mask=torch.ones_like(tokens), do_sample=False, streamer=streamer, **lengths)
    return times


def rates(times):
    """Seconds to the first token, and tokens a second from then on."""
    start, first, *rest = times
    return first - start, len(rest) / (rest[-1] - first)


def bytes_in_use():
    if ON_CPU:
        return tracemalloc.get_traced_memory()[1]
    free, total = torch.cuda.mem_get_info()
    return total - free


def decoding(name, make, goal):
    theirs, count = make(), 32 if ON_CPU else 128
    architecture = Architecture.of(theirs.config.to_dict())
    weights = {name: ruda.asarray(tensor) for name, tensor in theirs.state_dict().items()}
    if ON_CPU:
        # As the engine holds them. On a GPU there is no room for a second copy.
        weights = {name: ruda.ComputeClient().array(weights[name]) for name, _ in architecture.shapes()}
    prompt = np.random.default_rng(0).integers(architecture.vocabulary, size=CONTEXT).tolist()

    before = bytes_in_use()
    ours = Model(architecture, weights, CONTEXT + count)
    found = [(token, ours.logits.numpy()) for token in itertools.islice(ours.generate(prompt, Sampler()), 4)]
    if ON_CPU:
        tracemalloc.start()
        next(Model(architecture, weights, CONTEXT + count).generate(prompt, Sampler()))
    grown = bytes_in_use() - before
    tracemalloc.stop()
    size = theirs.dtype.itemsize
    held, cached = architecture.parameters * size, architecture.cached(CONTEXT + count) * size

    with torch.inference_mode():
        tokens = torch.tensor([prompt + [token for token, _ in found[:-1]]], device=theirs.device)
        expected = theirs(tokens, logits_to_keep=len(found)).logits[0].float().cpu().numpy()
    errors = np.linalg.norm([logits for _, logits in found] - expected, axis=1) / np.linalg.norm(expected, axis=1)
    # transformers also rounds the residual stream to bf16, in each of dozens of layers.
    assert max(errors) < (1e-4 if size == 4 else 0.1), f"the logits are off by {max(errors):.1%}"

    rounds = []
    for _ in range(ROUNDS):
        rounds.append(rates(our_times(ours, prompt, count)) + rates(their_times(theirs, prompt, 32)))
    first, rate, their_first, their_rate = map(statistics.median, zip(*rounds, strict=True))
    read = held - (0 if architecture.is_tied else architecture.vocabulary * architecture.width * size) + cached
    least = their_rate if goal == "transformers" else goal
    verdict = f"goal >= {goal} {'met' if rate >= least else 'MISSED'}" if goal else ""
    return Line(
        f"{rate:6.1f} tokens/s   {read * rate / 1e9:,.0f} GB/s   transformers {their_rate:5.1f}   {verdict}\n"
        f"    first token {first * 1e3:.1f} ms, transformers {their_first * 1e3:.1f}; logits within {max(errors):.1e}; "
        f"memory {(held + grown) / (held + cached):.3f} x weights and cache",
        Figure(name, rate / their_rate, least and least / their_rate, rate, "tokens/s"),
        Figure(f"{name}: first token", their_first / first, None, first, "s"),
    )


_MODELS = (
    [("smollm2-135M", smol, "transformers")]
    if ON_CPU
    else [(f"qwen3-{size}-random", partial(random_qwen3, size), goal) for size, goal in (("4B", 260), ("32B", None))]
)
BENCHMARKS = [Check(name, partial(decoding, name, make, goal)) for name, make, goal in _MODELS]
