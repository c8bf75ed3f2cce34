"""Forward convolution in f32, with plain weights on each call, in both formats."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import torch

from cotile import ops

from . import Case, Run


class Layer(NamedTuple):
    name: str
    batch: int
    channels: int
    filters: int
    side: int
    taps: int
    stride: int = 1
    padding: int = 0
    groups: int = 1
    bias: bool = False
    dilation: int = 1


LAYERS = (
    Layer("ResNet stem", 1, 3, 64, 224, 7, 2, 3),
    Layer("ResNet-18 layer1", 1, 64, 64, 56, 3, 1, 1),
    Layer("ResNet-18 layer2", 8, 128, 128, 28, 3, 1, 1),
    Layer("ResNet-18 layer3", 1, 256, 256, 14, 3, 1, 1),
    Layer("ResNet-18 layer4", 1, 512, 512, 7, 3, 1, 1),
    Layer("ResNet-18 layer4", 8, 512, 512, 7, 3, 1, 1),
    Layer("ResNet-18 strided", 8, 64, 128, 56, 3, 2, 1),
    Layer("ResNet-50 expand", 1, 64, 256, 56, 1),
    Layer("ResNet-50 reduce", 8, 1024, 256, 14, 1),
    Layer("ResNet-50 shortcut", 1, 512, 1024, 28, 1, 2),
    Layer("VGG-16 conv2_2", 1, 128, 128, 112, 3, 1, 1, bias=True),
    Layer("MobileNetV2 depthwise", 1, 192, 192, 28, 3, 1, 1, groups=192),
    Layer("MobileNetV2 depthwise", 8, 144, 144, 56, 3, 2, 1, groups=144),
    Layer("ResNeXt-50 layer3", 1, 512, 512, 14, 3, 1, 1, groups=32),
    Layer("DeepLabV3 dilation 12", 1, 2048, 256, 33, 3, 1, 12, dilation=12),
    Layer("ViT-B/16 patches", 1, 3, 768, 224, 16, 16, bias=True),
)
FORMATS = {"NCHW": torch.contiguous_format, "channels-last": torch.channels_last}


def _prepare(layer: Layer, order: torch.memory_format) -> tuple[Run, Run]:
    x = torch.randn(layer.batch, layer.channels, layer.side, layer.side)
    depth = layer.channels // layer.groups
    w = torch.randn(layer.filters, depth, layer.taps, layer.taps)
    x, w = (tensor.contiguous(memory_format=order) for tensor in (x, w))
    bias = torch.randn(layer.filters) if layer.bias else None
    args = x, w, bias, layer.stride, layer.padding, layer.dilation, layer.groups
    return partial(ops.conv2d, *args), partial(torch.nn.functional.conv2d, *args)


def cases() -> Iterator[Case]:
    for label, order in FORMATS.items():
        for layer in LAYERS:
            name, batch, channels, filters, side, taps, stride, *_ = layer
            shape = f"{batch}x{channels}x{side}² to {filters}, {taps}x{taps}/{stride}"
            prepare = partial(_prepare, layer, order)
            yield Case(f"conv2d {label}", f"{name} {shape}", prepare)
