"""The gradients of convolutions, in a training step of 8 images."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import product

import torch

from cotile import ops

from . import Case, Run

BATCH = 8
# Channels, the side of an image, filters, the side of a filter, stride, groups.
LAYERS = {
    "ResNet-18 stem": (3, 224, 64, 7, 2, 1),
    "ResNet-18 stage 1": (64, 56, 64, 3, 1, 1),
    "ResNet-18 stage 3, stride 2": (128, 28, 256, 3, 2, 1),
    "ResNet-18 stage 4": (512, 7, 512, 3, 1, 1),
    "ResNet-50 bottleneck": (512, 28, 128, 1, 1, 1),
    "MobileNetV2 depthwise": (192, 28, 192, 3, 1, 192),
}
FORMATS = {"NCHW": torch.contiguous_format, "NHWC": torch.channels_last}


def _prepare(of_weights: bool, layer: str, layout: str) -> tuple[Run, Run]:
    channels, side, filters, taps, stride, groups = LAYERS[layer]
    shapes = (
        (BATCH, filters, side // stride, side // stride),
        (BATCH, channels, side, side),
        (filters, channels // groups, taps, taps),
    )
    dy, x, w = (torch.randn(s).to(memory_format=FORMATS[layout]) for s in shapes)
    geometry = [stride] * 2, [taps // 2] * 2, [1, 1]
    wanted = [not of_weights, of_weights, False]

    def theirs() -> torch.Tensor:
        return torch.ops.aten.convolution_backward(
            dy, x, w, None, *geometry, False, [0, 0], groups, wanted
        )[of_weights]

    options = stride, taps // 2, 1, groups
    if of_weights:
        return partial(ops.conv2d_backward_weights, dy, x, w.shape, *options), theirs
    return partial(ops.conv2d_backward_data, dy, w, x.shape, *options), theirs


def cases() -> Iterator[Case]:
    for of_weights, layer, layout in product((False, True), LAYERS, FORMATS):
        group = "backward weights" if of_weights else "backward data"
        prepare = partial(_prepare, of_weights, layer, layout)
        yield Case(group, f"{layer}, {layout}", prepare, counted=False)
