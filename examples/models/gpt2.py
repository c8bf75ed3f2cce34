"""Greedy text from GPT-2, on cotile's operators and beside PyTorch.

NumPy only looks up embeddings and stores the keys and values.
"""

from __future__ import annotations

import json
from collections.abc import Callable

import numpy as np
from common import model_file, parser_for, positive, report_speed
from safetensors.numpy import load_file
from tokenizers import Tokenizer

import cotile
from cotile import ops


class GPT2:
    def __init__(self, model: str) -> None:
        self.config = json.loads(model_file(model, "config.json").read_text())
        stored = load_file(model_file(model, "model.safetensors"))
        self.weights = {k.removeprefix("transformer."): v for k, v in stored.items()}

    def norm(self, x: np.ndarray, name: str) -> np.ndarray:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return ops.layer_norm(x, weight, bias, self.config["layer_norm_epsilon"])

    def dense(self, x: np.ndarray, name: str, then: str | None = None) -> np.ndarray:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return ops.matmul(x, weight, bias=bias, activation=then)

    def block(self, x: np.ndarray, name: str, cache: np.ndarray) -> np.ndarray:
        """`cache` is [2, 1, heads, tokens, head size], and ends with those of `x`."""
        rows, heads = len(x), self.config["n_head"]
        qkv = self.dense(self.norm(x, f"{name}.ln_1"), f"{name}.attn.c_attn")
        qkv = qkv.reshape(1, rows, 3, heads, -1).transpose(2, 0, 3, 1, 4)
        cache[..., -rows:, :] = qkv[1:]
        seen = ops.attention(qkv[0], *cache, causal=True, align="bottom_right")
        seen = seen.transpose(0, 2, 1, 3).reshape(x.shape)
        x = ops.add(x, self.dense(seen, f"{name}.attn.c_proj"))
        wide = self.dense(self.norm(x, f"{name}.ln_2"), f"{name}.mlp.c_fc", "gelu_tanh")
        return ops.add(x, self.dense(wide, f"{name}.mlp.c_proj"))

    def generate(self, prompt: list[int], count: int) -> list[int]:
        layers, heads, width = (
            self.config[f"n_{n}"] for n in ("layer", "head", "embd")
        )
        words, places = self.weights["wte.weight"], self.weights["wpe.weight"]
        shape = layers, 2, 1, heads, len(prompt) + count, width // heads
        caches, tokens, done = np.empty(shape, words.dtype), list(prompt), 0
        for _ in range(count):
            x = ops.add(words[tokens[done:]], places[done : len(tokens)])
            done = len(tokens)
            for layer, cache in enumerate(caches):
                x = self.block(x, f"h.{layer}", cache[..., :done, :])
            logits = ops.linear(self.norm(x[-1], "ln_f"), words)
            tokens.append(int(ops.argmax(logits)))
            if tokens[-1] == self.config["eos_token_id"]:
                break
        return tokens


def with_pytorch(model: str, prompt: list[int], count: int) -> Callable[[], list[int]]:
    import torch
    from transformers import GPT2LMHeadModel

    torch.set_num_threads(cotile.get_num_threads())
    reference, tokens = GPT2LMHeadModel.from_pretrained(model), torch.tensor([prompt])
    options = {
        "attention_mask": torch.ones_like(tokens),
        "do_sample": False,
        "max_new_tokens": count,
        "pad_token_id": reference.config.eos_token_id,
    }
    return lambda: reference.generate(tokens, **options)[0].tolist()


def main(arguments: list[str] | None = None) -> None:
    parser = parser_for(__doc__, "distilbert/distilgpt2")
    parser.add_argument("--prompt", default="The scientists discovered that")
    parser.add_argument("--tokens", type=positive, default=32, help="to generate")
    options = parser.parse_args(arguments)
    cotile.set_num_threads(options.threads)
    model = GPT2(options.model)
    tokenizer = Tokenizer.from_file(str(model_file(options.model, "tokenizer.json")))
    prompt, limit = tokenizer.encode(options.prompt).ids, model.config["n_positions"]
    if not prompt or len(prompt) + options.tokens > limit:
        parser.error(f"give a prompt that, with --tokens, has at most {limit} tokens")
    contenders = {"cotile": lambda: model.generate(prompt, options.tokens)}
    tokens = contenders["cotile"]()
    print(tokenizer.decode(tokens))
    if not options.alone:
        contenders["PyTorch"] = with_pytorch(options.model, prompt, options.tokens)
        if (theirs := contenders["PyTorch"]()) != tokens:
            raise SystemExit(f"PyTorch's text differs: {tokenizer.decode(theirs)}")
        print("PyTorch generates the same text.")
    report_speed(contenders, options.rounds, len(tokens) - len(prompt), "tokens")


if __name__ == "__main__":
    main()
