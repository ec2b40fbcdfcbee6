"""Continue a prompt with a Llama or Qwen3 model. All the arithmetic is Ruda's, on the device in RUDA_DEVICE."""

import argparse
import secrets
import signal
import sys
import time
from collections.abc import Iterator

from architecture import ModelError
from checkpoint import Checkpoint
from model import Model, require_room
from sampler import Sampler

import ruda


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument("--model", required=True, help="a folder, or a name on the Hugging Face Hub")
    parser.add_argument("--dtype", choices=("bf16", "f32"), default="bf16", help="of the weights and the cache")
    parser.add_argument("--max-tokens", type=int, default=256, metavar="N")
    parser.add_argument("--chat", action="store_true", help="put the prompt in the model's chat template")
    parser.add_argument("--top-k", type=int, metavar="K", help="sample from the K likeliest tokens")
    parser.add_argument(
        "--top-p", type=float, metavar="P", help="sample from the fewest that together have the share P"
    )
    parser.add_argument("--temperature", type=float, metavar="T", help="sample at this temperature; 1 by default")
    parser.add_argument("--seed", type=int, help="makes sampling repeatable")
    options = parser.parse_args()
    for name, most in ("max_tokens", None), ("top_k", None), ("top_p", 1), ("temperature", None):
        if (value := getattr(options, name)) is not None and not 0 < value <= (most or value):
            parser.error(f"--{name.replace('_', '-')} must be above 0" + f" and at most {most}" * bool(most))
    if options.temperature is not None and options.top_p is None:
        options.top_p = 1.0
    try:
        options.prompt.encode()
    except UnicodeError:
        parser.error("the prompt is not valid UTF-8")
    return options


def run(options: argparse.Namespace) -> None:
    client, dtype, checkpoint = ruda.ComputeClient(), getattr(ruda, options.dtype), Checkpoint(options.model)
    architecture, prompt = checkpoint.architecture, checkpoint.encode(options.prompt, options.chat)
    if not prompt:
        raise ModelError("the prompt has no tokens")
    if len(prompt) > architecture.context:
        raise ModelError(f"the prompt has {len(prompt):,} tokens, and the model's context is {architecture.context:,}")
    # The last token is never taken in.
    capacity = min(len(prompt) + options.max_tokens - 1, architecture.context)
    require_room(client, architecture, dtype, capacity)
    model = Model(architecture, checkpoint.load(client, dtype), capacity)
    seed = secrets.randbits(63) if options.seed is None else options.seed % 2**63
    tokens = model.generate(prompt, Sampler(options.top_k, options.top_p, options.temperature or 1.0, seed))

    stop_tokens, times = checkpoint.stop_tokens, []

    def until_the_end() -> Iterator[int]:
        for token in tokens:
            if token in stop_tokens:
                return
            times.append(time.perf_counter())
            yield token

    started = time.perf_counter()
    for text in checkpoint.spell(prompt, until_the_end()):
        print(text, end="", flush=True)
    print(flush=True)
    report = f"{len(prompt):,} tokens in and {len(times):,} out, on {client.capabilities.device}"
    if times:
        report += f"; the first after {times[0] - started:.2f} s, compiling included"
    if len(times) > 1:
        report += f"; then {(len(times) - 1) / (times[-1] - times[0]):,.1f} tokens per second"
    if len(prompt) + len(times) > architecture.context:
        report += "; the context is full"
    print(report, file=sys.stderr)


if __name__ == "__main__":
    # Ctrl-C, or a reader such as `head` that has had enough, ends it quietly.
    for name in signal.Signals.__members__.keys() & {"SIGINT", "SIGPIPE"}:
        signal.signal(signal.Signals[name], signal.SIG_DFL)
    try:
        run(parse())
    except (ModelError, OSError, ruda.DeviceError, ruda.ConfigError, ruda.UnsupportedError) as error:
        sys.exit(f"error: {'. '.join(line.rstrip('.') for line in str(error).splitlines())}")
