"""Continue a prompt with a Llama or Qwen3 model. All the arithmetic is Ruda's, on the device in RUDA_DEVICE."""

import argparse
import itertools
import secrets
import signal
import sys
import time

from architecture import ModelError
from checkpoint import Checkpoint
from model import Model, require_room
from sampler import Sampler
from tokenizers.decoders import DecodeStream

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
    parser.add_argument("--temperature", type=float, metavar="T", help="of that sampling; 1 by default")
    parser.add_argument("--seed", type=int, help="makes that sampling repeatable")
    options = parser.parse_args()
    for name, most in ("max_tokens", None), ("top_k", None), ("top_p", 1), ("temperature", None):
        if (value := getattr(options, name)) is not None and not 0 < value <= (most or value):
            parser.error(f"--{name.replace('_', '-')} must be above 0" + f" and at most {most}" * bool(most))
    if options.temperature is not None and options.top_k is None and options.top_p is None:
        parser.error("--temperature needs --top-k or --top-p")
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

    stream, stop_tokens, times = DecodeStream(prompt, skip_special_tokens=True), checkpoint.stop_tokens, []
    started = time.perf_counter()
    for token in itertools.takewhile(lambda token: token not in stop_tokens, tokens):
        times.append(time.perf_counter())
        print(stream.step(checkpoint.tokenizer, token) or "", end="", flush=True)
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
    except (ModelError, ruda.DeviceError, ruda.ConfigError) as error:
        sys.exit(f"error: {'. '.join(line.rstrip('.') for line in str(error).splitlines())}")
