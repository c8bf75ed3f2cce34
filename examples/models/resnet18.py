"""ResNet-18 on cotile's operators, beside PyTorch.

Each batch norm is folded into its convolution, which also adds the shortcut and applies
the ReLU. PyTorch's logits come from the layers as they were trained. It is timed with
folded weights too, in both memory formats.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from common import model_file, parser_for, positive, report_speed
from safetensors.numpy import load_file

import cotile
from cotile import ops

Weights = dict[str, Any]
# Takes an image, the names of a convolution and its norm, a stride, whether there is a
# ReLU, and a shortcut or None.
Layer = Callable[[Any, str, str, int, bool, Any], Any]

EPSILON = 1e-5
# Of the largest logit.
TOLERANCE = 1e-4


def features(x: Any, layer: Layer, max_pool: Callable[..., Any]) -> Any:
    x = max_pool(layer(x, "conv1", "bn1", 2, True, None), 3, 2, 1)
    for stage in range(1, 5):
        for block in range(2):
            name, stride = f"layer{stage}.{block}", 2 if stage > 1 and block == 0 else 1
            y = layer(x, f"{name}.conv1", f"{name}.bn1", stride, True, None)
            if stride > 1:
                down = f"{name}.downsample"
                x = layer(x, f"{down}.0", f"{down}.1", stride, False, None)
            x = layer(y, f"{name}.conv2", f"{name}.bn2", 1, True, x)
    return x


def channels_last(x: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(x.transpose(0, 2, 3, 1)).transpose(0, 3, 1, 2)


def statistics_of(weights: Weights, norm: str) -> list[Any]:
    parts = "running_mean", "running_var", "weight", "bias"
    return [weights[f"{norm}.{part}"] for part in parts]


def fold(weights: Weights, conv: str, norm: str) -> tuple[np.ndarray, np.ndarray]:
    mean, variance, weight, bias = statistics_of(weights, norm)
    scale = weight / np.sqrt(variance + EPSILON)
    return weights[f"{conv}.weight"] * scale[:, None, None, None], bias - mean * scale


def with_cotile(weights: Weights, images: np.ndarray) -> Callable[[], np.ndarray]:
    folded, images = {}, channels_last(images)

    def layer(x: Any, conv: str, norm: str, stride: int, relu: bool, add: Any) -> Any:
        if conv not in folded:
            w, bias = fold(weights, conv, norm)
            folded[conv] = channels_last(w), bias
        w, bias = folded[conv]
        then, padding = "relu" if relu else None, w.shape[-1] // 2
        return ops.conv2d(x, w, bias, stride, padding, activation=then, residual=add)

    def run() -> np.ndarray:
        x = ops.mean(features(images, layer, ops.max_pool2d), (2, 3))
        return ops.linear(x, weights["fc.weight"], weights["fc.bias"])

    return run


def with_pytorch(
    weights: Weights, images: np.ndarray, *, folds: bool, last: bool = False
) -> Callable[[], np.ndarray]:
    import torch
    from torch.nn import functional

    torch.set_num_threads(cotile.get_num_threads())
    format = torch.channels_last if last else torch.contiguous_format
    tensors = {name: torch.from_numpy(array) for name, array in weights.items()}
    folded, x = {}, torch.from_numpy(images).contiguous(memory_format=format)

    def layer(x: Any, conv: str, norm: str, stride: int, relu: bool, add: Any) -> Any:
        if folds and conv not in folded:
            w, bias = map(torch.from_numpy, fold(weights, conv, norm))
            folded[conv] = w.contiguous(memory_format=format), bias
        w, bias = folded.get(conv) or (tensors[f"{conv}.weight"], None)
        x = functional.conv2d(x, w, bias, stride, w.shape[-1] // 2)
        if not folds:
            x = functional.batch_norm(x, *statistics_of(tensors, norm), eps=EPSILON)
        if add is not None:
            x += add
        return x.relu_() if relu else x

    @torch.inference_mode()
    def run() -> np.ndarray:
        y = features(x, layer, functional.max_pool2d).mean((2, 3))
        return functional.linear(y, tensors["fc.weight"], tensors["fc.bias"]).numpy()

    return run


def main(arguments: list[str] | None = None) -> None:
    parser = parser_for(__doc__, "timm/resnet18.a1_in1k")
    parser.add_argument("--batch", type=positive, default=1)
    parser.add_argument(
        "--size", type=positive, default=224, help="of the random images"
    )
    options = parser.parse_args(arguments)
    cotile.set_num_threads(options.threads)
    weights = load_file(model_file(options.model, "model.safetensors"))
    shape = options.batch, 3, options.size, options.size
    images = np.random.default_rng(0).standard_normal(shape, np.float32)
    contenders = {"cotile": with_cotile(weights, images)}
    logits = contenders["cotile"]()
    print("The likeliest classes:", *np.argsort(-logits[0])[:5])
    if not options.alone:
        expected = with_pytorch(weights, images, folds=False)()
        error = np.abs(logits - expected).max() / np.abs(expected).max()
        print(f"The logits differ from PyTorch's by {error:.1e} of the largest.")
        if not error <= TOLERANCE:
            raise SystemExit(f"That is more than {TOLERANCE}.")
        for name, last in ("PyTorch", False), ("PyTorch, channels last", True):
            contenders[name] = with_pytorch(weights, images, folds=True, last=last)
    report_speed(contenders, options.rounds, options.batch, "images")


if __name__ == "__main__":
    main()
