"""The model examples agree with PyTorch, on small models with random weights."""

import runpy

import numpy as np
import pytest
import torch
from support.paths import EXAMPLES

import cotile

pytestmark = pytest.mark.xdist_group("torch_compile")


@pytest.fixture
def run_example(monkeypatch, capsys, tmp_path):
    monkeypatch.syspath_prepend(EXAMPLES / "models")
    threads = torch.get_num_threads()

    def run(name, *arguments):
        main = runpy.run_path(str(EXAMPLES / "models" / f"{name}.py"))["main"]
        main(["--model", str(tmp_path), "--rounds", "1", *arguments])
        assert torch.get_num_threads() == cotile.get_num_threads()
        return capsys.readouterr().out

    yield run
    torch.set_num_threads(threads)


def test_gpt2(run_example, tmp_path):
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import GPT2Config, GPT2LMHeadModel

    torch.manual_seed(0)
    sizes = {"n_layer": 2, "n_head": 3, "n_embd": 48, "vocab_size": 200}
    config = GPT2Config(**sizes, initializer_range=0.3, bos_token_id=0, eos_token_id=0)
    GPT2LMHeadModel(config).save_pretrained(tmp_path)
    tokenizer = Tokenizer(models.WordLevel({f"w{n}": n for n in range(200)}, "w0"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    text, verdict, *_ = run_example(
        "gpt2", "--prompt", "w5 w6 w7 w8 w9", "--tokens", "12"
    ).splitlines()
    assert len(text.split()) == 17 and len(set(text.split()[5:])) > 2
    assert verdict == "PyTorch generates the same text."


def test_resnet18(run_example, tmp_path):
    from safetensors.numpy import save_file

    rng, weights = np.random.default_rng(0), {}

    def add_layer(conv, norm, *shape):
        weights[f"{conv}.weight"] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        for part in "running_mean", "running_var", "weight", "bias":
            weights[f"{norm}.{part}"] = rng.uniform(0.5, 1, shape[0])

    add_layer("conv1", "bn1", 8, 3, 7, 7)
    before = 8
    for stage in range(1, 5):
        width, name = 8 * stage, f"layer{stage}"
        down = f"{name}.0.downsample"
        add_layer(f"{down}.0", f"{down}.1", width, before, 1, 1)
        for block, n in (0, 1), (0, 2), (1, 1), (1, 2):
            conv, norm = f"{name}.{block}.conv{n}", f"{name}.{block}.bn{n}"
            add_layer(conv, norm, width, before, 3, 3)
            before = width
    weights |= {"fc.weight": rng.normal(size=(10, 32)), "fc.bias": rng.normal(size=10)}
    weights = {name: array.astype(np.float32) for name, array in weights.items()}
    save_file(weights, tmp_path / "model.safetensors")
    printed = run_example("resnet18", "--size", "64", "--batch", "2")
    assert float(printed.split("PyTorch's by ")[1].split()[0]) < 1e-5


def test_a_folder_without_a_model(run_example):
    with pytest.raises(SystemExit, match=r"has no model\.safetensors"):
        run_example("resnet18")
