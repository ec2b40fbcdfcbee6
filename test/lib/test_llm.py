"""The engine in examples/llm, beside transformers."""

import importlib
import itertools
import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest

import ruda
from ruda.driver import plans
from ruda.driver.kernel import Launch

if not os.environ.get("CI"):
    pytest.importorskip("transformers", reason="transformers is not installed")

FOLDER = Path(__file__).parents[2] / "examples/llm"
SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SMALL = {"vocab_size": 300, "hidden_size": 96, "intermediate_size": 136, "num_hidden_layers": 2}
SMALL |= {"num_attention_heads": 6, "max_position_embeddings": 512, "initializer_range": 0.1}
LLAMA3 = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}
YARN = {"rope_type": "yarn", "rope_theta": 1e4, "factor": 4.0, "original_max_position_embeddings": 128}
CONFIGS = {
    "llama": (
        "Llama",
        {"num_key_value_heads": 2, "rope_parameters": {"rope_type": "llama3", "rope_theta": 5e3} | LLAMA3},
    ),
    "qwen3": ("Qwen3", {"num_key_value_heads": 3, "head_dim": 32, "tie_word_embeddings": True}),
    "llama-biased": ("Llama", {"attention_bias": True, "mlp_bias": True, "vocab_size": 301, "intermediate_size": 75}),
    "qwen3-yarn": ("Qwen3", {"num_key_value_heads": 1, "head_dim": 32, "rope_parameters": YARN}),
}


@pytest.fixture
def engine(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return SimpleNamespace(**{name: importlib.import_module(name) for name in ("checkpoint", "model", "sampler")})


def saved(folder, name):
    """A random model, whose token n is the word wn. Its files are shards, as a large model's are."""
    import tokenizers
    import torch
    import transformers

    family, options = CONFIGS[name]
    torch.manual_seed(0)
    made = getattr(transformers, f"{family}ForCausalLM")(getattr(transformers, f"{family}Config")(**SMALL | options))
    for parameter in made.requires_grad_(False).parameters():
        parameter += 0.2 * torch.randn_like(parameter) * (parameter.ndim == 1)
    made.save_pretrained(folder, max_shard_size="200KB")
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({f"w{n}": n for n in range(300)}, "w0"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.save(str(folder / "tokenizer.json"))
    return made.eval()


def generate(*arguments):
    done = subprocess.run([sys.executable, FOLDER / "generate.py", *arguments], capture_output=True, text=True)
    return done.returncode, done.stdout, done.stderr


CASES = [("llama", "f32"), ("qwen3", "f32"), ("qwen3", "bf16"), ("llama-biased", "f32"), ("qwen3-yarn", "f32")]


@pytest.mark.only("cpu", "wgpu", "cuda")
@pytest.mark.parametrize("name, dtype", CASES)
def test_the_logits_are_those_of_transformers(engine, client, torch, tmp_path, name, dtype):
    if client.capabilities.model.startswith("llvmpipe") and (name, dtype) not in CASES[:2]:
        pytest.skip("a software adapter runs one model of each family")
    tokens, first = np.random.default_rng(0).integers(300, size=323), 317
    expected = saved(tmp_path, name)(torch.from_numpy(tokens)[None]).logits[0].numpy()
    checkpoint = engine.checkpoint.Checkpoint(str(tmp_path))
    model = engine.model.Model(checkpoint.architecture, checkpoint.load(client, getattr(ruda, dtype)), 400)
    # The prompt is two chunks, and the steps cross from one stretch of the cache to the next.
    model.prefill(tokens[:first].tolist())
    for place in range(first, len(tokens)):
        error = abs(model.logits.numpy() - expected[place - 1]).max() / expected.std()
        assert error < {"f32": 1e-4, "bf16": 0.1}[dtype], place
        model.token[0] = tokens[place]
        model.decode()


@pytest.mark.only("cpu", "cuda")
def test_later_prompts_follow_plans_and_the_kept_graph_and_give_what_a_new_engine_does(engine, client, tmp_path):
    saved(tmp_path, "qwen3")
    checkpoint = engine.checkpoint.Checkpoint(str(tmp_path))
    weights = checkpoint.load(client, ruda.f32)

    def answer(model, prompt):
        tokens = list(itertools.islice(model.generate(prompt, engine.sampler.Sampler()), 4))
        return tokens, model.logits.numpy().tobytes()

    prompts, expected = np.random.default_rng(0).integers(300, size=(3, 317)).tolist(), []
    for prompt in prompts:
        plans.forget()
        expected.append(answer(engine.model.Model(checkpoint.architecture, weights, 400), prompt))
    used = engine.model.Model(checkpoint.architecture, weights, 400)
    assert answer(used, prompts[0]) == expected[0]
    with mock.patch.object(Launch, "__call__", autospec=True, side_effect=Launch.__call__) as launch:
        assert [answer(used, prompt) for prompt in prompts[1:]] == expected[1:]
    assert not {"rotate", "gate"} & {call.args[0]._kernel.__name__ for call in launch.call_args_list}


@pytest.mark.only("cpu")
def test_greedy_text_is_that_of_transformers(torch):
    import transformers

    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    except OSError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{SMOL} cannot be fetched: {error}")
    question = [{"role": "user", "content": "Why is the sky blue? Answer like a café's chalkboard ☕"}]
    prompt = tokenizer.apply_chat_template(question, add_generation_prompt=True, return_tensors="pt", return_dict=True)
    theirs = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype=torch.float32)
    tokens = theirs.generate(**prompt, max_new_tokens=48, do_sample=False)[0, prompt["input_ids"].shape[1] :]
    code, text, report = generate("--model", SMOL, "--dtype=f32", "--max-tokens=48", "--chat", question[0]["content"])
    assert (code, text) == (0, tokenizer.decode(tokens, skip_special_tokens=True) + "\n"), report
    assert len(tokens) > 20 and "tokens per second" in report


@pytest.mark.only("cpu", "wgpu", "cuda")
@pytest.mark.parametrize("top_k, top_p, temperature", [(3, None, 1), (None, 0.6, 2), (900, 0.95, 1), (5, None, 1e-60)])
def test_sampling_draws_from_the_kept_tokens_by_their_odds(engine, client, top_k, top_p, temperature):
    from ruda.lib import random

    logits = np.random.default_rng(0).standard_normal(3000).astype(np.float32)
    order = np.argsort(-logits)[:top_k]
    running = np.cumsum(np.exp((logits[order] - logits.max()).astype(float) / temperature))
    kept = running[min(np.searchsorted(running, (top_p or 1) * running[-1]), len(running) - 1)]
    sample, out = engine.sampler.Sampler(top_k, top_p, temperature, seed=5), client.zeros(1, ruda.i64)
    for position in range(20):
        sample(client.array(logits), client.array([position], ruda.i32), out)
        assert int(out[0]) == order[np.searchsorted(running, (1 - random.uniform(5, position)) * kept)]


@pytest.mark.only("cpu", "cuda")
def test_a_seed_repeats_a_sample_until_the_context_is_full(tmp_path):
    saved(tmp_path, "qwen3").generation_config.__class__(eos_token_id=None).save_pretrained(tmp_path)
    runs = [generate("--model", tmp_path, "--top-k=20", "--seed=1", "w5 " * 500) for _ in range(2)]
    assert runs[0][:2] == runs[1][:2] and len(runs[0][1].split()) == 13 and "the context is full" in runs[0][2]


@pytest.mark.only("cpu")
def test_text_survives_split_and_invalid_characters(engine, tmp_path):
    from tokenizers import Tokenizer, decoders, models

    pieces = {f"<0x{byte:02X}>": byte for byte in range(256)} | {"▁a": 256, "b": 257}
    tokenizer = Tokenizer(models.BPE(pieces, [], byte_fallback=True))
    steps = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1, 0)]
    tokenizer.decoder = decoders.Sequence(steps)
    tokenizer.enable_truncation(2)
    tokenizer.enable_padding(length=9)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    (tmp_path / "config.json").write_text(json.dumps(SMALL | {"model_type": "llama"}))
    with pytest.raises(engine.checkpoint.ModelError, match="is a file"):
        engine.checkpoint.Checkpoint(str(tmp_path / "config.json"))
    checkpoint = engine.checkpoint.Checkpoint(str(tmp_path))
    assert (prompt := checkpoint.encode("b\ufffd", chat=False)) == [257, *"\ufffd".encode()]
    tokens = [256, *"☕é".encode(), 0xE2, 256, 257, 0xE2]
    assert list(checkpoint.spell(prompt, tokens)) == [" a", "☕", "é", "\ufffd a", "b", "\ufffd"]


@pytest.mark.only("cpu")
def test_each_problem_gets_one_line(tmp_path):
    def refusal(*arguments, **changes):
        (tmp_path / "config.json").write_text(json.dumps(config | changes))
        code, text, report = generate("--model", tmp_path, *arguments)
        assert (code, text, len(report.splitlines())) == (1, "", 1), report
        return report

    saved(tmp_path, "llama")
    config = json.loads((tmp_path / "config.json").read_text())
    assert "the architecture 'gpt2' is unknown" in refusal("w1", model_type="gpt2")
    assert "GiB, and cpu has" in refusal("w1", hidden_size=1 << 30)
    assert "has 513 tokens, and the model's context is 512" in refusal("w1 " * 513)
    assert "not a positive integer" in refusal("w1", num_hidden_layers="2")
    assert "gives the token 250" in refusal("w250", vocab_size=200)
    assert "has no chat template" in refusal("w1", "--chat")
    assert "but config.json says (300, 192)" in refusal("w1", hidden_size=192)
    (shard := sorted(tmp_path.glob("*.safetensors"))[-1]).write_bytes(shard.read_bytes()[:-9])
    assert f"{shard.name} is damaged" in refusal("w1")
    shard.unlink()
    assert f"has no {shard.name}" in refusal("w1")
    (tmp_path / "tokenizer.json").unlink()
    assert "has no tokenizer.json" in refusal("w1")
