"""A model's files, in a folder or on the Hugging Face Hub."""

import json
import sys
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import huggingface_hub
import jinja2.sandbox
import ml_dtypes  # noqa: F401  (without it, safetensors cannot give bf16 to NumPy)
import safetensors
import tokenizers
from architecture import Architecture, ModelError
from huggingface_hub.errors import HFValidationError
from huggingface_hub.utils.tqdm import disable_progress_bars

import ruda


class Checkpoint:
    def __init__(self, name: str) -> None:
        """It fetches only the small files. The weights wait until they are known to fit."""
        self._name = name
        self._folder = self._fetch("*.json", "*.jinja")
        self._config = self._json("config.json")
        self.architecture = Architecture.of(self._config)
        try:
            self.tokenizer = tokenizers.Tokenizer.from_str(self._text("tokenizer.json"))
        except ModelError:
            raise
        except Exception as error:
            raise ModelError(f"{self._folder / 'tokenizer.json'} is damaged: {error}") from None
        # The file may keep these from training, and they would change the prompt.
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()

    def _fetch(self, *patterns: str) -> Path:
        if (folder := Path(self._name).expanduser()).is_dir():
            return folder
        if folder.exists():
            raise ModelError(f"{self._name} is a file: give the folder that holds config.json")
        if not sys.stderr.isatty():
            disable_progress_bars()
        try:
            return Path(huggingface_hub.snapshot_download(self._name, allow_patterns=list(patterns)))
        except HFValidationError:
            raise ModelError(f"there is no folder {self._name}") from None
        except OSError as error:
            reason = str(error).strip().splitlines()[0]
            raise ModelError(f"{self._name} is no folder, and could not be fetched from the Hub: {reason}") from None

    def _text(self, file: str) -> str:
        try:
            return (self._folder / file).read_text("utf-8-sig")
        except FileNotFoundError:
            raise ModelError(f"{self._name} has no {file}") from None

    def _json(self, file: str, optional: bool = False) -> dict[str, Any]:
        try:
            return {} if optional and not (self._folder / file).exists() else {**json.loads(self._text(file))}
        except (ValueError, TypeError) as error:
            raise ModelError(f"{self._folder / file} is damaged: {error}") from None

    @property
    def stop_tokens(self) -> set[int]:
        given = (self._config | self._json("generation_config.json", optional=True)).get("eos_token_id")
        return set(given) if isinstance(given, list) else set() if given is None else {given}

    def encode(self, prompt: str, chat: bool) -> list[int]:
        # A template writes the special tokens itself.
        text = self._as_chat(prompt) if chat else prompt
        tokens = list(self.tokenizer.encode(text, add_special_tokens=not chat).ids)
        if max(tokens, default=0) >= self.architecture.vocabulary:
            raise ModelError(f"tokenizer.json gives the token {max(tokens)}, which the model does not have")
        return tokens

    def spell(self, prompt: list[int], tokens: Iterable[int]) -> Iterator[str]:
        """Their text as it comes. A token's spaces depend on the one before it, and a character may span several."""
        before, held, text = prompt, [], ""
        for token in tokens:
            held.append(token)
            start, whole = self.tokenizer.decode(before), self.tokenizer.decode(before + held)
            # Some tokenizers spoil a whole run of bytes if one of them is no UTF-8.
            text = whole[len(start) :] if whole.startswith(start) else self.tokenizer.decode(held)
            if text and not text.endswith("\N{REPLACEMENT CHARACTER}"):
                yield text
                before, held, text = held, [], ""
        yield text

    def _as_chat(self, prompt: str) -> str:
        settings = self._json("tokenizer_config.json", optional=True)
        has_file = (self._folder / "chat_template.jinja").exists()
        template = self._text("chat_template.jinja") if has_file else settings.get("chat_template")
        if isinstance(template, list):
            template = next((one["template"] for one in template if one["name"] == "default"), None)
        if not template:
            raise ModelError(f"{self._name} has no chat template: leave out --chat")
        special = {
            key: value["content"] if isinstance(value, dict) else value
            for key, value in settings.items()
            if key.endswith("_token") and value
        }
        sandbox = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        messages, now = [{"role": "user", "content": prompt}], datetime.now().strftime
        try:
            rendering = sandbox.from_string(template)
            return str(rendering.render(special, messages=messages, add_generation_prompt=True, strftime_now=now))
        except jinja2.TemplateError as error:
            raise ModelError(f"the chat template of {self._name} failed: {error}") from None

    def load(self, client: ruda.ComputeClient, dtype: Any) -> dict[str, ruda.Tensor]:
        self._fetch("model*.safetensors")
        files = self._json("model.safetensors.index.json", optional=True).get("weight_map", {})
        weights = {}
        for name, shape in self.architecture.shapes():
            weights[name] = client.empty(shape, dtype)
            self._read(files.get(name, "model.safetensors"), name, weights[name])
        return weights

    def _read(self, file: str, name: str, to: ruda.Tensor) -> None:
        """A few rows at a time, and the file is mapped anew for each, so that the host holds little."""
        step = max((1 << 22) * len(to) // to.size, 1)
        try:
            for first in range(0, len(to), step):
                with safetensors.safe_open(self._folder / file, "numpy") as opened:
                    if (shape := tuple((stored := opened.get_slice(name)).get_shape())) != to.shape:
                        raise ModelError(f"{name} in {file} has the shape {shape}, but config.json says {to.shape}")
                    to[first : first + step] = stored[first : min(first + step, len(to))]
        except FileNotFoundError:
            raise ModelError(f"{self._name} has no {file}") from None
        except safetensors.SafetensorError as error:
            raise ModelError(f"{self._folder / file} is damaged: {error}") from None
