"""The engine in examples/llm beside transformers: greedy decoding of one sequence, with each token read by the host."""

import itertools
import os
import platform
import statistics
import sys
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import torch
import transformers

import ruda

from .harness import Check, Unavailable

sys.path.append(str(Path(__file__).parents[1] / "examples/llm"))
from architecture import Architecture
from model import Model
from sampling import Sampler

ON_CPU = os.environ.get("RUDA_DEVICE") == "cpu"
CONTEXT, ROUNDS = 512, 3

_QWEN3 = {"vocab_size": 151_936, "num_key_value_heads": 8, "head_dim": 128, "max_position_embeddings": 40_960}
_FIELDS = "hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "tie_word_embeddings"
SHAPES = {"4B": (2560, 9728, 36, 32, True), "32B": (5120, 25_600, 64, 64, False)}


def hardware():
    if not (ON_CPU or torch.cuda.is_available()):
        raise Unavailable("PyTorch sees no GPU")
    model = f"{platform.machine()}, {torch.get_num_threads()} threads" if ON_CPU else torch.cuda.get_device_name()
    return f"{model}, transformers {transformers.__version__}"


def random_qwen3(size):
    config = transformers.Qwen3Config(**_QWEN3, **dict(zip(_FIELDS, SHAPES[size], strict=True)))
    torch.cuda.empty_cache()
    with torch.device("cuda"):
        return transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).eval()


def smol():
    return transformers.AutoModelForCausalLM.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.float32)


@torch.inference_mode()
def their_steps(theirs, prompt, follow=None):
    """Each token with its logits. It takes in the tokens to `follow` in place of its own."""
    tokens, cache = prompt, None
    for step in itertools.count():
        result = theirs(torch.tensor([tokens], device=theirs.device), past_key_values=cache, logits_to_keep=1)
        cache, logits = result.past_key_values, result.logits[0, -1]
        yield (token := int(logits.argmax())), logits
        tokens = [follow[step] if follow else token]


def rates(steps, count):
    """Seconds to the first token, and tokens a second from then on."""
    start = time.perf_counter()
    times = [time.perf_counter() for _ in itertools.islice(steps, count + 1)]
    return times[0] - start, count / (times[-1] - times[0])


def bytes_in_use():
    if ON_CPU:
        return tracemalloc.get_traced_memory()[1]
    free, total = torch.cuda.mem_get_info()
    return total - free


def decoding(make, goal):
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

    errors = []
    for (_, logits), (_, expected) in zip(found, their_steps(theirs, prompt, [one for one, _ in found]), strict=False):
        expected = expected.float().cpu().numpy()
        errors.append(np.linalg.norm(logits - expected) / np.linalg.norm(expected))
    # transformers also rounds the residual stream to bf16, in each of dozens of layers.
    assert max(errors) < (1e-4 if size == 4 else 0.1), f"the logits are off by {max(errors):.1%}"

    rounds = []
    for _ in range(ROUNDS):
        rounds.append(rates(ours.generate(prompt, Sampler()), count) + rates(their_steps(theirs, prompt), 16))
    first, rate, their_first, their_rate = map(statistics.median, zip(*rounds, strict=True))
    read = held - (0 if architecture.is_tied else architecture.vocabulary * architecture.width * size) + cached
    least = their_rate if goal == "transformers" else goal
    verdict = f"goal >= {goal} {'met' if rate >= least else 'MISSED'}" if goal else ""
    return (
        f"{rate:6.1f} tokens/s   {read * rate / 1e9:,.0f} GB/s   transformers {their_rate:5.1f}   {verdict}\n"
        f"    first token {first * 1e3:.1f} ms, transformers {their_first * 1e3:.1f}; logits within {max(errors):.1e}; "
        f"memory {(held + grown) / (held + cached):.3f} x weights and cache"
    )


BENCHMARKS = (
    [Check("smollm2-135M", partial(decoding, smol, "transformers"))]
    if ON_CPU
    else [
        Check(f"qwen3-{size}-random", partial(decoding, partial(random_qwen3, size), goal))
        for size, goal in (("4B", 260), ("32B", None))
    ]
)
